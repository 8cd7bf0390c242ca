//! Shared memory and a barrier: sum each element with its three neighbours on either side.
#![forbid(unsafe_code)]

mod common;

use common::{Outcome, check, say};
use cuda_safe::{Device, DeviceBuffer, Stream, host_vec};

fn run(n: usize) -> Outcome {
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

fn main() -> std::process::ExitCode {
    common::run_with_size(
        "Applies a stencil of radius 3 to the numbers 1, 2, …, 100, 1, 2, …, with zeros past both ends",
        "1M",
        run,
    )
}
