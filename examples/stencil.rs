//! Shared memory and a barrier: sum each element with its three neighbours on either side.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, say};
use cuda_safe::{Device, DeviceBuffer, Stream, host_vec};

fn run(Args { n }: Args) -> Outcome {
    let input = |i: usize| (i % 100 + 1) as i32;

    let stream = Stream::new(Device::new(0)?)?;
    let mut gpu_input = DeviceBuffer::zeros(&stream, n)?;
    let mut gpu_output = DeviceBuffer::zeros(&stream, n)?;
    let mut host = host_vec(n)?;
    host.iter_mut().enumerate().for_each(|(i, element)| *element = input(i));

    stream.upload(&host, &mut gpu_input)?;
    cuda_kernels::stencil(&stream, &gpu_input, &mut gpu_output)?;
    stream.download(&gpu_output, &mut host)?;

    check(&host, |i| (i.saturating_sub(3)..n.min(i + 4)).map(input).sum())?;
    say!("The sums start with {:?}", &host[..n.min(8)]);
    say!("All {n} elements are right.");
    Ok(())
}

/// Applies a stencil of radius 3 to the numbers 1, 2, …, 100, 1, 2, …, with zeros past both ends.
#[derive(Parser)]
struct Args {
    /// The number of elements, such as 1000000, 1e6 or 1M
    #[arg(default_value = "1M", value_parser = common::parse_size, allow_negative_numbers = true)]
    n: usize,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
