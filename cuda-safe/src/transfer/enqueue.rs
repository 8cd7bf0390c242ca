//! Queues copies of contiguous bytes.

use cuda_sys::{cudaError, cudaMemcpyKind, cudaStream_t};

use crate::error::Attempt;
use crate::profile::hooks;

/// Queues a copy in any direction.
///
/// # Safety
///
/// The ranges do not overlap, and are valid until the copy ends. `stream` is live.
pub(crate) unsafe fn enqueue_copy(to: *mut u8, from: *const u8, bytes: usize, stream: cudaStream_t) -> Attempt<()> {
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    hooks::copy(stream, (to, from, bytes), || unsafe {
        call!(cudaMemcpyAsync(to.cast(), from.cast(), bytes, cudaMemcpyKind::cudaMemcpyDefault, stream))
    })
}

/// [`enqueue_copy`] where one side is a user's slice. CUDA refuses a range that starts in registered memory and runs past
/// it, so a refused range goes in halves, which takes a few calls for each such boundary.
///
/// # Safety
///
/// As for [`enqueue_copy`], and the call is made within `copying_slice`.
pub(crate) unsafe fn enqueue_slice_copy(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    stream: cudaStream_t,
) -> Attempt<()> {
    // SAFETY: the caller's promise, which covers each half.
    unsafe {
        match enqueue_copy(to, from, bytes, stream) {
            Err(cause) if bytes > 1 && cause.is(cudaError::cudaErrorInvalidValue) => {
                let half = bytes / 2;
                enqueue_slice_copy(to, from, half, stream)?;
                enqueue_slice_copy(to.add(half), from.add(half), bytes - half, stream)
            }
            outcome => outcome,
        }
    }
}
