//! Compiles a formula at run time, and evaluates it on the GPU: `cargo run --example jit -- "a*x+sinf(y)"`.
#![forbid(unsafe_code)]

mod common;

use std::time::Instant;

use common::{Outcome, ms, say};
use cuda_safe::module::Source;
use cuda_safe::{Device, DeviceBuffer, Launch, Stream};

const KERNEL: &str = r#"
__device__ float formula(const float a, const float x, const float y) {
    return
#include "formula"
    ;
}

__global__ void evaluate(float* out, float a, const float* x, const float* y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = formula(a, x[i], y[i]);
}"#;

cuda_safe::kernels! {
    // The kernel is guarded, so a formula that makes up a pointer gets an error.
    #[module(Formula)]
    extern "CUDA" {
        #[launch(Launch::over(out.len()))]
        fn evaluate(out: &mut [f32], a: f32, x: &[f32], y: &[f32], #[len(out, x, y)] n: i32);
    }
}

fn run(formula: &str) -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let (source, start) = (Source::new(KERNEL).header("formula", formula), Instant::now());
    let module = Formula::compile(stream.device(), &source)?;
    say!(
        "{} in {:.1} ms",
        if module.is_from_cache() { "loaded from the cache" } else { "compiled" },
        ms(start.elapsed())
    );

    let (a, x, y) = (2.0, [0.0, 1.0, 2.0, 3.0, 4.0], [0.0, 0.5, 1.0, 1.5, 2.0]);
    let mut out = DeviceBuffer::zeros(&stream, x.len())?;
    module.evaluate(
        &stream,
        &mut out,
        a,
        &DeviceBuffer::from_slice(&stream, &x)?,
        &DeviceBuffer::from_slice(&stream, &y)?,
    )?;
    for (i, value) in stream.to_vec(&out)?.into_iter().enumerate() {
        say!("a = {a}, x = {}, y = {}: {value}", x[i], y[i]);
    }
    Ok(())
}

fn main() -> std::process::ExitCode {
    let formula =
        clap::arg!([FORMULA] "An expression in CUDA C++, of the floats a, x and y").default_value("a*x+sinf(y)");
    let about = "Compiles a formula at run time, and evaluates it on the GPU";
    let matches = clap::Command::new("jit").about(about).arg(formula.allow_hyphen_values(true)).get_matches();
    common::report(run(matches.get_one::<String>("FORMULA").expect("it has a default")))
}
