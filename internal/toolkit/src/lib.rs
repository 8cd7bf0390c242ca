//! Finds a CUDA toolkit and chooses GPU targets. This crate is internal to `cuda-safe-sys`, `cuda-build` and the
//! repository's tasks. For a build script of your own, use `cuda-build`.
//!
//! The rules:
//!
//! - nvcc, the headers and the runtime library come from one install.
//! - A variable that names a toolkit is obeyed or is an error. It is never passed over.
//! - Nothing here needs a GPU, a driver or a network.
//! - Every input is recorded in a [`Search`], so that Cargo can rebuild when one changes.

#[cfg(feature = "bindgen")]
mod bindings;
mod choice;
mod install;
mod search;
mod targets;
mod watch;

pub use choice::{Backend, FALLBACK_WARNING};
pub use install::{Toolkit, Version};
pub use search::Search;
pub use targets::Targets;

/// Why a build cannot go on, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Ends a build script, with `message` as Cargo's error.
pub fn fail(message: impl std::fmt::Display) -> ! {
    eprintln!("\nerror: {message}\n");
    std::process::exit(1)
}

/// Shows `message` as a Cargo warning.
pub fn warn(message: &str) {
    message.lines().filter(|line| !line.trim().is_empty()).for_each(|line| println!("cargo::warning={line}"));
}
