//! Compiles CUDA C++ with the host's C++ compiler, to run on the `cuda-sim` simulator.
//!
//! A file goes through four steps:
//!
//! 1. The compiler preprocesses it against the simulator's own CUDA headers, with `__CUDA_SIM__` defined.
//! 2. The rewriter turns what is not C++ (`<<<…>>>`, `__shared__`, `__device__`, …) into C++, line for line.
//! 3. The compiler turns that into assembly with a call before each load and store (`-fsanitize=thread`), and before
//!    an operation that is about to be undefined.
//! 4. Those calls are pointed at the simulator and given their file and line, and the result is assembled.
//!
//! No sanitizer library is linked, and reports need no debug information at run time.

mod assembly;
mod compiler;
mod error;
mod headers;
mod hooks;
mod kernel_table;
mod markers;
mod rewrite;
mod unsupported;

pub use compiler::{Compiled, Compiler};
pub use error::Error;
pub use headers::write as write_headers;
