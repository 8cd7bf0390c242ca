//! Why a file could not be compiled.

use std::{fmt, io, path::PathBuf};

/// Why a file could not be compiled for the simulator. Its `Display` text is meant for the user.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The C++ compiler could not be started.
    NoCompiler {
        /// The program that was tried.
        program: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The source was refused. The text holds the diagnostics, with files and lines.
    Source(String),
    /// The compiler's target is one that the simulator does not run on. The text names it.
    Target(String),
    /// A file could not be read or written.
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCompiler { program, cause } => write!(
                f,
                "the simulator needs a C++ compiler, and `{}` did not start: {cause}. \
                 Install g++ or clang++, or name one in CXX",
                program.display()
            ),
            Self::Source(diagnostics) => f.write_str(diagnostics.trim_end()),
            Self::Target(target) => write!(f, "the simulator runs on x86-64 and AArch64 Linux, not on {target}"),
            Self::File { path, cause } => write!(f, "{}: {cause}", path.display()),
        }
    }
}

impl std::error::Error for Error {}
