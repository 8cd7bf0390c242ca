//! Copies from a buffer to a host slice.
//!
//! A tiny download goes through a staging ring, and a medium one is the driver's. In a large one each thread has a ring of
//! its own, and copies one chunk out of it while the bus brings the next.

use std::ops::Range;

use bytemuck::Pod;

use super::route::{Share, StageFrom, TINY, copy_slice};
use super::{Cursor, LeasedRing, RING_BYTES, RawCopy};
use super::{copy_past_cache, copy_threads, describe, host_vec, same_length, try_on_pool};
use crate::base::{Attempt, Result, attempt, checker};
use crate::runtime::{Access, Context};
use crate::stream::Stream;
use crate::view::View;

/// One thread never beats the driver.
const STAGE_FROM: StageFrom = StageFrom { with_helpers: 8 << 20, alone: usize::MAX };
/// Each copy leaves the bus idle for a few microseconds, so chunks are large; but a thread idles until its first arrives.
const MIN_CHUNK: usize = 256 << 10;
const MAX_CHUNK: usize = 2 << 20;

impl Stream {
    /// [Downloads](Self::download) into a new vector. It also fails if the host has too little free memory.
    pub fn to_vec<'a, T: Pod>(&self, from: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut vector = host_vec(from.len())?;
        self.download(from, &mut vector)?;
        Ok(vector)
    }

    /// Copies `from` into a host slice, and blocks until that has ended. It is staged like [`Self::upload`]. It fails
    /// if the lengths differ, `from` takes in a pitched buffer's padding, or the work before it faulted.
    #[doc(alias = "cudaMemcpy", alias = "cudaMemcpyDeviceToHost")]
    pub fn download<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, to: &mut [T]) -> Result<()> {
        let from = from.into();
        attempt(describe::<T>("download", from.len(), self), || {
            same_length(from.unpadded()?.len(), to.len())?;
            // SAFETY: both sides have this length, and are borrowed for the call.
            unsafe { download(self, from.access(), RawCopy::new(to.as_mut_ptr(), from.as_ptr(), from.len())) }?;
            self.verdict()
        })
    }
}

/// # Safety
///
/// `copy` reads `source`, and writes memory that is borrowed exclusively.
unsafe fn download(stream: &Stream, source: Access<'_>, copy: RawCopy) -> Attempt<()> {
    let is_tiny = copy_threads()? > 0 && (1..=TINY).contains(&copy.bytes) && stream.live().is_ok();
    if let Some(ring) = is_tiny.then(|| LeasedRing::take(stream.context())).flatten() {
        // SAFETY: the ring is this thread's until after the wait.
        stream.submit_and_wait(source, |raw| unsafe { RawCopy { to: ring.host(0), ..copy }.enqueue(raw) })?;
        if !checker::inherit_faults(ring.host(0), copy.bytes) {
            // SAFETY: the bytes have arrived, and the caller's promise.
            unsafe { copy.to.copy_from_nonoverlapping(ring.host(0), copy.bytes) };
        }
        return Ok(());
    }
    let stage = |share: &Share| {
        stream.timeline().report_faults()?;
        // SAFETY: the caller's promise, and the stream's earlier work has ended.
        unsafe { stage(copy, stream.context(), share) }
    };
    // SAFETY: the caller's promise.
    let by_driver = || unsafe { copy.enqueue_to_slice(stream) };
    stream.submit_and_wait(source, |_| copy_slice(stream, (copy, copy.to), STAGE_FROM, stage, by_driver))
}

/// # Safety
///
/// The promise of [`RawCopy`], and no queued work writes its source.
unsafe fn stage(copy: RawCopy, context: &'static Context, share: &Share) -> Attempt<bool> {
    if checker::inherit_faults(copy.from, copy.bytes) {
        return Ok(true);
    }
    let threads = share.now();
    let chunk = (copy.bytes / (4 * threads)).next_power_of_two().clamp(MIN_CHUNK, MAX_CHUNK);
    let cursor = Cursor::new(copy.bytes);
    let fetch_chunks = |ring: &LeasedRing, worker: usize| {
        let (stream, slot) =
            (|turn: usize| &ring.streams[turn % 2], |turn: usize| ring.host(turn * chunk % RING_BYTES));
        let mut in_flight: Option<Range<usize>> = None;
        for turn in 0.. {
            let next = (worker < share.now()).then(|| cursor.take(chunk)).flatten();
            if let Some(part) = next.clone() {
                // SAFETY: the slot is of this thread's ring, and is not the last turn's.
                stream(turn).submit([], |raw| unsafe {
                    RawCopy { to: slot(turn), ..copy.part(part) }.enqueue_unobserved(raw)
                })?;
            }
            if let Some(part) = std::mem::replace(&mut in_flight, next) {
                wait!(stream(turn - 1).timeline().finish(), "copies::slices_of_every_size")?;
                // SAFETY: the last turn's chunk has arrived, and this part of the slice is this thread's alone.
                unsafe { copy_past_cache(copy.part(part.clone()).to, slot(turn - 1), part.len()) };
            }
            if in_flight.is_none() {
                break;
            }
        }
        Attempt::Ok(())
    };
    let work = |worker| {
        let Some(ring) = LeasedRing::take_unless(context, || cursor.is_finished()) else { return Ok(()) };
        let streams = ring.streams.each_ref();
        Stream::draining(mutant!(&streams, &[], "waits::a_download"), || fetch_chunks(&ring, worker))?
    };
    try_on_pool(threads, |worker| work(worker).inspect_err(|_| cursor.stop()))?;
    Ok(cursor.is_finished())
}
