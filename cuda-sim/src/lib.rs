//! The CUDA runtime on the CPU.
//!
//! Linking this crate (`extern crate cuda_sim;`) provides the C functions of CUDA 13.0's
//! runtime, and the hooks that code from [`cuda_sim_compile`] calls. The environment steers it: `CUDA_SIM_CHECK`
//! turns checking on or off, and `docs/simulator.md` lists the other variables.
//!
//! Rules of the code:
//!
//! - `api` holds the C functions. Each runs under the one lock of `host`, which it lets go only to wait.
//! - `host` orders each stream's work and hands it to worker threads, which hold no lock while they run it.
//! - `device` runs a kernel: one block at a time on each worker, the block's threads as fibers.
//! - `memory` owns every address that a device may touch. Work keeps its regions mapped, so a bad program gets an
//!   error, not a crash.
//! - `check` judges accesses by the order that the program asked for, never by the order in which they happened to run.

mod api;
mod check;
#[doc(hidden)]
pub mod checker;
mod config;
mod device;
mod error;
mod host;
mod memory;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic cannot leave a C function, so no lock is ever found poisoned by a thread that goes on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Writes to stderr in one piece, past a test harness's capture, and without a panic if stderr is closed.
fn say(message: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("cuda-sim: {message}\n").as_bytes());
}
