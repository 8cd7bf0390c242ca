//! The CUDA runtime on the CPU.
//!
//! Linking this crate (`extern crate cuda_sim;`) provides the C functions of CUDA 13.0's runtime, and the hooks that
//! code from [`cuda_sim_compile`] calls. `docs/simulator.md` lists the environment variables that steer it.
//!
//! # Layers
//!
//! Lowest first. A module imports only from the rows above its own, and a test enforces that.
//!
//! | layer | owns |
//! |---|---|
//! | `base` | configuration, status codes, device limits, launch geometry, source lines, messages |
//! | `memory` | every address that a device may touch: regions, their shadow memory, the heap, copies |
//! | `check` | the checker: races, bounds and unset reads, and its reports |
//! | `device` | kernel execution: worker threads, blocks, fibers, and the hooks that compiled kernels call |
//! | `host` | the runtime's state: streams and their queues, events, capture, memory pools |
//! | `api` | the runtime's C functions, the checker and modules for `cuda-safe`, and work for `cuda-sim-libraries` |
//!
//! Two callbacks lead from a lower layer to a higher one. Shadow memory shows conflicts to the checker through the
//! trait `Judge`, and a worker tells the streams that work has ended through `Task::on_finish`.
//!
//! # Rules
//!
//! - Each C function runs under the one lock of `host`, and releases it only to wait. That lock is taken before any
//!   other, and workers do not hold it while they run work.
//! - Queued work keeps its regions mapped, so a bad program gets an error, not a crash.
//! - The checker judges accesses by the order that the program asked for, never by the order in which they ran.

#![cfg(not(left_out))]

mod api;
mod base;
mod check;
mod device;
mod host;
mod memory;

#[doc(hidden)]
pub use api::{checker, modules};
