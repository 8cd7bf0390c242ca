//! What the tests share.

pub mod census;
pub mod probes;
mod process;
pub mod raw;

use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_safe::{Device, Pod, Stream, bytemuck};

pub use process::{Ran, example, exit_from_child, in_child, run, spawn_child};

/// What outputs hold before the code under test writes them.
pub const POISON: u32 = 0xDEAD_BEEF;

/// For a child that faults. On a GPU these take turns. On the simulator they are not checked: a lost context skips its queued
/// allocations, and the checker would report other devices' uses of them.
pub const FAULTING: (&str, &str) = ("CUDA_SIM_CHECK", "0");

pub const TWO_DEVICES: (&str, &str) = ("CUDA_SIM_DEVICES", "2");

pub fn device() -> Device {
    Device::new(0).unwrap()
}

pub fn stream() -> Stream {
    stream_on(0)
}

pub fn stream_on(ordinal: usize) -> Stream {
    Stream::new(Device::new(ordinal).unwrap()).unwrap()
}

pub fn streams<const N: usize>() -> [Stream; N] {
    std::array::from_fn(|_| stream())
}

/// Elements of random bits, the same for the same seed.
pub fn random<T: Pod>(seed: u64, len: usize) -> Vec<T> {
    let mut data = vec![T::zeroed(); len];
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut data));
    data
}

/// `full` on a bare GPU, and `reduced` on the simulator and under compute-sanitizer, which are far slower.
pub fn scaled(full: usize, reduced: usize) -> usize {
    if cuda_safe::SIMULATED || std::env::var_os("CUDA_SAFE_SANITIZER").is_some() { reduced } else { full }
}

/// The tests that take tens of gigabytes hold this, so that together they leave the others some memory.
pub fn huge_memory_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Asserts that something which happens in the background does so within a minute.
#[track_caller]
pub fn eventually(mut has_happened: impl FnMut() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(5));
    assert!((0..12_000).any(|_| (pause(), has_happened()).1), "it did not happen");
}

/// Like `assert_eq!`, but shows the first difference instead of everything.
#[track_caller]
pub fn assert_same<T: PartialEq + std::fmt::Debug>(actual: &[T], expected: &[T]) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    if actual != expected {
        let at = actual.iter().zip(expected).position(|(a, b)| a != b).unwrap();
        panic!("element {at} of {} is {:?}, and should be {:?}", actual.len(), actual[at], expected[at]);
    }
}

/// Asserts that the text of an error or an output has each of `parts`.
#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
