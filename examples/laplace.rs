//! The course's last exercise: Jacobi relaxation of the Laplace equation, on GPUs and on CPU cores.
#![forbid(unsafe_code)]

mod common;
#[path = "jacobi/directives.rs"]
mod directives;
mod jacobi;

use std::time::Instant;

use clap::Parser;
use common::Outcome;
use cuda_kernels::laplace::Solver;
use cuda_safe::{Device, DeviceBuffer, Stream};
use directives::Way;
use jacobi::{Args, Report, plot};

/// Relaxes a square grid that is all 0 but for its first column, which is 1.
#[derive(Parser)]
#[command(name = "laplace", allow_negative_numbers = true)]
struct Options {
    #[command(flatten)]
    args: Args,
    /// Solve with a CUDA kernel, or with directives
    #[arg(long, default_value = "cuda")]
    with: Way,
}

fn main() -> std::process::ExitCode {
    common::report(run(Options::parse()))
}

fn run(Options { args, with }: Options) -> Outcome {
    let (size, count, relax) = (args.size(), args.devices.unwrap_or(1), with.relax()?);
    if relax.is_some() && count > 1 {
        return Err("the directives use one GPU: leave out --devices".into());
    }
    let visible = Device::all()?;
    let devices = visible.get(..count).ok_or_else(|| {
        let more = if cuda_safe::SIMULATED { "set CUDA_SIM_DEVICES" } else { "ask the scheduler for more" };
        format!("--devices is {count}, and {} GPU(s) are visible: use fewer, or {more}", visible.len())
    })?;

    let (report, iterations, time, grid);
    if let Some(relax) = relax {
        let stream = Stream::new(devices[0])?;
        common::ensure_memory(&stream, size.saturating_mul(size).saturating_mul(size_of::<f64>()))?;
        let first = DeviceBuffer::from_slice(&stream, &jacobi::initial_rows(size, size)?)?;
        let mut grids = [DeviceBuffer::from_view(&stream, &first)?, first];
        // The first region has the driver compile its code, which should not be timed.
        let [now, next] = &mut grids;
        relax(&stream, now, next, size)?;

        report = Report::start(&args)?;
        let start = Instant::now();
        iterations =
            directives::iterate(&stream, relax, &mut grids, size, args.stop(), |at, it| report.observe(at, it))?;
        (time, grid) = (start.elapsed(), stream.to_vec(&grids[0])?);
    } else {
        let mut solver = Solver::new(devices, size, size)?;
        let mut cells = jacobi::initial_rows(size, size)?;
        solver.upload(&cells)?;

        report = Report::start(&args)?;
        let start = Instant::now();
        iterations = solver.run(args.stop(), |iteration, residual| report.observe(iteration, residual))?.iterations;
        time = start.elapsed();
        solver.download(&mut cells)?;
        grid = cells;
    }
    let (checksum, pixels) = (jacobi::checksum(&grid), plot::sample(&grid, 0..size, size));
    drop(grid);
    report.finish(iterations, checksum, time, &format!("{count} x {}", devices[0].props()?.name), &pixels)
}
