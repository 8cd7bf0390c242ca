//! A large upload. Its threads fill one segment together, a piece each, and whoever completes a segment sends it.
//!
//! So the bus gets large copies and starts early, and a few slots do for any number of threads. They are few enough to
//! stay in a large shared cache. A thread that loses its core holds up one slot, and the others go on with the rest.

use std::collections::VecDeque;
use std::iter;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use spin::Yield;
use spin::mutex::SpinMutex;

use super::staged::{Transfer, share};
use super::stores::Stores;
use super::{LANE_BYTES, LeasedLane};
use crate::device::Context;
use crate::error::Attempt;
use crate::stream::Stream;

const LANES: usize = 3;
/// Each copy leaves the bus idle for a few microseconds, so segments are large. They are small at the two ends, where the
/// bus and the threads do not overlap.
const MAX_SEGMENT: usize = LANE_BYTES / 2;
const MIN_SEGMENT: usize = 1 << 20;
const PIECE: usize = 256 << 10;
/// From this size, the time of an upload says more about its stores than about starting and ending.
const TIMED_FROM: usize = 64 << 20;

/// See [`Transfer::stage`].
pub(super) fn stage(transfer: &Transfer, context: &'static Context, seats: usize) -> Attempt<bool> {
    let lanes: Vec<_> = iter::from_fn(|| LeasedLane::take(context)).take(LANES.min(seats)).collect();
    if lanes.is_empty() {
        return Ok(false);
    }
    let rates = (seats > 1 && transfer.bytes >= TIMED_FROM).then_some(&context.upload_rates);
    let stores = rates.map_or(Stores::PastCache, |rates| rates.choose());
    let (upload, start) = (Upload::new(transfer, &lanes, stores), Instant::now());
    let streams: Vec<_> = upload.slots.iter().map(|slot| slot.stream).collect();
    let work = || context.device.select().and_then(|()| upload.fill_and_send());
    Stream::draining(&streams, || share(seats, work, || upload.stop()))??;
    if let Some(rates) = rates {
        rates.note(stores, transfer.bytes as f64 / start.elapsed().as_secs_f64());
    }
    Ok(true)
}

struct Upload<'a> {
    transfer: &'a Transfer,
    stores: Stores,
    slots: Vec<Slot<'a>>,
    /// Held while a thread waits for the bus to empty a slot. The others spin, as that one does inside the driver: waking
    /// them would take as long as a segment does.
    dealer: SpinMutex<Dealer, Yield>,
}

/// Half a lane, and the stream that sends it.
struct Slot<'a> {
    host: *mut u8,
    stream: &'a Stream,
    /// The bytes of its segment that are still to be staged.
    missing: AtomicUsize,
}

// SAFETY: threads write disjoint pieces of the memory, which the dealer gives out.
unsafe impl Sync for Slot<'_> {}

struct Dealer {
    /// The last piece that was dealt.
    last: Piece,
    /// The slots that no thread is filling, in the order in which they were sent.
    spare: VecDeque<usize>,
}

/// The ranges are bytes of the whole transfer.
#[derive(Clone, Default)]
struct Piece {
    bytes: Range<usize>,
    segment: Range<usize>,
    slot: usize,
}

impl<'a> Upload<'a> {
    fn new(transfer: &'a Transfer, lanes: &'a [LeasedLane], stores: Stores) -> Self {
        let halves = |lane: &'a LeasedLane| {
            [0, 1].map(|half| Slot {
                host: lane.host(half * MAX_SEGMENT),
                stream: &lane.streams[half],
                missing: 0.into(),
            })
        };
        let slots: Vec<_> = lanes.iter().flat_map(halves).collect();
        let dealer = Dealer { last: Piece::default(), spare: (0..slots.len()).collect() };
        Self { transfer, stores, slots, dealer: SpinMutex::new(dealer) }
    }

    fn fill_and_send(&self) -> Attempt<()> {
        let mut sent = None;
        while let Some(Piece { bytes, segment, slot: index }) = self.deal(sent.take())? {
            let slot = &self.slots[index];
            let to = slot.host.wrapping_add(bytes.start - segment.start);
            // SAFETY: the bus has emptied the slot, the segment fits in it, and this piece is this thread's alone.
            unsafe { self.stores.copy(to, self.transfer.host.add(bytes.start), bytes.len()) };
            if slot.missing.fetch_sub(bytes.len(), Ordering::AcqRel) == bytes.len() {
                // SAFETY: the slot is not filled again, nor its lane given back, before a wait for its stream.
                unsafe { self.transfer.enqueue(slot.stream, slot.host, segment) }?;
                slot.stream.timeline().issue();
                sent = Some(index);
            }
        }
        Ok(())
    }

    /// Takes back the slot that this thread has just sent, and gives it a piece. It gives none at the end, or if other
    /// threads hold all the slots: each of those comes back here, so they do the rest.
    fn deal(&self, sent: Option<usize>) -> Attempt<Option<Piece>> {
        let Dealer { last, spare } = &mut *self.dealer.lock();
        spare.extend(sent);
        let start = last.bytes.end;
        if start == last.segment.end {
            let Some(index) = (start < self.transfer.bytes).then(|| spare.pop_front()).flatten() else {
                return Ok(None);
            };
            let (slot, segment) = (&self.slots[index], segment_at(start, self.transfer.bytes));
            slot.stream.timeline().finish()?;
            slot.missing.store(segment.len(), Ordering::Relaxed);
            (last.segment, last.slot) = (segment, index);
        }
        last.bytes = start..last.segment.end.min(start + PIECE);
        Ok(Some(last.clone()))
    }

    /// Deals no more.
    fn stop(&self) {
        let end = self.transfer.bytes;
        self.dealer.lock().last = Piece { bytes: end..end, segment: end..end, slot: 0 };
    }
}

fn segment_at(start: usize, bytes: usize) -> Range<usize> {
    let from_an_end = start.min((bytes - start) / 2);
    start..bytes.min(start + (from_an_end / PIECE * PIECE).clamp(MIN_SEGMENT, MAX_SEGMENT))
}
