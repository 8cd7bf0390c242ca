//! Why a file could not be compiled.

use std::{io, path::PathBuf};

/// Why a file could not be compiled for the simulator. Its `Display` text is meant for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The C++ compiler could not be started.
    #[error(
        "the simulator needs a C++ compiler, and `{program}` did not start: {cause}. \
         Install g++ or clang++, or name one in CXX"
    )]
    NoCompiler {
        /// The program that was tried.
        program: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The source was refused. The text holds the diagnostics, with files and lines.
    #[error("{}", .0.trim_end())]
    Source(String),
    /// The compiler's target is one that the simulator does not run on.
    #[error("the simulator runs on x86-64 and AArch64 Linux, not on the target of this C++ compiler")]
    Target,
    /// A file could not be read or written.
    #[error("{path}: {cause}")]
    File {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.into(), cause }
    }
}
