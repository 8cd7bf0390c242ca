//! Splits a vector add over every GPU, with one stream each, and times it against one GPU.
#![forbid(unsafe_code)]

mod common;

use common::{Outcome, check, ms, say, timed};
use cuda_safe::{Device, DeviceBuffer, Pipeline, Result, Stream, View, ViewMut, host_vec};

/// Gives each stream's GPU a share to upload, add and download. Nothing blocks until all of it is queued, so the GPUs
/// work at the same time. That needs page-locked host memory, which is why the arguments are views and not slices.
fn add_in_shares(streams: &[Stream], a: View<f64>, b: View<f64>, mut c: ViewMut<f64>) -> Result<()> {
    // Shares differ by at most one element, and some are empty if there are more GPUs than elements.
    let boundary = |k: usize| k * a.len() / streams.len();
    for (k, stream) in streams.iter().enumerate() {
        let share = boundary(k)..boundary(k + 1);
        let buffer = || DeviceBuffer::zeros(stream, share.len());
        let (mut gpu_a, mut gpu_b, mut gpu_c) = (buffer()?, buffer()?, buffer()?);
        stream.copy(a.slice(share.clone())?, &mut gpu_a)?;
        stream.copy(b.slice(share.clone())?, &mut gpu_b)?;
        cuda_kernels::add(stream, &gpu_a, &gpu_b, &mut gpu_c)?;
        stream.copy(&gpu_c, c.slice_mut(share)?)?;
    }
    streams.iter().try_for_each(Stream::synchronize)
}

fn main() -> std::process::ExitCode {
    common::run_with_size("Adds a[i] = i and b[i] = i + 1 on one GPU, and then on all of them", "1M", run)
}

/// Each way runs twice, and the second run is timed: the first loads the kernel and gets the memory.
fn run(n: usize) -> Outcome {
    let devices = Device::all()?;
    let streams = devices.iter().map(|&device| Stream::new(device)).collect::<Result<Vec<_>>>()?;
    common::ensure_memory(&streams[0], n.saturating_mul(3 * size_of::<f64>()))?;
    let (mut a, mut b, mut c) = (host_vec(n)?, host_vec(n)?, host_vec(n)?);
    for i in 0..n {
        (a[i], b[i]) = (i as f64, (i + 1) as f64);
    }
    let expected = |i| (2 * i + 1) as f64;

    let mut measure = |streams: &[Stream]| -> Outcome<f64> {
        // The scope page-locks the vectors, and waits for all work on them before it gives them back.
        let time = devices[0].host_scope(|scope| {
            let (a, b, mut c) = (scope.register(&a)?, scope.register(&b)?, scope.register_mut(&mut c)?);
            add_in_shares(streams, a, b, c.view_mut())?;
            streams[0].fill(&mut c, f64::NAN).and_then(|()| streams[0].synchronize())?;
            timed(|| add_in_shares(streams, a, b, c))
        })?;
        check(&c, expected).map(|()| ms(time))
    };
    say!("1 GPU Elapsed time: {:.3} ms", measure(&streams[..1])?);
    say!("{} GPU(s) Elapsed Time: {:.3} ms", streams.len(), measure(&streams)?);
    if devices.len() == 1 {
        say!("Only one GPU is visible, so both runs used it.");
    }

    // A pipeline does the splitting and the page-locking itself.
    let pipeline = Pipeline::new(&devices)?;
    cuda_kernels::add_slices(&pipeline, &a, &b, &mut c)?;
    c.fill(f64::NAN);
    let time = timed(|| cuda_kernels::add_slices(&pipeline, &a, &b, &mut c))?;
    check(&c, expected)?;
    say!("Pipeline over {} GPU(s), from plain slices: {:.3} ms", devices.len(), ms(time));
    common::conclude(n, "elements")
}
