//! Compiles CUDA C++ to run on the `cuda-sim` simulator, through either of two front ends.
//!
//! The PTX front end ([`Compiler::compile_with`]) has nvcc compile a file, translates its PTX into C++, and adds the
//! result to nvcc's object.
//!
//! The source front end ([`Compiler::compile`]) needs only the host's C++ compiler. A file goes through four steps:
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
mod host_calls;
mod kernel_table;
mod markers;
mod ptx;
mod rewrite;
mod scratch;
mod stubs;
mod translate;
mod unsupported;

pub use compiler::{Compiled, Compiler};
pub use error::Error;
pub use headers::write as write_headers;
pub use ptx::{MODULE_GETTER, NVCC_ADVICE, NVCC_FLAGS, Nvcc, xcompiler};
pub use scratch::Scratch;
pub use stubs::NVIDIA_LIBRARIES;
