//! cuda-safe beside cuBLAS and cudarc. Both are loaded at run time, so this builds anywhere. The tests are ignored unless
//! asked for, as the script `run` does: they need a GPU, and cuBLAS on the library path.

mod cublas;
mod with_cudarc;

use cuda_safe::{Device, Launch, Stream, ViewMut};

cuda_safe::kernels! {
    #[source = "kernels/late.cu"]
    unsafe extern "CUDA" {
        #[name = "double_late"]
        #[requires(launch.threads() == launch.block().x as u64)]
        safe fn double_late_kernel(data: &mut [f32], #[len(data)] n: usize);
    }
}

/// Queues a doubling that starts late.
fn double_late<'a>(stream: &Stream, data: impl Into<ViewMut<'a, f32>>) {
    double_late_kernel(stream, Launch::new(1, 256), data.into()).unwrap();
}

fn stream() -> Stream {
    Stream::new(Device::new(0).unwrap()).unwrap()
}

/// Random values small enough for every result to be exact.
fn whole_numbers(seed: u64, len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.i8(..).into()).collect()
}
