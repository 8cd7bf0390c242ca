//! The smallest whole job: add five integers. The two data sets tell apart two tasks that run at once.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, say};
use cuda_safe::{Device, DeviceBuffer, Stream};

fn run(Args { set }: Args) -> Outcome {
    let (a, b) = match set {
        1 => ([1, 2, 3, 4, 5], [10, 20, 30, 40, 50]),
        _ => ([11, 12, 13, 14, 15], [100, 200, 300, 400, 500]),
    };

    // Under srun or mpirun, each task takes its own GPU.
    let task = Device::for_task()?;
    if task.local_rank.is_some() {
        common::tell(task);
    }

    let stream = Stream::new(task.device)?;
    let gpu_a = DeviceBuffer::from_slice(&stream, &a)?;
    let gpu_b = DeviceBuffer::from_slice(&stream, &b)?;
    let mut gpu_c = DeviceBuffer::zeros(&stream, a.len())?;
    cuda_kernels::add(&stream, &gpu_a, &gpu_b, &mut gpu_c)?;
    let c: Vec<i32> = stream.to_vec(&gpu_c)?;

    check(&c, |i| a[i] + b[i])?;
    let sums: Vec<_> = c.iter().map(i32::to_string).collect();
    say!("Addition of two arrays = {{{}}}", sums.join(", "));
    Ok(())
}

/// Adds two arrays of five integers on the GPU.
#[derive(Parser)]
struct Args {
    /// Which arrays to add: 1 for 1..5 and 10..50, or 2 for 11..15 and 100..500
    #[arg(default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=2), allow_negative_numbers = true)]
    set: u8,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
