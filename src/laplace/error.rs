//! What can go wrong in a solve.

use std::fmt;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// A failure of the transport between [`Peers`](super::Peers).
pub type PeerError = Box<dyn std::error::Error + Send + Sync>;

/// Why a solver failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// A size or a setting is wrong. The text says which, and what is allowed.
    InvalidInput(String),
    /// A device failed, or has too little memory.
    Cuda(cuda_safe::Error),
    /// Another rank could not be reached.
    Peers(PeerError),
}

impl From<cuda_safe::Error> for Error {
    fn from(error: cuda_safe::Error) -> Self {
        Self::Cuda(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidInput(text) => f.write_str(text),
            Self::Cuda(error) => error.fmt(f),
            Self::Peers(error) => write!(f, "cannot reach another rank: {error}"),
        }
    }
}

impl std::error::Error for Error {}

/// Refuses the input, with `text`, unless it is `valid`.
pub(super) fn require(valid: bool, text: impl FnOnce() -> String) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::InvalidInput(text())) }
}
