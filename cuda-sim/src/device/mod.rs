//! Running kernels.

mod atomics;
mod barriers;
mod block;
mod crash;
mod fibers;
pub mod grid;
mod hooks;
pub mod kernel;
mod library;
pub mod limits;
mod math;
pub mod output;
mod printf;
mod shared;
mod shuffle;
mod undefined;
mod view;
mod warp;

pub use barriers::Scope;
