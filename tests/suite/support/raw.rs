//! The raw runtime, standing in for another library.

use cuda_safe::{Result, Stream, View, ViewMut};
use cuda_sys::cudaError;

#[track_caller]
pub fn ok(status: cudaError) {
    assert_eq!(status, cudaError::cudaSuccess);
}

/// Queues a copy on a raw stream.
///
/// # Safety
///
/// The stream is live, and both sides are valid for `len` elements until the copy ends.
pub unsafe fn copy(stream: *mut std::ffi::c_void, from: *const u32, to: *mut u32, len: usize) -> cudaError {
    if len == 0 {
        return cudaError::cudaSuccess;
    }
    let kind = cuda_sys::cudaMemcpyKind::cudaMemcpyDefault;
    // SAFETY: the caller's promise.
    unsafe { cuda_sys::cudaMemcpyAsync(to.cast(), from.cast(), len * size_of::<u32>(), kind, stream.cast()) }
}

/// Queues a copy that the library knows of only through a loan.
pub fn lent_copy<'a>(stream: &'a Stream, from: View<'a, u32>, to: ViewMut<'a, u32>) -> Result<()> {
    let len = from.len();
    assert_eq!(len, to.len());
    stream.lend(|loan| {
        // SAFETY: both are lent, and have this length.
        ok(unsafe { copy(loan.stream(), loan.read(from)?, loan.write(to)?, len) });
        Ok(())
    })
}
