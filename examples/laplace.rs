//! The course's last exercise: Jacobi relaxation of the Laplace equation, on GPUs and on CPU cores.
#![forbid(unsafe_code)]

mod common;
mod jacobi;

use std::time::Instant;

use clap::Parser;
use common::Outcome;
use cuda_kernels::laplace::Solver;
use cuda_safe::Device;
use jacobi::{Args, Report, plot};

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}

fn run(args: Args) -> Outcome {
    let (size, count) = (args.size(), args.devices.unwrap_or(1));
    let visible = Device::all()?;
    let devices = visible.get(..count).ok_or_else(|| {
        let more = if cuda_safe::SIMULATED { "set CUDA_SIM_DEVICES" } else { "ask the scheduler for more" };
        format!("--devices is {count}, and {} GPU(s) are visible: use fewer, or {more}", visible.len())
    })?;

    let mut solver = Solver::new(devices, size, size)?;
    let mut grid = jacobi::initial_rows(size, size)?;
    solver.upload(&grid)?;

    let report = Report::start(&args)?;
    let start = Instant::now();
    let solution = solver.run(args.stop(), |iteration, residual| report.observe(iteration, residual))?;
    let time = start.elapsed();

    solver.download(&mut grid)?;
    let (checksum, pixels) = (jacobi::checksum(&grid), plot::sample(&grid, 0..size, size));
    drop(grid);
    report.finish(solution, checksum, time, &format!("{count} x {}", devices[0].props()?.name), &pixels)
}
