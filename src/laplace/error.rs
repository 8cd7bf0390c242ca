//! What can go wrong in a solve.

pub(super) type Result<T> = std::result::Result<T, Error>;

/// A failure of the transport between [`Peers`](super::Peers).
pub type PeerError = Box<dyn std::error::Error + Send + Sync>;

/// Why a solver failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A size or a setting is wrong. The text says which, and what is allowed.
    #[error("{0}")]
    InvalidInput(String),
    /// A device failed, or has too little memory.
    #[error(transparent)]
    Cuda(#[from] cuda_safe::Error),
    /// Another rank could not be reached.
    #[error("cannot reach another rank: {0}")]
    Peers(PeerError),
}

/// Refuses the input, with `text`, unless it is `valid`.
pub(super) fn require(valid: bool, text: impl FnOnce() -> String) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::InvalidInput(text())) }
}
