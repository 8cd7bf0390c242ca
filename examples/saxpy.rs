//! A kernel with a scalar argument that updates an array in place: y = a * x + y.
#![forbid(unsafe_code)]

mod common;

use common::{Outcome, check, ms, say, timed_on_gpu};
use cuda_safe::{Device, DeviceBuffer, Stream, host_vec};

fn run(n: usize) -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let mut gpu_x = DeviceBuffer::zeros(&stream, n)?;
    let mut gpu_y = DeviceBuffer::filled(&stream, n, 1.0)?;
    let mut host = host_vec(n)?;
    host.iter_mut().enumerate().for_each(|(i, x)| *x = i as f32);
    stream.upload(&host, &mut gpu_x)?;
    cuda_kernels::saxpy(&stream, 2.0, &gpu_x, &mut gpu_y)?;
    stream.download(&gpu_y, &mut host)?;
    check(&host, |i| 2f32.mul_add(i as f32, 1.0))?;
    say!("y starts with {:?}", &host[..n.min(5)]);

    // The first launch also loaded the kernel, so time a second one.
    say!("kernel {:.3} ms", ms(timed_on_gpu(&stream, || cuda_kernels::saxpy(&stream, 2.0, &gpu_x, &mut gpu_y))?));
    common::conclude(n, "elements")
}

fn main() -> std::process::ExitCode {
    common::run_with_size("Computes y = 2x + y on the GPU, with x[i] = i and y[i] = 1", "10M", run)
}
