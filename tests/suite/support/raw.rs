//! The raw runtime, standing in for another library.

use std::ptr;

use cuda_safe::{Result, Stream, View, ViewMut};
use cuda_sys::{cudaError, cudaStream_t, cudaStreamCaptureMode as Mode};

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

pub const CAPTURE_MODES: [Mode; 3] =
    [Mode::cudaStreamCaptureModeGlobal, Mode::cudaStreamCaptureModeThreadLocal, Mode::cudaStreamCaptureModeRelaxed];

/// A stream of the selected device that the library knows nothing of.
pub struct RawStream(pub cudaStream_t);

impl RawStream {
    /// A blocking stream takes turns with the default stream, so using that ruins its capture.
    pub fn new(is_blocking: bool) -> Self {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        ok(unsafe { cuda_sys::cudaStreamCreateWithFlags(&mut raw, (!is_blocking).into()) });
        Self(raw)
    }

    /// Captures a graph while `meanwhile` runs, and asserts that the capture survived it.
    #[track_caller]
    pub fn capture<R>(&self, mode: Mode, meanwhile: impl FnOnce() -> R) -> R {
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is live, and the graph is destroyed once.
        unsafe {
            ok(cuda_sys::cudaStreamBeginCapture(self.0, mode));
            let value = meanwhile();
            assert_eq!(cuda_sys::cudaStreamEndCapture(self.0, &mut graph), cudaError::cudaSuccess, "the capture broke");
            ok(cuda_sys::cudaGraphDestroy(graph));
            value
        }
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours.
        let _ = unsafe { cuda_sys::cudaStreamDestroy(self.0) };
    }
}

/// Selects a device behind the library's back, and leaves an error for `cudaGetLastError`.
pub fn meddle(device: usize) {
    // SAFETY: the calls have no preconditions.
    unsafe {
        ok(cuda_sys::cudaSetDevice(device as i32));
        assert_eq!(cuda_sys::cudaSetDevice(1000), cudaError::cudaErrorInvalidDevice);
    }
}
