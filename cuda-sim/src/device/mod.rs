//! Kernel execution, and the worker threads that run every kind of work.
//!
//! A `Grid` is one running kernel. Each of its workers runs one `Block` at a time, with the block's threads as fibers.
//! Compiled code calls back through the `cudaSim…` functions, which find their block with `block::current`.

mod access;
mod async_copies;
mod atomics;
mod barriers;
mod block;
mod crash;
mod fibers;
pub mod grid;
pub mod guard;
mod hooks;
pub mod kernel;
mod library;
mod math;
pub mod output;
mod partial_barriers;
mod printf;
mod ptx;
mod shared;
mod shuffle;
pub mod task;
pub mod turn;
mod undefined;
mod warp;
pub mod workers;
