//! One copy between a slice and a buffer, and its ways of being done.

use std::ops::Range;

use cuda_sys::cudaMemcpyKind;

use super::{LeasedLane, download, enqueue_copy, enqueue_slice_copy, upload};
use crate::error::Attempt;
use crate::memory::copying_slice;
use crate::order::Access;
use crate::profile::hooks;
use crate::stream::Stream;

/// In a busy virtual machine, waking a thread takes the caller as long as copying a quarter of this.
const BYTES_PER_THREAD: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Up,
    Down,
}

pub(super) struct Transfer {
    pub(super) direction: Direction,
    pub(super) host: *mut u8,
    device: *mut u8,
    pub(super) bytes: usize,
}

// SAFETY: threads work on disjoint parts.
unsafe impl Sync for Transfer {}

impl Transfer {
    /// # Safety
    ///
    /// Both sides are valid for `bytes`, the destination exclusively, until the call that runs this has returned and its
    /// stream has been drained.
    pub(super) unsafe fn new(direction: Direction, host: *mut u8, device: *mut u8, bytes: usize) -> Self {
        Self { direction, host, device, bytes }
    }

    pub(super) fn enqueue_directly(&self, stream: &Stream) -> Attempt<()> {
        if self.direction == Direction::Down {
            stream.timeline().confirm_sources()?;
        }
        let ((to, from), timeline) = (self.ends(self.host, 0), stream.timeline());
        // SAFETY: the promise made to `new`.
        let enqueue = || unsafe { enqueue_slice_copy(to, from, self.bytes, timeline.raw()) };
        copying_slice((self.host, self.bytes), timeline, enqueue)
    }

    /// Queues the copy between `slot` and `part` of the device's side. It is one of the chunks
    /// of [`Self::stage`], which the profiler times as a whole.
    ///
    /// # Safety
    ///
    /// `slot` is in a lane, and is valid for that many bytes until the copy ends.
    pub(super) unsafe fn enqueue_chunk(&self, stream: &Stream, slot: *mut u8, part: Range<usize>) -> Attempt<()> {
        let ((to, from), stream) = (self.ends(slot, part.start), stream.timeline().raw());
        // SAFETY: the promises of the caller and to `new`.
        unsafe { call!(cudaMemcpyAsync(to.cast(), from.cast(), part.len(), cudaMemcpyKind::cudaMemcpyDefault, stream)) }
    }

    /// The destination and the source of a copy between `host` and the device's side from `offset`.
    fn ends(&self, host: *mut u8, offset: usize) -> (*mut u8, *const u8) {
        let device = self.device.wrapping_add(offset);
        if self.direction == Direction::Up { (device, host) } else { (host, device) }
    }

    /// Does a whole download that fits in a lane, on this thread.
    pub(super) fn bounce(&self, stream: &Stream, memory: Access<'_>, lane: &LeasedLane) -> Attempt<()> {
        let (to, from) = self.ends(lane.host(0), 0);
        // SAFETY: the lane is this thread's until after the wait.
        stream.submit_and_wait(memory, || unsafe { enqueue_copy(to, from, self.bytes, stream.timeline().raw()) })?;
        // SAFETY: the bytes have arrived, and the promise made to `new`.
        unsafe { self.host.copy_from_nonoverlapping(lane.host(0), self.bytes) };
        Ok(())
    }

    /// Does the whole copy on several threads, or returns false and does nothing if no lane is to be had.
    pub(super) fn stage(&self, stream: &Stream, threads: usize) -> Attempt<bool> {
        let seats = threads.min(self.bytes.div_ceil(BYTES_PER_THREAD));
        // The lanes' streams do not wait for the stream's earlier work.
        stream.timeline().synchronize()?;
        let (to, from) = self.ends(self.host, 0);
        hooks::staged_copy(stream.timeline().raw(), (to, from, self.bytes), || match self.direction {
            Direction::Up => upload::stage(self, stream.context(), seats),
            Direction::Down => download::stage(self, stream.context(), seats),
        })
    }
}
