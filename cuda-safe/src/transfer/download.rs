//! Copies from a buffer to a host slice.
//!
//! A tiny download goes through a staging ring, and a medium one is the driver's. In a large one each thread has a ring of
//! its own, and copies one chunk out of it while the bus brings the next.

use std::ops::Range;

use bytemuck::Pod;

use super::{Cursor, LeasedRing, RING_BYTES, RawCopy, STAGE_FROM};
use super::{copy_past_cache, copy_threads, describe, host_vec, same_length, staged, try_on_pool};
use crate::base::{Attempt, Result, attempt, checker};
use crate::runtime::{Access, Context, Location};
use crate::stream::Stream;
use crate::view::View;

/// Up to this size, a download is a tenth faster through a ring than through the driver's own staging.
const TINY: usize = 64 << 10;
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
    /// if the lengths differ, or the work before it faulted.
    #[doc(alias = "cudaMemcpy", alias = "cudaMemcpyDeviceToHost")]
    pub fn download<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, to: &mut [T]) -> Result<()> {
        let from = from.into();
        attempt(describe::<T>("download", from.len(), self), || {
            same_length(from.len(), to.len())?;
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
    let threads = copy_threads()?;
    let is_tiny = threads > 0 && (1..=TINY).contains(&copy.bytes) && stream.live().is_ok();
    if let Some(ring) = is_tiny.then(|| LeasedRing::take(stream.context())).flatten() {
        // SAFETY: the ring is this thread's until after the wait.
        stream.submit_and_wait(source, |raw| unsafe { RawCopy { to: ring.host(0), ..copy }.enqueue(raw) })?;
        if !checker::inherit_faults(ring.host(0), copy.bytes) {
            // SAFETY: the bytes have arrived, and the caller's promise.
            unsafe { copy.to.copy_from_nonoverlapping(ring.host(0), copy.bytes) };
        }
        return Ok(());
    }
    stream.submit_and_wait(source, |_| {
        let is_worth_staging = threads > 1 && copy.bytes >= STAGE_FROM && !Location::is_pinned(copy.to, copy.bytes);
        // SAFETY: the caller's promise, and the stream's earlier work has ended.
        let stage = |threads| unsafe { stage(copy, stream.context(), threads) };
        if is_worth_staging && staged(stream, copy, threads, stage)? {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { copy.enqueue_to_slice(stream) }
    })
}

/// # Safety
///
/// The promise of [`RawCopy`], and no queued work writes its source.
unsafe fn stage(copy: RawCopy, context: &'static Context, threads: usize) -> Attempt<bool> {
    if checker::inherit_faults(copy.from, copy.bytes) {
        return Ok(true);
    }
    let chunk = (copy.bytes / (4 * threads)).next_power_of_two().clamp(MIN_CHUNK, MAX_CHUNK);
    let cursor = Cursor::new(copy.bytes);
    let fetch_chunks = |ring: &LeasedRing| {
        let (stream, slot) = (&ring.streams[0], |turn: usize| ring.host(turn * chunk % RING_BYTES));
        let mut in_flight: Option<Range<usize>> = None;
        for turn in 0.. {
            let next = cursor.take(chunk);
            if let Some(part) = next.clone() {
                // SAFETY: the slot is of this thread's ring, and is not the last turn's.
                stream.submit([], |raw| unsafe {
                    RawCopy { to: slot(turn), ..copy.part(part) }.enqueue_unobserved(raw)
                })?;
                ring.events[turn % 2].record(stream.timeline())?;
            }
            if let Some(part) = std::mem::replace(&mut in_flight, next) {
                wait!(ring.events[(turn - 1) % 2].synchronize(), "copies::slices_of_every_size")?;
                // SAFETY: the last turn's chunk has arrived, and this part of the slice is this thread's alone.
                unsafe { copy_past_cache(copy.part(part.clone()).to, slot(turn - 1), part.len()) };
            }
            if in_flight.is_none() {
                break;
            }
        }
        Attempt::Ok(())
    };
    let work = || {
        let Some(ring) = (!cursor.is_finished()).then(|| LeasedRing::take(context)).flatten() else { return Ok(()) };
        let streams = [&ring.streams[0]];
        Stream::draining(mutant!(&streams, &[], "waits::a_download"), || fetch_chunks(&ring))?
    };
    try_on_pool(threads, |_| work().inspect_err(|_| cursor.stop()))?;
    Ok(cursor.is_finished())
}
