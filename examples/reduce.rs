//! Threads that work together: the sum, minimum and maximum of an array, with the same bits on every run.
#![forbid(unsafe_code)]

mod common;

use common::{Outcome, ms, say, timed_on_gpu};
use cuda_kernels::{Reduction, reduce, reduce_into};
use cuda_safe::{Device, DeviceBuffer, Stream, host_vec};

fn run(n: usize) -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let mut gpu_numbers = DeviceBuffer::zeros(&stream, n)?;
    let mut numbers = host_vec(n)?;
    let mut random = fastrand::Rng::with_seed(1);
    numbers.fill_with(|| random.f32());
    stream.upload(&numbers, &mut gpu_numbers)?;

    let sum = reduce(&stream, Reduction::Sum, &gpu_numbers)?;
    let min = reduce(&stream, Reduction::Min, &gpu_numbers)?;
    let max = reduce(&stream, Reduction::Max, &gpu_numbers)?;
    say!("sum {sum} (bits {:08x})\nmin {min}\nmax {max}", sum.to_bits());

    // Floating-point addition is not associative. The GPU's tree loses far less than one running total does.
    let precise = numbers.iter().fold(0.0, |total, &x| total + f64::from(x));
    let running = numbers.iter().fold(0.0, |total, &x| total + x);
    say!("A loop on the CPU gives {precise} in f64, and {running} in f32.");
    let extremes = numbers.iter().fold((f32::INFINITY, f32::NEG_INFINITY), |(min, max), &x| (min.min(x), max.max(x)));
    if !(0.0..=1e-5 * precise).contains(&(f64::from(sum) - precise).abs()) || (min, max) != extremes {
        return Err(format!("the sum should be near {precise}, and the minimum and maximum {extremes:?}").into());
    }

    // This form leaves the result on the device, so the host need not wait.
    let mut gpu_sum = DeviceBuffer::zeros(&stream, 1)?;
    let time = timed_on_gpu(&stream, || reduce_into(&stream, Reduction::Sum, &gpu_numbers, &mut gpu_sum))?;
    common::check(&stream.to_vec(&gpu_sum)?, |_| sum)?;
    say!("A second sum has the same bits, and took {:.3} ms.", ms(time));
    common::disclaim_simulated_times();
    Ok(())
}

fn main() -> std::process::ExitCode {
    common::run_with_size(
        "Finds the sum, minimum and maximum of seeded random floats from 0 to 1 on the GPU",
        "10M",
        run,
    )
}
