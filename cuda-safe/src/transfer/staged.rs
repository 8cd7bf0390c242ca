//! One copy, split over threads that each overlap their `memcpy` with the bus.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use super::stores::Stores;
use super::{Cursor, LANE_BYTES, LeasedLane, copy_past_cache, enqueue_slice_copy, run_on_crew};
use crate::error::Attempt;
use crate::order::Access;
use crate::stream::Stream;
use crate::sync::lock;

/// Each copy leaves the bus idle for a few microseconds, so chunks are large; but nothing moves until the first is staged.
const MIN_CHUNK: usize = 256 << 10;
const MAX_CHUNK: usize = 2 << 20;
/// In a busy virtual machine, waking a thread takes the caller as long as copying a quarter of this.
const BYTES_PER_THREAD: usize = 1 << 20;
/// From this size, the time of an upload says more about its stores than about starting and ending.
const TIMED_FROM: usize = 64 << 20;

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

// SAFETY: threads work on disjoint chunks, which the cursor deals out.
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
        // SAFETY: the promise made to `new`.
        unsafe { self.enqueue(stream, self.host, 0..self.bytes) }
    }

    /// Queues the copy between `part` of the device's side and `host`.
    ///
    /// # Safety
    ///
    /// `host` is valid for that many bytes until the copy ends.
    unsafe fn enqueue(&self, stream: &Stream, host: *mut u8, part: Range<usize>) -> Attempt<()> {
        let device = self.device.wrapping_add(part.start);
        let (to, from) = if self.direction == Direction::Up { (device, host) } else { (host, device) };
        // SAFETY: the promises of the caller and to `new`.
        unsafe { enqueue_slice_copy(to, from, part.len(), stream.timeline().raw()) }
    }

    /// Does a whole download that fits in a lane, on this thread.
    pub(super) fn bounce(&self, stream: &Stream, memory: Access<'_>, lane: &LeasedLane) -> Attempt<()> {
        // SAFETY: the lane is this thread's until after the wait.
        stream.submit_and_wait(memory, || unsafe { self.enqueue(stream, lane.host(0), 0..self.bytes) })?;
        // SAFETY: the bytes have arrived, and the promise made to `new`.
        unsafe { self.host.copy_from_nonoverlapping(lane.host(0), self.bytes) };
        Ok(())
    }

    /// Does the whole copy, or returns false and does nothing if no lane is to be had.
    pub(super) fn stage(&self, stream: &Stream, threads: usize) -> Attempt<bool> {
        let seats = threads.min(self.bytes.div_ceil(BYTES_PER_THREAD));
        let chunk = (self.bytes / (4 * seats.max(1))).next_power_of_two().clamp(MIN_CHUNK, MAX_CHUNK);
        // The lanes' streams do not wait for the stream's earlier work.
        stream.timeline().synchronize()?;
        let is_timed = self.direction == Direction::Up && seats > 1 && self.bytes >= TIMED_FROM;
        let rates = is_timed.then_some(&stream.context().upload_rates);
        let stores = rates.map_or(Stores::PastCache, |rates| rates.choose());
        let (cursor, failure, start) = (Cursor::new(self.bytes), Mutex::new(None), Instant::now());
        run_on_crew(seats, &|seat| {
            let Some(lane) = (!cursor.is_finished()).then(|| LeasedLane::take(stream.context())).flatten() else {
                return;
            };
            let copy = || match self.direction {
                // First chunks of different sizes start the bus early, and keep the threads out of step.
                Direction::Up => self.upload(&lane, &cursor, (MIN_CHUNK * (seat + 1)).min(chunk), chunk, stores),
                Direction::Down => self.download(&lane, &cursor, chunk),
            };
            let outcome = Stream::draining(&[&lane.streams[0]], || stream.device().select().and_then(|()| copy()));
            if let Err(cause) = outcome.and_then(|copied| copied) {
                cursor.stop();
                lock(&failure).get_or_insert(cause);
            }
        });
        lock(&failure).take().map_or(Ok(()), Err)?;
        if let Some(rates) = rates.filter(|_| cursor.is_finished()) {
            rates.note(stores, self.bytes as f64 / start.elapsed().as_secs_f64());
        }
        Ok(cursor.is_finished())
    }

    fn upload(&self, lane: &LeasedLane, cursor: &Cursor, first: usize, chunk: usize, stores: Stores) -> Attempt<()> {
        let (ring, copy): (_, unsafe fn(_, _, _)) = match stores {
            Stores::PastCache => (LANE_BYTES, copy_past_cache),
            Stores::Cached => (2 * chunk, <*mut u8>::copy_from_nonoverlapping),
        };
        let stream = &lane.streams[0];
        for turn in 0.. {
            let Some(part) = cursor.take(if turn == 0 { first } else { chunk }) else { break };
            let (slot, sent) = (lane.host(turn * chunk % ring), &lane.events[turn % 2]);
            if turn >= 2 {
                sent.synchronize()?;
            }
            // SAFETY: only the last turn's chunk can still be in flight, and it has another slot of this thread's lane.
            unsafe {
                copy(slot, self.host.add(part.start), part.len());
                self.enqueue(stream, slot, part)?;
            }
            sent.record(stream.timeline())?;
        }
        Ok(())
    }

    fn download(&self, lane: &LeasedLane, cursor: &Cursor, chunk: usize) -> Attempt<()> {
        let stream = &lane.streams[0];
        let slot = |turn: usize| lane.host(turn * chunk % LANE_BYTES);
        let mut in_flight: Option<Range<usize>> = None;
        for turn in 0.. {
            let next = cursor.take(chunk);
            if let Some(part) = next.clone() {
                // SAFETY: the slot is of this thread's lane, and is not the last turn's.
                unsafe { self.enqueue(stream, slot(turn), part) }?;
                lane.events[turn % 2].record(stream.timeline())?;
            }
            if let Some(part) = std::mem::replace(&mut in_flight, next) {
                lane.events[(turn - 1) % 2].synchronize()?;
                // SAFETY: the last turn's chunk has arrived, and this part of the slice is this thread's alone.
                unsafe { copy_past_cache(self.host.add(part.start), slot(turn - 1), part.len()) };
            }
            if in_flight.is_none() {
                break;
            }
        }
        Ok(())
    }
}
