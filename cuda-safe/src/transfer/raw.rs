//! Queues copies of contiguous bytes.

use std::ops::Range;

use cuda_sys::{cudaError, cudaMemcpyKind, cudaStream_t};

use crate::base::{Attempt, Work, observe};
use crate::runtime::registry;
use crate::stream::Stream;

/// A copy in any direction. Whoever queues it promises that the two ranges do not overlap, and are valid until it ends.
#[derive(Clone, Copy)]
pub(crate) struct RawCopy {
    pub(super) to: *mut u8,
    pub(super) from: *const u8,
    pub(super) bytes: usize,
}

// SAFETY: these are only addresses, and each use of them is `unsafe`.
unsafe impl Sync for RawCopy {}

impl RawCopy {
    pub(crate) fn new<T>(to: *mut T, from: *const T, len: usize) -> Self {
        Self { to: to.cast(), from: from.cast(), bytes: len * size_of::<T>() }
    }

    pub(super) fn part(&self, bytes: Range<usize>) -> Self {
        Self { to: self.to.wrapping_add(bytes.start), from: self.from.wrapping_add(bytes.start), bytes: bytes.len() }
    }

    pub(super) fn work(self) -> Work<'static> {
        Work::Copy { to: self.to, from: self.from, bytes: self.bytes }
    }

    /// # Safety
    ///
    /// The promise of [`RawCopy`], and `stream` is live.
    pub(crate) unsafe fn enqueue(self, stream: cudaStream_t) -> Attempt<()> {
        // SAFETY: the caller's promise.
        let enqueue = || unsafe { self.enqueue_unobserved(stream) };
        if self.bytes == 0 { Ok(()) } else { observe(stream, || self.work(), enqueue) }
    }

    /// For a chunk of a copy or a fill that the observer times as a whole.
    ///
    /// # Safety
    ///
    /// As for [`Self::enqueue`].
    pub(super) unsafe fn enqueue_unobserved(self, stream: cudaStream_t) -> Attempt<()> {
        let Self { to, from, bytes } = self;
        // SAFETY: the caller's promise.
        unsafe { call!(cudaMemcpyAsync(to.cast(), from.cast(), bytes, cudaMemcpyKind::cudaMemcpyDefault, stream)) }
    }

    /// Gives the driver a user's slice to read. Call it inside a submission to `stream`.
    ///
    /// # Safety
    ///
    /// The promise of [`RawCopy`].
    pub(crate) unsafe fn enqueue_from_slice(self, stream: &Stream) -> Attempt<()> {
        // SAFETY: the caller's promise.
        registry::copying_slice(self.from, self.bytes, stream.timeline(), |raw| unsafe { self.enqueue_in_parts(raw) })
    }

    /// Gives the driver a user's slice to write. Call it inside a submission to `stream`.
    ///
    /// # Safety
    ///
    /// The promise of [`RawCopy`].
    pub(crate) unsafe fn enqueue_to_slice(self, stream: &Stream) -> Attempt<()> {
        wait!(stream.timeline().confirm_sources(), "end_in_faults")?;
        // SAFETY: the caller's promise.
        registry::copying_slice(self.to, self.bytes, stream.timeline(), |raw| unsafe { self.enqueue_in_parts(raw) })
    }

    /// CUDA refuses a range that starts in registered memory and runs past it. So a refused range goes in halves, which
    /// takes a few calls for each such boundary.
    ///
    /// # Safety
    ///
    /// As for [`Self::enqueue`].
    pub(super) unsafe fn enqueue_in_parts(self, stream: cudaStream_t) -> Attempt<()> {
        // SAFETY: the caller's promise, which covers each half.
        unsafe {
            match self.enqueue(stream) {
                Err(cause) if self.bytes > 1 && cause.is(cudaError::cudaErrorInvalidValue) => {
                    self.part(0..self.bytes / 2).enqueue_in_parts(stream)?;
                    self.part(self.bytes / 2..self.bytes).enqueue_in_parts(stream)
                }
                outcome => outcome,
            }
        }
    }
}
