//! Compiles CUDA C++ with the host's C++ compiler, to run on the `cuda-sim` simulator.

mod compiler;
mod error;

pub use compiler::{Compiled, Compiler};
pub use error::Error;
