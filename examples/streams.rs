//! Overlaps copies with compute on several streams, and replays a graph. No event is in sight: buffers keep their order.
#![forbid(unsafe_code)]

mod common;

use common::{Outcome, check, ms, say, timed};
use cuda_kernels::add;
use cuda_safe::{Device, DeviceBuffer, Graph, PinnedBuffer, Result, Stream};

/// Doubles a vector in eight chunks. Each step of a chunk waits for the one before, and for no other chunk.
fn double([up, compute, down]: [&Stream; 3], input: &PinnedBuffer<i64>, output: &mut PinnedBuffer<i64>) -> Result<()> {
    let n = input.len();
    let (mut gpu_in, mut gpu_out) = (DeviceBuffer::zeros(up, n)?, DeviceBuffer::zeros(up, n)?);
    for chunk in (0..8).map(|k| k * n / 8..(k + 1) * n / 8) {
        up.copy(input.slice(chunk.clone())?, gpu_in.slice_mut(chunk.clone())?)?;
        let part = gpu_in.slice(chunk.clone())?;
        add(compute, part, part, gpu_out.slice_mut(chunk.clone())?)?;
        down.copy(gpu_out.slice(chunk.clone())?, output.slice_mut(chunk)?)?;
    }
    down.synchronize()
}

/// Adds 100 to `even`, with kernels that take less time than their launches. A graph launches them all with one call.
fn count_to_100(stream: &Stream, one: &DeviceBuffer<i32>, [even, odd]: &mut [DeviceBuffer<i32>; 2]) -> Result<()> {
    (0..50).try_for_each(|_| add(stream, &*even, one, &mut *odd).and_then(|()| add(stream, &*odd, one, &mut *even)))
}

fn main() -> std::process::ExitCode {
    common::run_with_size(
        "Doubles a vector on one stream and on three, then launches 100 small kernels one by one and as a graph",
        "10M",
        run,
    )
}

/// The first run of each kind is not timed, since it loads the kernel.
fn run(n: usize) -> Outcome {
    let device = Device::new(0)?;
    let (up, compute, down) = (Stream::new(device)?, Stream::new(device)?, Stream::new(device)?);
    common::ensure_memory(&up, n.saturating_mul(2 * size_of::<i64>()))?;
    let (mut input, mut output) = (PinnedBuffer::zeros(device, n)?, PinnedBuffer::zeros(device, n)?);
    input.write()?.iter_mut().zip(0..).for_each(|(element, i)| *element = i);
    let mut measure = |streams| -> Outcome<f64> {
        output.write()?.fill(-1);
        let time = timed(|| double(streams, &input, &mut output))?;
        check(&output.read()?, |i| 2 * i as i64).map(|()| ms(time))
    };
    measure([&up, &compute, &down])?;
    say!("one stream    {:10.3} ms", measure([&up, &up, &up])?);
    say!("three streams {:10.3} ms", measure([&up, &compute, &down])?);

    let one = DeviceBuffer::filled(&compute, 256, 1)?;
    let mut counts = [DeviceBuffer::zeros(&compute, 256)?, DeviceBuffer::zeros(&compute, 256)?];
    let graph = Graph::capture(device, |stream| count_to_100(stream, &one, &mut counts))?;
    graph.launch(&compute).and_then(|()| compute.synchronize())?;
    let separately = timed(|| count_to_100(&compute, &one, &mut counts).and_then(|()| compute.synchronize()))?;
    let together = timed(|| graph.launch(&compute).and_then(|()| compute.synchronize()))?;
    check(&down.to_vec(&counts[0])?, |_| 300)?;
    say!("100 launches  {:10.3} ms\nas one graph  {:10.3} ms", ms(separately), ms(together));
    common::conclude(n, "elements")
}
