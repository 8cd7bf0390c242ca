//! The first CUDA program: add two vectors on the GPU, step by step and then as a pipeline.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, ms, say, timed};
use cuda_safe::{Device, DeviceBuffer, Pipeline, Stream, host_vec};

/// Adds a vector of 1.0s to a vector of 2.0s on the GPU.
#[derive(Parser)]
struct Args {
    /// The number of elements, such as 1000000, 1e6 or 1M
    #[arg(default_value = "10M", value_parser = common::parse_size, allow_negative_numbers = true)]
    n: usize,
    /// Also run the whole loop on one GPU thread
    #[arg(long)]
    serial: bool,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}

fn run(Args { n, serial }: Args) -> Outcome {
    let device = Device::new(0)?;
    let stream = Stream::new(device)?;

    cuda_safe::ensure_host_memory(n.saturating_mul(3 * size_of::<f32>()))?;
    let mut gpu_a = DeviceBuffer::zeros(&stream, n)?;
    let mut gpu_b = DeviceBuffer::zeros(&stream, n)?;
    let mut gpu_c = DeviceBuffer::zeros(&stream, n)?;
    let (mut a, mut b, mut c) = (host_vec(n)?, host_vec(n)?, host_vec(n)?);
    a.fill(1.0f32);
    b.fill(2.0);
    c.fill(f32::NAN);

    // The first calls start the copy threads, pin their memory and load the kernel, so keep them out of the times.
    stream.upload(&c, &mut gpu_c)?;
    stream.download(&gpu_c, &mut c)?;
    cuda_kernels::add(&stream, gpu_a.slice(..n.min(1))?, gpu_b.slice(..n.min(1))?, gpu_c.slice_mut(..n.min(1))?)?;

    let upload = timed(|| stream.upload(&a, &mut gpu_a).and_then(|()| stream.upload(&b, &mut gpu_b)))?;
    let start = stream.record()?;
    cuda_kernels::add(&stream, &gpu_a, &gpu_b, &mut gpu_c)?;
    let kernel = stream.record()?.elapsed_since(&start)?;
    let download = timed(|| stream.download(&gpu_c, &mut c))?;
    check(&c, |_| 3.0)?;

    match c.first() {
        Some(first) => say!("0th component: {:.6} + {:.6} = {first:.6}", a[0], b[0]),
        None => say!("The vectors are empty."),
    }
    say!("upload   {:10.3} ms", ms(upload));
    say!("kernel   {:10.3} ms", ms(kernel));
    say!("download {:10.3} ms", ms(download));
    say!("total    {:10.3} ms, one step after the other", ms(upload + kernel + download));

    // The copies take nearly all the time. A pipeline runs the three steps at once, on different chunks.
    let pipeline = Pipeline::new(&[device])?;
    cuda_kernels::add_slices(&pipeline, &a, &b, &mut c)?;
    c.fill(f32::NAN);
    let overlapped = timed(|| cuda_kernels::add_slices(&pipeline, &a, &b, &mut c))?;
    check(&c, |_| 3.0)?;
    say!("pipeline {:10.3} ms, the steps overlapped", ms(overlapped));

    if serial {
        stream.fill(&mut gpu_c, f32::NAN)?;
        let start = stream.record()?;
        cuda_kernels::add_serial(&stream, &gpu_a, &gpu_b, &mut gpu_c)?;
        let alone = stream.record()?.elapsed_since(&start)?;
        stream.download(&gpu_c, &mut c)?;
        check(&c, |_| 3.0)?;
        say!("kernel on one thread {:.3} ms | on many threads {:.3} ms", ms(alone), ms(kernel));
    }
    say!("All {n} elements are right.");
    common::disclaim_simulated_times();
    Ok(())
}
