//! A solve across processes, each with one GPU.

use std::fmt;
use std::ops::Range;

use cuda_safe::{Device, PinnedBuffer};

use super::error::{Error, PeerError, Result, require};
use super::iterate::{Slabs, Solution, Stop, iterate};
use super::shape::Shape;
use super::slab::{Side, Slab};

/// The messages that a [`RankSolver`] needs. They are in host memory, so any MPI will do; `examples/laplace_mpi.rs`
/// has the few lines for one.
pub trait Peers {
    /// This rank's number, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn count(&self) -> usize;

    /// Sends `outgoing` to `rank` and receives as much from it, while it makes the same call.
    #[doc(alias = "MPI_Sendrecv")]
    fn swap(&mut self, rank: usize, outgoing: &[f64], incoming: &mut [f64]) -> std::result::Result<(), PeerError>;

    /// Makes each of `values` the greatest that any rank has in that place, while they all make this call.
    #[doc(alias = "MPI_Allreduce")]
    fn max(&mut self, values: &mut [u64]) -> std::result::Result<(), PeerError>;
}

/// One rank's part of a [`Solver`](super::Solver) whose rows are split over ranks.
///
/// All ranks must make the same calls with the same sizes and [`Stop`]. If one fails the others wait for it, so it must
/// then end the job, as `MPI_Abort` does.
pub struct RankSolver<P> {
    peers: P,
    shape: Shape,
    /// Absent if there are too few rows for this rank to have any.
    slab: Option<Slab>,
    neighbours: Vec<Neighbour>,
}

struct Neighbour {
    rank: usize,
    side: Side,
    outgoing: PinnedBuffer<f64>,
    incoming: PinnedBuffer<f64>,
}

impl<P: Peers> RankSolver<P> {
    /// This rank's [rows](Self::rows) of a grid of zeros, on `device`. It fails as [`Solver::new`](super::Solver::new)
    /// does.
    pub fn new(device: Device, peers: P, width: usize, height: usize) -> Result<Self> {
        let (shape, rank, count) = (Shape::new(width, height)?, peers.rank(), peers.count());
        require(rank < count, || format!("there is no rank {rank} among {count}: ranks count from 0"))?;
        let rows = shape.share(rank, count);
        let slab = (!rows.is_empty()).then(|| Slab::new(device, shape, rows.clone())).transpose()?;

        let mut neighbours = Vec::new();
        if let Some(slab) = &slab {
            let buffer = || PinnedBuffer::zeros(device, slab.halo_len());
            let above = (rows.start > 0).then(|| (rank - 1, Side::Above));
            let below = (rows.end < height).then(|| (rank + 1, Side::Below));
            // Even ranks look down first and odd ones up, so that all pairs swap at once and not in a chain.
            for (rank, side) in if rank % 2 == 0 { [below, above] } else { [above, below] }.into_iter().flatten() {
                neighbours.push(Neighbour { rank, side, outgoing: buffer()?, incoming: buffer()? });
            }
        }
        Ok(Self { peers, shape, slab, neighbours })
    }

    /// The rows that this rank holds. They are in the order of the ranks, and at least 8 unless the grid has fewer. The
    /// last ranks of a low grid have none, and still make every call.
    pub fn rows(&self) -> Range<usize> {
        self.slab.as_ref().map_or(self.shape.height..self.shape.height, |slab| slab.rows.clone())
    }

    /// Sets the cells of this rank's rows, and sends its neighbours their halos. It fails for a slice of another
    /// length, or if a message fails.
    pub fn upload(&mut self, cells: &[f64]) -> Result<()> {
        self.shape.check_length(cells.len(), self.rows().len())?;
        self.slab.iter_mut().try_for_each(|slab| slab.upload(cells))?;
        self.exchange()
    }

    /// As [`Solver::run`](super::Solver::run). Every rank sees the residuals of the whole grid. It also fails if a
    /// message does.
    pub fn run(&mut self, stop: Stop, mut observe: impl FnMut(usize, f64)) -> Result<Solution> {
        iterate(self, stop, &mut observe)
    }

    /// Copies this rank's rows to `cells`. It sends no message. A slice of another length is an error.
    pub fn download(&mut self, cells: &mut [f64]) -> Result<()> {
        self.shape.check_length(cells.len(), self.rows().len())?;
        Ok(self.slab.iter_mut().try_for_each(|slab| slab.download(cells))?)
    }

    /// It waits only for the edges, so the device computes the middle rows while the messages travel.
    fn exchange(&mut self) -> Result<()> {
        let Some(slab) = &mut self.slab else { return Ok(()) };
        for Neighbour { side, outgoing, .. } in &mut self.neighbours {
            let (stream, edge) = slab.edge(*side)?;
            stream.copy(edge, outgoing)?;
        }
        for Neighbour { rank, side, outgoing, incoming } in &mut self.neighbours {
            self.peers.swap(*rank, &outgoing.read()?, &mut incoming.write()?).map_err(Error::Peers)?;
            let (stream, halo) = slab.halo(*side)?;
            stream.copy(&*incoming, halo)?;
        }
        Ok(())
    }
}

impl<P: Peers> Slabs for RankSolver<P> {
    fn start_batch(&mut self) -> Result<()> {
        Ok(self.slab.iter_mut().try_for_each(Slab::start_batch)?)
    }

    fn pass(&mut self, iterations: Range<usize>) -> Result<()> {
        self.slab.iter_mut().try_for_each(|slab| slab.pass(iterations.clone()))?;
        self.exchange()
    }

    fn raise(&mut self, residuals: &mut [u64]) -> Result<()> {
        self.slab.iter().try_for_each(|slab| slab.raise(residuals))?;
        self.peers.max(residuals).map_err(Error::Peers)
    }

    fn rewind(&mut self) {
        self.slab.iter_mut().for_each(Slab::rewind);
    }
}

impl<P: Peers> fmt::Debug for RankSolver<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RankSolver").field("shape", &self.shape).field("rows", &self.rows()).finish_non_exhaustive()
    }
}
