//! Why a file could not be compiled.

use std::{io, path::PathBuf};

/// Why a file could not be compiled for the simulator. Its `Display` text is meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This C++ compiler could not be started.
    #[error(
        "the simulator needs a C++ compiler, and `{0}` did not start: {1}. Install g++ or clang++, or name one in CXX"
    )]
    NoCompiler(PathBuf, io::Error),
    /// The source was refused. The text holds the diagnostics, with files and lines.
    #[error("{}", .0.trim_end())]
    Source(String),
    /// The compiler's target is one that the simulator does not run on.
    #[error("the simulator runs on x86-64 and AArch64 Linux, not on the target of this C++ compiler")]
    Target,
    /// This file or folder could not be written.
    #[error("{0}: {1}")]
    File(PathBuf, io::Error),
}
