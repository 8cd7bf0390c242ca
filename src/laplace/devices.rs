//! A solve in one process, on one GPU or several.

use std::fmt;
use std::ops::Range;

use cuda_safe::Device;

use super::error::{Result, require};
use super::iterate::{Slabs, Solution, Stop, iterate};
use super::shape::Shape;
use super::slab::{Side, Slab};

/// Relaxes `grid`, of `height` rows of `width` cells, in place. It is one use of a [`Solver`]. It fails as each step of
/// that does.
pub fn solve(devices: &[Device], grid: &mut [f64], width: usize, height: usize, stop: Stop) -> Result<Solution> {
    Shape::new(width, height)?.check_length(grid.len(), height)?;
    let mut solver = Solver::new(devices, width, height)?;
    solver.upload(grid)?;
    let solution = solver.run(stop, |_, _| ())?;
    solver.download(grid).map(|()| solution)
}

/// A grid that stays on the GPUs between runs. It takes three times the grid's size in device memory.
pub struct Solver {
    shape: Shape,
    slabs: Vec<Slab>,
}

impl Solver {
    /// A grid of zeros whose rows are split evenly over `devices`, which may name one device several times. Each gets
    /// at least 8 rows, so a low grid leaves the last ones unused. A side has from 1 to 2<sup>29</sup> cells. Any other
    /// size, no device, or too little device memory is an error.
    pub fn new(devices: &[Device], width: usize, height: usize) -> Result<Self> {
        let shape = Shape::new(width, height)?;
        require(!devices.is_empty(), || "cannot solve on no device: give at least one".into())?;
        let shares = devices.iter().enumerate().map(|(part, &device)| (device, shape.share(part, devices.len())));
        let shares: Vec<_> = shares.filter(|(_, rows)| !rows.is_empty()).collect();
        for ((upper, _), (lower, _)) in shares.iter().zip(&shares[1..]) {
            // Without a direct link, halos go through the host.
            for (device, peer) in [(*upper, *lower), (*lower, *upper)] {
                if device != peer && device.can_access(peer)? {
                    device.enable_peer_access(peer)?;
                }
            }
        }
        let slabs = shares.into_iter().map(|(device, rows)| Slab::new(device, shape, rows));
        Ok(Self { shape, slabs: slabs.collect::<cuda_safe::Result<_>>()? })
    }

    /// Sets every cell, those of the boundary too. A slice of another length is an error.
    pub fn upload(&mut self, grid: &[f64]) -> Result<()> {
        self.shape.check_length(grid.len(), self.shape.height)?;
        for slab in &mut self.slabs {
            slab.upload(&grid[self.shape.cells(slab.rows.clone())])?;
        }
        self.exchange()
    }

    /// Iterates from the present cells on. `observe` is given each iteration's number, from 0, and its residual; the
    /// calls come in bursts of up to 256. It fails for a wrong [`Stop`], or if a device faults.
    pub fn run(&mut self, stop: Stop, mut observe: impl FnMut(usize, f64)) -> Result<Solution> {
        iterate(self, stop, &mut observe)
    }

    /// Copies every cell to `grid`. A slice of another length is an error.
    pub fn download(&mut self, grid: &mut [f64]) -> Result<()> {
        self.shape.check_length(grid.len(), self.shape.height)?;
        for slab in &mut self.slabs {
            slab.download(&mut grid[self.shape.cells(slab.rows.clone())])?;
        }
        Ok(())
    }

    fn exchange(&mut self) -> Result<()> {
        let send = |from: &Slab, edge, to: &mut Slab, halo| {
            let (stream, halo) = to.halo(halo)?;
            stream.copy_peer(from.edge(edge)?.1, halo)
        };
        for seam in 1..self.slabs.len() {
            let (above, below) = self.slabs.split_at_mut(seam);
            let (upper, lower) = (&mut above[seam - 1], &mut below[0]);
            send(upper, Side::Below, lower, Side::Above)?;
            send(lower, Side::Above, upper, Side::Below)?;
        }
        Ok(())
    }
}

impl Slabs for Solver {
    fn start_batch(&mut self) -> Result<()> {
        Ok(self.slabs.iter_mut().try_for_each(Slab::start_batch)?)
    }

    fn pass(&mut self, iterations: Range<usize>) -> Result<()> {
        self.slabs.iter_mut().try_for_each(|slab| slab.pass(iterations.clone()))?;
        self.exchange()
    }

    fn raise(&mut self, residuals: &mut [u64]) -> Result<()> {
        Ok(self.slabs.iter().try_for_each(|slab| slab.raise(residuals))?)
    }

    fn rewind(&mut self) {
        self.slabs.iter_mut().for_each(Slab::rewind);
    }
}

impl fmt::Debug for Solver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("shape", &self.shape).field("slabs", &self.slabs.len()).finish_non_exhaustive()
    }
}
