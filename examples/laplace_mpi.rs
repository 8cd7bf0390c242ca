//! `laplace` across the nodes of a cluster: the rows are split over MPI ranks, each with one GPU.
#![forbid(unsafe_code)]

mod common;
mod jacobi;

use std::panic;
use std::time::Instant;

use clap::Parser;
use common::{Outcome, tell};
use cuda_kernels::laplace::{PeerError, Peers, RankSolver};
use cuda_safe::{Device, Sharing};
use jacobi::{Args, Report, plot};
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};

fn main() {
    let args = Args::parse();
    // Copies use other threads, but only this one calls MPI.
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();

    // The other ranks would wait for a failed one for ever, so it takes the whole job down.
    let failure = match panic::catch_unwind(panic::AssertUnwindSafe(|| run(&args, &world))) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked".into(),
    };
    tell(format!("error: rank {} of {}: {failure}", world.rank(), world.size()));
    world.abort(1)
}

fn run(args: &Args, world: &SimpleCommunicator) -> Outcome {
    let (size, ranks) = (args.size(), world.size());
    if let Some(count) = args.devices.filter(|&count| count != ranks as usize) {
        return Err(
            format!("--devices is {count}, and each rank uses one GPU: start {count} ranks, not {ranks}").into()
        );
    }
    let task = Device::for_task()?;
    if task.sharing != Sharing::Alone {
        tell(format!("note: rank {}: {task}", world.rank()));
    }

    let mut solver = RankSolver::new(task.device, Mpi(world), size, size)?;
    let rows = solver.rows();
    let mut cells = jacobi::initial_rows(rows.len(), size)?;
    solver.upload(&cells)?;

    let report = (world.rank() == 0).then(|| Report::start(args)).transpose()?;
    world.barrier();
    let start = Instant::now();
    let observe = |iteration, residual| report.iter().for_each(|report| report.observe(iteration, residual));
    let solution = solver.run(args.stop(), observe)?;
    let time = start.elapsed();

    // No rank ever holds the whole grid: each sends only its part of the checksum and of the picture.
    solver.download(&mut cells)?;
    let mut checksums = vec![0; ranks as usize];
    world.all_gather_into(&jacobi::checksum(&cells), &mut checksums[..]);
    let mut pixels = plot::sample(&cells, rows, size);
    drop(cells);
    let Some(report) = report else {
        world.process_at_rank(0).send(&pixels[..]);
        return Ok(());
    };
    pixels.extend((1..ranks).flat_map(|rank| world.process_at_rank(rank).receive_vec::<u8>().0));
    let hardware = format!("{ranks} rank(s), the first with {}", task.device.props()?.name);
    report.finish(solution.iterations, checksums.into_iter().fold(0, u64::wrapping_add), time, &hardware, &pixels)
}

/// All that the solver needs from MPI. A failed call ends the job, as MPI does by default.
struct Mpi<'a>(&'a SimpleCommunicator);

impl Peers for Mpi<'_> {
    fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    fn count(&self) -> usize {
        self.0.size() as usize
    }

    fn swap(&mut self, rank: usize, outgoing: &[f64], incoming: &mut [f64]) -> Result<(), PeerError> {
        let neighbour = self.0.process_at_rank(rank.try_into()?);
        send_receive_into(outgoing, &neighbour, incoming, &neighbour);
        Ok(())
    }

    fn max(&mut self, values: &mut [u64]) -> Result<(), PeerError> {
        let own = values.to_vec();
        self.0.all_reduce_into(&own[..], values, SystemOperation::max());
        Ok(())
    }
}
