//! The one call that queues a copy of contiguous bytes.

use cuda_sys::{cudaMemcpyKind, cudaStream_t};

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
