//! A large download. Each thread has a lane of its own, and copies one chunk out of it while the bus brings the next.

use std::ops::Range;

use super::staged::Transfer;
use super::{Cursor, LANE_BYTES, LeasedLane, copy_past_cache, try_on_crew};
use crate::device::Context;
use crate::error::Attempt;
use crate::stream::Stream;

/// Each copy leaves the bus idle for a few microseconds, so chunks are large; but a thread idles until its first arrives.
const MIN_CHUNK: usize = 256 << 10;
const MAX_CHUNK: usize = 2 << 20;

/// See [`Transfer::stage`].
pub(super) fn stage(transfer: &Transfer, context: &'static Context, seats: usize) -> Attempt<bool> {
    let chunk = (transfer.bytes / (4 * seats.max(1))).next_power_of_two().clamp(MIN_CHUNK, MAX_CHUNK);
    let cursor = Cursor::new(transfer.bytes);
    let work = || {
        let Some(lane) = (!cursor.is_finished()).then(|| LeasedLane::take(context)).flatten() else { return Ok(()) };
        Stream::draining(&[&lane.streams[0]], || fetch_chunks(transfer, &lane, &cursor, chunk))?
    };
    try_on_crew(seats, |_| work().inspect_err(|_| cursor.stop()))?;
    Ok(cursor.is_finished())
}

fn fetch_chunks(transfer: &Transfer, lane: &LeasedLane, cursor: &Cursor, chunk: usize) -> Attempt<()> {
    let stream = &lane.streams[0];
    stream.device().select()?;
    let slot = |turn: usize| lane.host(turn * chunk % LANE_BYTES);
    let mut in_flight: Option<Range<usize>> = None;
    for turn in 0.. {
        let next = cursor.take(chunk);
        if let Some(part) = next.clone() {
            // SAFETY: the slot is of this thread's lane, and is not the last turn's.
            unsafe { transfer.enqueue_chunk(stream, slot(turn), part) }?;
            lane.events[turn % 2].record(stream.timeline())?;
        }
        if let Some(part) = std::mem::replace(&mut in_flight, next) {
            lane.events[(turn - 1) % 2].synchronize()?;
            // SAFETY: the last turn's chunk has arrived, and this part of the slice is this thread's alone.
            unsafe { copy_past_cache(transfer.host.add(part.start), slot(turn - 1), part.len()) };
        }
        if in_flight.is_none() {
            break;
        }
    }
    Ok(())
}
