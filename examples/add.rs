//! The first CUDA program: add two vectors on the GPU, step by step and then as a pipeline.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, check, ms, say, timed, timed_on_gpu};
use cuda_safe::{Device, DeviceBuffer, Pipeline, Result, Stream, host_vec};

/// Uploads the inputs, launches the kernel, and downloads the result, which waits for the kernel.
fn add_step_by_step(stream: &Stream, a: &[f32], b: &[f32], c: &mut [f32]) -> Result<()> {
    let gpu_a = DeviceBuffer::from_slice(stream, a)?;
    let gpu_b = DeviceBuffer::from_slice(stream, b)?;
    let mut gpu_c = DeviceBuffer::zeros(stream, c.len())?;
    cuda_kernels::add(stream, &gpu_a, &gpu_b, &mut gpu_c)?;
    stream.download(&gpu_c, c)
}

/// The copies take nearly all of that time. A pipeline runs the three steps at once, on different chunks.
fn add_overlapped(pipeline: &Pipeline, a: &[f32], b: &[f32], c: &mut [f32]) -> Result<()> {
    cuda_kernels::add_slices(pipeline, a, b, c)
}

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

/// Runs both ways, checks them, and then times each step. The first runs have loaded the kernel and started the threads.
fn run(Args { n, serial }: Args) -> Outcome {
    let device = Device::new(0)?;
    let (stream, pipeline) = (Stream::new(device)?, Pipeline::new(&[device])?);
    common::ensure_memory(&stream, n.saturating_mul(3 * size_of::<f32>()))?;
    let (mut a, mut b, mut c) = (host_vec(n)?, host_vec(n)?, host_vec(n)?);
    a.fill(1.0);
    b.fill(2.0);
    add_step_by_step(&stream, &a, &b, &mut c)?;
    match c.first() {
        Some(first) => say!("0th component: {:.6} + {:.6} = {first:.6}", a[0], b[0]),
        None => say!("The vectors are empty."),
    }
    // It clears the result too, so that the next run must write it again.
    let check_and_clear = |c: &mut [f32]| check(c, |_| 3.0).map(|()| c.fill(f32::NAN));
    check_and_clear(&mut c)?;
    add_overlapped(&pipeline, &a, &b, &mut c)?;
    check_and_clear(&mut c)?;

    let buffer = || DeviceBuffer::zeros(&stream, n);
    let (mut gpu_a, mut gpu_b, mut gpu_c) = (buffer()?, buffer()?, buffer()?);
    stream.synchronize()?;
    let upload = timed(|| stream.upload(&a, &mut gpu_a).and_then(|()| stream.upload(&b, &mut gpu_b)))?;
    let kernel = timed_on_gpu(&stream, || cuda_kernels::add(&stream, &gpu_a, &gpu_b, &mut gpu_c))?;
    let download = timed(|| stream.download(&gpu_c, &mut c))?;
    check_and_clear(&mut c)?;
    let overlapped = timed(|| add_overlapped(&pipeline, &a, &b, &mut c))?;
    check_and_clear(&mut c)?;
    say!("upload   {:10.3} ms\nkernel   {:10.3} ms\ndownload {:10.3} ms", ms(upload), ms(kernel), ms(download));
    say!("total    {:10.3} ms, one step after the other", ms(upload + kernel + download));
    say!("pipeline {:10.3} ms, the steps overlapped", ms(overlapped));

    if serial {
        stream.fill(&mut gpu_c, f32::NAN)?;
        let alone = timed_on_gpu(&stream, || cuda_kernels::add_serial(&stream, &gpu_a, &gpu_b, &mut gpu_c))?;
        check(&stream.to_vec(&gpu_c)?, |_| 3.0)?;
        say!("kernel on one thread {:.3} ms | on many threads {:.3} ms", ms(alone), ms(kernel));
    }
    common::conclude(n, "elements")
}
