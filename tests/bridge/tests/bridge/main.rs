//! Kernels as people write them, launched through `kernels!`. The same tests run on a GPU and on the simulator.

mod declared {
    mod checked;
    mod grids;
    mod guide;
    mod manual;
    mod names;
    mod types;
    mod variables;
}
mod options;

use cuda_safe::{Device, Launch, Result, Stream};

/// More than a block, and no multiple of a warp.
const N: usize = 1003;

fn stream() -> Result<Stream> {
    Stream::new(Device::new(0)?)
}

fn one_thread() -> Launch {
    Launch::new(1, 1)
}

/// `N` values, the same on every run with this `seed`.
fn random<T>(seed: u64, mut draw: impl FnMut(&mut fastrand::Rng) -> T) -> Vec<T> {
    let mut generator = fastrand::Rng::with_seed(seed);
    (0..N).map(|_| draw(&mut generator)).collect()
}

fn integers(seed: u64) -> Vec<i32> {
    random(seed, |generator| generator.i32(-1000..1000))
}

fn floats(seed: u64) -> Vec<f32> {
    integers(seed).into_iter().map(|value| value as f32).collect()
}

fn mapped<T: Copy, U>(values: &[T], map: impl FnMut(T) -> U) -> Vec<U> {
    values.iter().copied().map(map).collect()
}
