//! Overlaps copies with compute on several streams, and replays a graph. No event is in sight: buffers keep their order.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, ms, say, timed};
use cuda_kernels::add;
use cuda_safe::{Device, DeviceBuffer, Graph, PinnedBuffer, Result, Stream};

/// Doubles a vector on one stream and on three, then launches 100 small kernels one by one and as a graph.
#[derive(Parser)]
struct Args {
    /// The number of elements, such as 1000000, 1e6 or 1M
    #[arg(default_value = "10M", value_parser = common::parse_size, allow_negative_numbers = true)]
    n: usize,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}

fn run(Args { n }: Args) -> Outcome {
    let device = Device::new(0)?;
    let (up, compute, down) = (Stream::new(device)?, Stream::new(device)?, Stream::new(device)?);
    cuda_safe::ensure_host_memory(n.saturating_mul(2 * size_of::<i64>()))?;
    let (mut gpu_in, mut gpu_out) = (DeviceBuffer::zeros(&up, n)?, DeviceBuffer::zeros(&up, n)?);
    let (mut input, mut output) = (PinnedBuffer::zeros(device, n)?, PinnedBuffer::zeros(device, n)?);
    input.write()?.iter_mut().zip(0i64..).for_each(|(element, i)| *element = i);

    // Each step of a chunk waits for the one before, and for no other chunk.
    let mut double = |[up, compute, down]: [&Stream; 3]| -> Outcome<f64> {
        output.write()?.fill(-1);
        let time = timed(|| {
            for chunk in (0..8).map(|k| k * n / 8..(k + 1) * n / 8) {
                up.copy(input.slice(chunk.clone())?, gpu_in.slice_mut(chunk.clone())?)?;
                let part = gpu_in.slice(chunk.clone())?;
                add(compute, part, part, gpu_out.slice_mut(chunk.clone())?)?;
                down.copy(gpu_out.slice(chunk.clone())?, output.slice_mut(chunk)?)?;
            }
            down.synchronize()
        })?;
        check(&output.read()?, |i| 2 * i as i64).map(|()| ms(time))
    };
    double([&up, &compute, &down])?; // a warm-up
    say!("one stream    {:10.3} ms", double([&up, &up, &up])?);
    say!("three streams {:10.3} ms", double([&up, &compute, &down])?);

    // Small kernels take less time than their launches. A graph launches them all with one call.
    let one = DeviceBuffer::filled(&compute, 256, 1)?;
    let (mut even, mut odd) = (DeviceBuffer::zeros(&compute, 256)?, DeviceBuffer::zeros(&compute, 256)?);
    let mut count_to_100 = |stream: &Stream| -> Result<()> {
        (0..50).try_for_each(|_| add(stream, &even, &one, &mut odd).and_then(|()| add(stream, &odd, &one, &mut even)))
    };
    let graph = Graph::capture(device, &mut count_to_100)?;
    graph.launch(&compute).and_then(|()| compute.synchronize())?; // a warm-up
    let separately = timed(|| count_to_100(&compute).and_then(|()| compute.synchronize()))?;
    let together = timed(|| graph.launch(&compute).and_then(|()| compute.synchronize()))?;
    check(&down.to_vec(&even)?, |_| 300)?;
    say!("100 launches  {:10.3} ms", ms(separately));
    say!("as one graph  {:10.3} ms", ms(together));
    say!("All {n} elements are right.");
    common::disclaim_simulated_times();
    Ok(())
}
