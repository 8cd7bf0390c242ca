//! Copies from a host slice to a buffer.
//!
//! A small upload is the driver's. In a large one, threads fill one [segment](super::segments) together, a piece each, and
//! whoever completes a segment sends it. So the bus gets large copies and starts early, and four slots do for any number
//! of threads. They are few enough to stay in the shared cache.

use std::iter;
use std::time::Instant;

use bytemuck::Pod;

use super::route::{Share, StageFrom, TINY, copy_slice};
use super::segments::{MAX_SEGMENT, Segments};
use super::stores::{StoreRates, Stores};
use super::{LeasedRing, RING_BYTES, RawCopy, copy_threads, describe, same_length, try_on_pool};
use crate::base::{Attempt, Result, attempt};
use crate::runtime::Context;
use crate::stream::Stream;
use crate::view::ViewMut;

/// One thread beats the driver only on uploads too large for the cache.
const STAGE_FROM: StageFrom = StageFrom { with_helpers: 4 << 20, alone: 64 << 20 };
const RINGS: usize = 2;

impl Stream {
    /// Copies a host slice into `to`, and blocks until that and this stream's earlier work have ended. It fails if the
    /// lengths differ, `to` takes in a pitched buffer's padding, or that work faulted.
    ///
    /// A large slice is staged through pinned memory by [several threads](crate::copy_threads), at nearly the speed of
    /// the bus. To go on while data moves, [`copy`](Self::copy) from a [`PinnedBuffer`](crate::PinnedBuffer).
    #[doc(alias = "cudaMemcpy", alias = "cudaMemcpyHostToDevice")]
    pub fn upload<'a, T: Pod>(&self, from: &[T], to: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let mut to = to.into();
        attempt(describe::<T>("upload", from.len(), self), || {
            same_length(from.len(), to.view().unpadded()?.len())?;
            let copy = RawCopy::new(to.as_mut_ptr(), from.as_ptr(), from.len());
            // SAFETY: both sides are borrowed until the wait, and the stream's earlier work has ended.
            let stage = |share: &Share| unsafe { stage(copy, self.context(), share) };
            // SAFETY: both sides are borrowed until the wait.
            let by_driver = || unsafe { copy.enqueue_from_slice(self) };
            let is_tiny = copy_threads().map(|_| copy.bytes <= TINY)?;
            self.submit_and_wait(to.access(), |_| match is_tiny {
                true => by_driver(),
                false => copy_slice(self, (copy, copy.from), STAGE_FROM, stage, by_driver),
            })
        })
    }
}

/// # Safety
///
/// The promise of [`RawCopy`], and no queued work uses its destination.
unsafe fn stage(copy: RawCopy, context: &'static Context, share: &Share) -> Attempt<bool> {
    let threads = share.now();
    let rings = if share.has_company() { 1 } else { RINGS.min(threads) };
    let rings: Vec<_> = iter::from_fn(|| LeasedRing::take(context)).take(rings).collect();
    if rings.is_empty() {
        return Ok(false);
    }
    let rates = (threads > 1 && !share.has_company() && copy.bytes >= StoreRates::TIMED_FROM)
        .then(|| context.value::<StoreRates>());
    let stores = rates.as_ref().map_or(Stores::PastCache, |rates| rates.choose());
    let slots: Vec<_> = rings.iter().flat_map(Slot::halves_of).collect();
    let (segments, start) = (Segments::new(copy.bytes, slots.len()), Instant::now());

    let fill_and_send = || {
        let wait_until_empty =
            |slot: usize| wait!(slots[slot].stream.timeline().finish(), "copies::slices_arrive_intact_with_one");
        let mut sent = None;
        while let Some(piece) = segments.next_piece(sent.take(), wait_until_empty)? {
            let (slot, part) = (&slots[piece.slot], copy.part(piece.bytes.clone()));
            // SAFETY: the bus has emptied the slot, the segment fits in it, and this piece is this thread's alone.
            unsafe { stores.copy(slot.host.add(piece.bytes.start - piece.segment.start), part.from, part.bytes) };
            if segments.is_completed_by(&piece) {
                let segment = RawCopy { from: slot.host, ..copy.part(piece.segment) };
                // SAFETY: the slot is not filled again, nor its ring given back, before a wait for its stream.
                slot.stream.submit([], |raw| unsafe { segment.enqueue_unobserved(raw) })?;
                sent = Some(piece.slot);
            }
        }
        Attempt::Ok(())
    };
    let streams: Vec<_> = slots.iter().map(|slot| slot.stream).collect();
    let send = || try_on_pool(threads, |_| fill_and_send().inspect_err(|_| segments.stop()));
    Stream::draining(mutant!(&streams, &[], "copies::slices_arrive_intact_with_one"), send)??;

    if let Some(rates) = rates {
        rates.note(stores, copy.bytes as f64 / start.elapsed().as_secs_f64());
    }
    Ok(true)
}

/// Room for a segment, and the stream that sends it.
struct Slot<'a> {
    host: *mut u8,
    stream: &'a Stream,
}

// SAFETY: threads write disjoint pieces of the memory, which `Segments` gives out.
unsafe impl Sync for Slot<'_> {}

impl<'a> Slot<'a> {
    fn halves_of(ring: &'a LeasedRing) -> [Self; 2] {
        const { assert!(2 * MAX_SEGMENT <= RING_BYTES) };
        [0, 1].map(|half| Self { host: ring.host(half * MAX_SEGMENT), stream: &ring.streams[half] })
    }
}
