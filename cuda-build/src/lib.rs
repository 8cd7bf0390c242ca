//! Compiles CUDA C++ from a build script, for the backend that `cuda-safe` was built for, and has the C++ compiler
//! prove each declaration in `cuda_safe::kernels!`.
//!
//! ```no_run
//! // In build.rs's main:
//! cuda_build::Build::new().bridge("src/main.rs").compile();
//! ```
//!
//! The rules:
//!
//! - The toolkit, the GPU targets and the backend are chosen once, by `cuda-safe-sys`. This crate only reads the choice,
//!   so the package must depend on `cuda-safe` directly.
//! - The user's C++ is not parsed here. Generated assertions ask the compiler, and its answers are put into the
//!   declaration's terms. Parameter names are read from the compiler's output.
//! - Kernels are optimised, with line information, in every profile.
//! - A file is compiled again only when it, a header that it includes, its declarations or its command changed.
//! - The package is compiled with `cfg(cuda_sim)` when the backend is the simulator.

mod builder;
mod cache;
mod compiler;
mod context;
mod directives;
mod error;
mod guard;
mod headers;
mod host;
mod isolate;
mod jobs;
mod library;
mod nvcc;
mod parameters;
mod scan;
mod unit;

pub use builder::Build;
pub use context::{Backend, Toolkit, backend};
pub use error::Error;

type Result<T> = std::result::Result<T, Error>;
