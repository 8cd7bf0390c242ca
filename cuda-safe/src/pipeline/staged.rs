//! The pipeline for ordinary slices. Each thread copies a chunk's inputs into its ring, the kernel reads and writes the
//! ring across the bus, and the thread copies the results out. One launch a chunk is all that it asks of the driver,
//! whose lock the threads would otherwise queue for.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use super::{Chunk, Job, Place, Route, Start};
use crate::base::{Attempt, Cause, Error, Result, checker};
use crate::runtime::Span;
use crate::stream::Stream;
use crate::transfer::{
    Cursor, LeasedRing, RING_BYTES, StoreRates, Stores, copy_past_cache, try_on_pool, zero_past_cache,
};

pub(super) const PLACE_ALIGNMENT: usize = 256;

/// The size of a chunk, over all columns. Smaller ones cost more launches, and larger ones a longer start and end.
const CHUNK_BYTES: usize = 1 << 20;
const MIN_CHUNK_BYTES: usize = 256 << 10;
/// Fewer threads than this are bound by their own speed, and so by the stores that cost them least.
const BUS_BOUND_FROM: usize = 8;

/// Why a thread stopped.
enum Stop<E> {
    Closure(E),
    /// Only the cause that is returned becomes an [`Error`], since a fault counts as seen from then on.
    Wait(Cause),
}

/// How the rings are divided: into slots, each with a place for every column.
struct Layout {
    chunk_len: usize,
    offsets: Vec<usize>,
    slot_bytes: usize,
    /// How the inputs are written there.
    stores: Stores,
}

/// Does the whole job, or returns false and does nothing if no ring is to be had or an element is too large for one.
pub(super) fn run<E: From<Error> + Send>(
    job: &Job<'_, E>,
    routes: &[Route],
    threads: usize,
    rates: &StoreRates,
) -> Result<bool, E> {
    let bytes = job.len.saturating_mul(job.row_bytes());
    let rates = (threads >= BUS_BOUND_FROM && bytes >= StoreRates::TIMED_FROM).then_some(rates);
    let (stores, start) = (rates.map_or(Stores::PastCache, StoreRates::choose), Instant::now());
    let share = bytes / (4 * threads.max(routes.len()));
    let mut layout = Layout {
        chunk_len: job.chunk_len(share.clamp(MIN_CHUNK_BYTES, CHUNK_BYTES)),
        offsets: vec![],
        slot_bytes: 0,
        stores,
    };
    for column in job.columns {
        layout.offsets.push(layout.slot_bytes);
        layout.slot_bytes += (layout.chunk_len * column.element_bytes).max(1).next_multiple_of(PLACE_ALIGNMENT);
    }
    if layout.slot_bytes > RING_BYTES / 2 {
        return Ok(false);
    }
    let workers = threads.min(job.len.div_ceil(layout.chunk_len));
    let (cursor, caller) = (Cursor::new(job.len), cuda_sys::checker::Caller::current());
    let fed = try_on_pool(workers, |worker| {
        // With fewer threads than devices, each thread feeds several.
        let mine = routes.iter().skip(worker % routes.len()).step_by(workers);
        let rings: Vec<_> = mine
            .filter_map(|route| LeasedRing::take_unless(route.compute.context(), || cursor.is_finished()))
            .collect();
        if rings.is_empty() {
            return Ok(());
        }
        let fed = catch_unwind(AssertUnwindSafe(|| caller.act(|| feed(job, &layout, &rings, &cursor))));
        // However this thread ended, the others take no more chunks.
        cursor.stop();
        // A chunk's work can go on after its last use of the ring.
        let streams = rings.iter().flat_map(|ring| &ring.streams);
        let finish =
            |stream: &Stream| wait!(stream.timeline().finish(), "end_in_faults").and(stream.timeline().report_faults());
        let ended = streams.map(finish).fold(Ok(()), Attempt::and);
        fed.unwrap_or_else(|panic| resume_unwind(panic)).and(ended.map_err(Stop::Wait))
    });
    if let (Some(rates), Ok(())) = (rates, &fed) {
        rates.note(stores, bytes as f64 / start.elapsed().as_secs_f64());
    }
    fed.map(|()| cursor.is_finished()).map_err(|stop| match stop {
        Stop::Closure(error) => error,
        Stop::Wait(cause) => job.error(cause),
    })
}

/// Keeps two chunks in flight in each ring until there are none left.
fn feed<E>(job: &Job<'_, E>, layout: &Layout, rings: &[LeasedRing], cursor: &Cursor) -> Result<(), Stop<E>> {
    let collect = |(ring, slot, range): (&LeasedRing, usize, Range<usize>)| {
        let span = Span::new(slot..slot + layout.slot_bytes, true);
        wait!(ring.memory.tracker.wait_on_host(span), "pipeline::ragged").map_err(Stop::Wait)?;
        if checker::inherit_faults(ring.host(slot), layout.slot_bytes) {
            return Ok(());
        }
        for (column, offset) in job.columns.iter().zip(&layout.offsets).filter(|(column, _)| column.downloads) {
            let (host, bytes) = column.part(&range);
            // SAFETY: no device is using the slot, and this part of the slice is this thread's alone.
            unsafe { copy_past_cache(host, ring.host(slot + offset), bytes) };
        }
        Ok(())
    };
    let mut in_flight = VecDeque::new();
    let mut places = Vec::new();
    for turn in 0.. {
        if in_flight.len() == 2 * rings.len() {
            in_flight.pop_front().map_or(Ok(()), collect)?;
        }
        let Some(range) = cursor.take(layout.chunk_len) else { break };
        let (ring, round) = (&rings[turn % rings.len()], turn / rings.len());
        let slot = round % (RING_BYTES / layout.slot_bytes) * layout.slot_bytes;
        places.clear();
        for (column, offset) in job.columns.iter().zip(&layout.offsets) {
            let ((host, bytes), place) = (column.part(&range), ring.host(slot + offset));
            // SAFETY: the slot's last chunk has been collected, since a ring has at least two slots.
            unsafe {
                match column.start {
                    Start::Uploaded => layout.stores.copy(place, host, bytes),
                    Start::Zeroed => zero_past_cache(place, bytes),
                    Start::Unset => {}
                }
            }
            places.push(Place { allocation: &ring.memory, offset: slot + offset });
        }
        (job.work)(&Chunk { stream: &ring.streams[round % 2], range: range.clone() }, &places)
            .map_err(Stop::Closure)?;
        in_flight.push_back((ring, slot, range));
    }
    in_flight.into_iter().try_for_each(collect)
}
