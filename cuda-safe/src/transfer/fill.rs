//! Filling memory with a value of any element type, without a kernel.

use bytemuck::Pod;
use cuda_sys::cudaStream_t;

use super::{RawCopy, describe};
use crate::base::{Attempt, Result, Work, attempt, observe};
use crate::stream::Stream;
use crate::view::ViewMut;

/// How many elements are set byte by byte, before copies take over.
const SEED: usize = 4096;

impl Stream {
    /// Queues setting every element of `to` to `value`. It fails if the stream's device cannot reach `to`, or `to` takes
    /// in a pitched buffer's padding and is not whole rows.
    #[doc(alias = "cudaMemset", alias = "cudaMemsetAsync")]
    pub fn fill<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        self.fill_with_bytes(to.into(), bytemuck::bytes_of(&value))
    }

    /// Fills `to` with a pattern whose length divides the element's.
    pub(crate) fn fill_with_bytes<T: Pod>(&self, mut to: ViewMut<'_, T>, pattern: &[u8]) -> Result<()> {
        let (target, bytes) = (to.as_mut_ptr().cast(), to.view().bytes());
        attempt(describe::<T>("fill", to.len(), self), || {
            to.view().in_whole_rows()?;
            self.submit([to.access()], |raw| match bytes {
                0 => Ok(()),
                // SAFETY: the view has this size, and is kept until the work ends.
                _ => observe(raw, || Work::Fill { bytes }, || unsafe { enqueue_fill(target, bytes, pattern, raw) }),
            })
        })
    }
}

/// CUDA sets only bytes. For a pattern of unlike bytes, set each byte of the first elements with a strided call, and
/// then double what is done until it is all. No step reads host memory, so a graph can record them.
///
/// # Safety
///
/// `to` is valid for `bytes` until the work ends, `bytes` is a multiple of the pattern's length, and `stream` is live.
unsafe fn enqueue_fill(to: *mut u8, bytes: usize, pattern: &[u8], stream: cudaStream_t) -> Attempt<()> {
    if pattern.iter().all(|&byte| byte == pattern[0]) {
        // SAFETY: the caller's promise.
        return unsafe { call!(cudaMemsetAsync(to.cast(), pattern[0].into(), bytes, stream)) };
    }
    let rows = SEED.min(bytes / pattern.len());
    let mut column = 0;
    for run in pattern.chunk_by(|a, b| a == b) {
        // SAFETY: these columns of the first `rows` patterns are within `bytes`.
        unsafe {
            call!(cudaMemset2DAsync(to.add(column).cast(), pattern.len(), run[0].into(), run.len(), rows, stream))
        }?;
        column += run.len();
    }
    let mut done = rows * pattern.len();
    while done < bytes {
        let more = done.min(bytes - done);
        // SAFETY: both ranges are within `bytes`, and one ends before the other starts.
        unsafe { RawCopy::new(to.add(done), to, more).enqueue_unobserved(stream) }?;
        done += more;
    }
    Ok(())
}
