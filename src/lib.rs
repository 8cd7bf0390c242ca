//! Tuned CUDA kernels with a safe Rust face.
//!
//! This crate uses only the public interface of [`cuda_safe`], so it is also a model for a crate of your own. Each kernel
//! is in `kernels/`, and runs on a GPU or on the simulator.

mod add;
mod exercises;
pub mod laplace;
mod reduce;

pub use add::{Addend, add, add_serial, add_slices};
pub use exercises::{hello, saxpy, square, stencil};
pub use reduce::{Reducible, Reduction, reduce, reduce_into};
