//! A kernel with an off-by-one is stopped and named by its line, and the program goes on to a right result.
#![forbid(unsafe_code)]

mod common;

use common::{Outcome, check, say};
use cuda_safe::{Device, DeviceBuffer, ErrorKind, Launch, Stream};

cuda_safe::kernels! {
    // With no `unsafe`, the block promises nothing, and its kernels are guarded.
    #[source = "kernels/guard.cu"]
    extern "CUDA" {
        fn double_wrong(x: &mut [i32], #[len(x)] n: i32);
        fn double_right(x: &mut [i32], #[len(x)] n: i32);
    }
}

const N: usize = 1000;

fn run() -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let numbers: Vec<i32> = (1..=2 * N as i32).collect();
    let mut buffer = DeviceBuffer::from_slice(&stream, &numbers)?;

    // The kernel gets the first half. Unguarded, it would double the first element of the second half too, in silence.
    double_wrong(&stream, Launch::over(N), buffer.slice_mut(..N)?)?;
    match stream.synchronize() {
        Err(error) if error.kind() == ErrorKind::GuardFault => say!("Caught: {error}"),
        Err(other) => return Err(other.into()),
        Ok(()) => return Err("the stray access was not caught".into()),
    }
    check(&stream.to_vec(buffer.slice(N..)?)?, |i| numbers[N + i])?;
    say!("The other half of the buffer is intact");

    // What the failed launch wrote is unspecified, so its half is filled again.
    stream.upload(&numbers[..N], buffer.slice_mut(..N)?)?;
    double_right(&stream, Launch::over(N), buffer.slice_mut(..N)?)?;
    check(&stream.to_vec(&buffer)?, |i| if i < N { 2 * numbers[i] } else { numbers[i] })?;
    common::conclude(2 * N, "elements")
}

fn main() -> std::process::ExitCode {
    clap::Command::new("guard").about("Catches a kernel's off-by-one by its line, and goes on").get_matches();
    common::report(run())
}
