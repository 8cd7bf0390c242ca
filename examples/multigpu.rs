//! Splits a vector add over every GPU, with one stream each, and times it against one GPU.
#![forbid(unsafe_code)]

mod common;

use std::time::Duration;

use clap::Parser;
use common::{Outcome, check, ms, say, timed};
use cuda_safe::{Device, DeviceBuffer, Pipeline, Stream, View, ViewMut, host_vec};

/// Adds a[i] = i and b[i] = i + 1 on one GPU, and then on all of them.
#[derive(Parser)]
struct Args {
    /// The number of elements, such as 1000000, 1e6 or 1M
    #[arg(default_value = "1M", value_parser = common::parse_size, allow_negative_numbers = true)]
    n: usize,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}

fn run(Args { n }: Args) -> Outcome {
    let devices = Device::all()?;
    let streams = devices.iter().map(|&device| Stream::new(device)).collect::<Result<Vec<_>, _>>()?;

    // Find out that the size is too large before spending time on filling it.
    let bytes = n.saturating_mul(3 * size_of::<f64>());
    cuda_safe::ensure_host_memory(bytes)?;
    drop(DeviceBuffer::<u8>::zeros(&streams[0], bytes)?);
    let (mut a, mut b, mut c) = (host_vec(n)?, host_vec(n)?, host_vec(n)?);
    for i in 0..n {
        (a[i], b[i]) = (i as f64, (i + 1) as f64);
    }
    let expected = |i| (2 * i + 1) as f64;

    let mut measure = |streams: &[Stream]| -> Outcome<Duration> {
        // Copies overlap only from page-locked memory. The scope waits for them before it gives the vectors back.
        let time = devices[0].host_scope(|scope| {
            let (a, b, mut c) = (scope.register(&a)?, scope.register(&b)?, scope.register_mut(&mut c)?);
            add_in_shares(streams, a, b, c.view_mut())?; // a warm-up
            streams[0].fill(&mut c, f64::NAN)?;
            add_in_shares(streams, a, b, c)
        })?;
        check(&c, expected).map(|()| time)
    };
    say!("1 GPU Elapsed time: {:.3} ms", ms(measure(&streams[..1])?));
    say!("{} GPU(s) Elapsed Time: {:.3} ms", streams.len(), ms(measure(&streams)?));
    if devices.len() == 1 {
        say!("Only one GPU is visible, so both runs used it.");
    }

    // A pipeline does the splitting and the staging itself.
    let pipeline = Pipeline::new(&devices)?;
    cuda_kernels::add_slices(&pipeline, &a, &b, &mut c)?;
    c.fill(f64::NAN);
    let time = timed(|| cuda_kernels::add_slices(&pipeline, &a, &b, &mut c))?;
    check(&c, expected)?;
    say!("Pipeline over {} GPU(s), from plain slices: {:.3} ms", devices.len(), ms(time));
    say!("All {n} elements are right.");
    common::disclaim_simulated_times();
    Ok(())
}

/// Gives each stream's GPU a share to upload, add and download. Returns the time until the last has finished.
fn add_in_shares(streams: &[Stream], a: View<f64>, b: View<f64>, mut c: ViewMut<f64>) -> cuda_safe::Result<Duration> {
    // Shares differ by at most one element, and some are empty if there are more GPUs than elements.
    let boundary = |k: usize| k * a.len() / streams.len();
    let mut shares = Vec::new();
    for (k, stream) in streams.iter().enumerate() {
        let range = boundary(k)..boundary(k + 1);
        let buffer = || DeviceBuffer::zeros(stream, range.len());
        shares.push((stream, range.clone(), buffer()?, buffer()?, buffer()?));
        stream.synchronize()?;
    }

    // Each GPU has its own clock, so all start after one event of the first, which then waits for them all.
    let start = streams[0].record()?;
    for (stream, range, gpu_a, gpu_b, gpu_c) in &mut shares {
        stream.wait(&start)?;
        stream.copy(a.slice(range.clone())?, &mut *gpu_a)?;
        stream.copy(b.slice(range.clone())?, &mut *gpu_b)?;
        cuda_kernels::add(stream, &*gpu_a, &*gpu_b, &mut *gpu_c)?;
        stream.copy(&*gpu_c, c.slice_mut(range.clone())?)?;
    }
    for stream in &streams[1..] {
        streams[0].wait(&stream.record()?)?;
    }
    streams[0].record()?.elapsed_since(&start)
}
