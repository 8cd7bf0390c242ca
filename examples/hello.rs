//! Threads and blocks: each thread of a small launch says who it is.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, say};
use cuda_safe::{Device, Stream};

fn run(Args {}: Args) -> Outcome {
    let device = Device::new(0)?;
    let stream = Stream::new(device)?;

    say!("Hello from the host");
    cuda_kernels::hello(&stream, 2, 4)?;
    // The launch only queued the kernel. Its lines appear during this wait.
    device.synchronize()?;
    Ok(())
}

/// Prints a line from each of 2 blocks of 4 GPU threads.
#[derive(Parser)]
struct Args {}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
