//! A large upload. Its threads fill one segment together, a piece each, and whoever completes a segment sends it.
//!
//! So the bus gets large copies and starts early, and four slots do for any number of threads. They are few enough to stay
//! in the shared cache.

use std::iter;
use std::time::Instant;

use super::dealer::{Dealer, MAX_SEGMENT};
use super::staged::Transfer;
use super::stores::Stores;
use super::{LANE_BYTES, LeasedLane, try_on_crew};
use crate::device::Context;
use crate::error::Attempt;
use crate::stream::Stream;

const LANES: usize = 2;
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
    let slots: Vec<_> = lanes.iter().flat_map(Slot::halves_of).collect();
    let streams: Vec<_> = slots.iter().map(|slot| slot.stream).collect();
    let (dealer, start) = (Dealer::new(transfer.bytes, slots.len()), Instant::now());
    let work = || context.device.select().and_then(|()| fill_and_send(transfer, &slots, &dealer, stores));
    Stream::draining(&streams, || try_on_crew(seats, |_| work().inspect_err(|_| dealer.stop())))??;
    if let Some(rates) = rates {
        rates.note(stores, transfer.bytes as f64 / start.elapsed().as_secs_f64());
    }
    Ok(true)
}

/// Room for a segment, and the stream that sends it.
struct Slot<'a> {
    host: *mut u8,
    stream: &'a Stream,
}

// SAFETY: threads write disjoint pieces of the memory, which the dealer gives out.
unsafe impl Sync for Slot<'_> {}

impl<'a> Slot<'a> {
    fn halves_of(lane: &'a LeasedLane) -> [Self; 2] {
        const { assert!(2 * MAX_SEGMENT <= LANE_BYTES) };
        [0, 1].map(|half| Self { host: lane.host(half * MAX_SEGMENT), stream: &lane.streams[half] })
    }
}

fn fill_and_send(transfer: &Transfer, slots: &[Slot<'_>], dealer: &Dealer, stores: Stores) -> Attempt<()> {
    let mut sent = None;
    while let Some(piece) = dealer.deal(sent.take(), |slot| slots[slot].stream.timeline().finish())? {
        let (Slot { host, stream }, start) = (&slots[piece.slot], piece.bytes.start);
        // SAFETY: the bus has emptied the slot, the segment fits in it, and this piece is this thread's alone.
        unsafe { stores.copy(host.add(start - piece.segment.start), transfer.host.add(start), piece.bytes.len()) };
        if dealer.completes_segment(&piece) {
            // SAFETY: the slot is not filled again, nor its lane given back, before a wait for its stream.
            unsafe { transfer.enqueue_chunk(stream, *host, piece.segment) }?;
            stream.timeline().issue();
            sent = Some(piece.slot);
        }
    }
    Ok(())
}
