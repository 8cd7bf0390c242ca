//! Kernels that make a missing wait, or a needless one, show.

use cuda_safe::{Launch, Stream, View, ViewMut};

cuda_safe::kernels! {
    #[source = "tests/suite/support/probes.cu"]
    unsafe extern "CUDA" {
        #[name = "slow_fill"]
        #[requires(launch.grid().count() == 1 && launch.block().count() == launch.block().x as u64)]
        safe fn slow_fill_kernel(to: &mut [u32], #[len(to)] n: usize, value: u32, cycles: i64);

        #[name = "slow_copy"]
        #[requires(launch.grid().count() == 1 && launch.block().count() == launch.block().x as u64)]
        #[requires(from.len() == to.len())]
        safe fn slow_copy_kernel(from: &[u32], to: &mut [u32], #[len(to)] n: usize, cycles: i64);

        #[host]
        pub safe fn copy_on_default_stream(from: &[u32], to: &mut [u32], #[len(from, to)] n: usize);

        #[handle = AFFINE]
        pub safe fn affine(data: &mut [u32], #[len(data)] n: usize, factor: u32, offset: u32);

        #[requires(launch.threads() == 1 && met.len() == 1)]
        pub unsafe fn meet(counter: u64, parties: u32, shared: &[u32], met: &mut [u32], cycles: i64);

        pub safe fn crash(data: &mut [u32], cycles: i64);

        pub safe fn say(value: u32, cycles: i64);
    }
}

/// About 20 to 40 ms: far longer than the host takes to queue its next calls.
pub const SLOW: i64 = 40_000_000;

pub fn one_thread() -> Launch {
    Launch::new(1, 1)
}

/// Queues a fill that starts late.
pub fn slow_fill<'a>(stream: &Stream, to: impl Into<ViewMut<'a, u32>>, value: u32) {
    slow_fill_kernel(stream, Launch::new(1, 64), to.into(), value, SLOW).unwrap();
}

/// Queues a copy that starts late.
pub fn slow_copy<'a, 'b>(stream: &Stream, from: impl Into<View<'a, u32>>, to: impl Into<ViewMut<'b, u32>>) {
    slow_copy_kernel(stream, Launch::new(1, 64), from.into(), to.into(), SLOW).unwrap();
}
