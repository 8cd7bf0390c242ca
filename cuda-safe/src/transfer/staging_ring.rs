//! Pinned staging memory: a bounded set of rings for each device, made on demand and kept for reuse.

use std::cell::Cell;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::huge_pages::HugePages;
use crate::base::{Attempt, fork, lock};
use crate::runtime::{Allocation, Context, Timeline};
use crate::stream::Stream;

/// Several times a core's own cache. The bus is less than half as fast on lines that are still in there, so chunks go
/// round the whole ring even where only two small ones are in flight.
pub(crate) const RING_BYTES: usize = 8 << 20;

/// That is 120 MiB a device.
const MAX_RINGS: usize = 15;

/// Pinned memory, with the streams to keep two chunks in flight.
pub(crate) struct StagingRing {
    /// Declared before `pages`, so that it is unregistered before they are freed.
    pub(crate) memory: Arc<Allocation>,
    pages: HugePages,
    pub(crate) streams: [Stream; 2],
}

impl StagingRing {
    fn new(context: &'static Context, pages: HugePages) -> Attempt<Self> {
        let streams = [new_stream(context)?, new_stream(context)?];
        // SAFETY: the pages have this size, and outlive the allocation, which nothing else keeps.
        let memory = unsafe { Allocation::register(context, pages.as_ptr().cast(), RING_BYTES, true) }?;
        Ok(Self { memory, pages, streams })
    }

    /// The host's address of a byte of the ring.
    pub(crate) fn host(&self, offset: usize) -> *mut u8 {
        self.pages.as_ptr().wrapping_add(offset)
    }

    /// Leaves nothing of one user for the next. A stream that has waited for another device would report its faults.
    fn reset(&mut self) -> Attempt<()> {
        wait!(self.memory.tracker.drain(), "waits::a_pipeline")?;
        // Only a pipeline that has failed already can leave a guarded kernel's fault here.
        self.memory.tracker.report_faults()?;
        for stream in self.streams.iter_mut().filter(|stream| stream.timeline().sources().has_others()) {
            *stream = new_stream(stream.context())?;
        }
        Ok(())
    }
}

fn new_stream(context: &'static Context) -> Attempt<Stream> {
    Timeline::create(context, 0).map(Stream::on)
}

/// A device's rings, kept in its context. Each has a lock of its own, so that threads that keep to theirs share none.
#[derive(Default)]
struct Stock {
    places: [Mutex<Place>; MAX_RINGS],
    /// The driver pins for one thread at a time. Here, unlike in there, a thread can leave the queue.
    pinning: Mutex<()>,
}

impl Stock {
    fn make_ring(&self, context: &'static Context, is_too_late: impl FnOnce() -> bool) -> Option<StagingRing> {
        let pages = HugePages::new(RING_BYTES).ok()?;
        // The first in the queue always goes on, so that even short copies come to have their rings.
        let _pinning = self.pinning.try_lock().ok().or_else(|| Some(lock(&self.pinning)).filter(|_| !is_too_late()))?;
        StagingRing::new(context, pages).ok()
    }
}

#[derive(Default)]
enum Place {
    #[default]
    Empty,
    Idle(StagingRing),
    Leased,
}

thread_local!(static LAST_PLACE: Cell<usize> = const { Cell::new(0) });

/// A ring that is in use. Its holder waits for any copies that bypass the ring's tracker before dropping it.
pub(crate) struct LeasedRing {
    ring: ManuallyDrop<StagingRing>,
    stock: Arc<Stock>,
    place: usize,
}

impl LeasedRing {
    /// Never waits for a ring to come back. With every ring in use, or no pinned memory to be had, the caller does without.
    pub(crate) fn take(context: &'static Context) -> Option<Self> {
        Self::take_unless(context, || false)
    }

    /// For one of several threads that share a job, which the others may finish while this one's ring is being made.
    pub(crate) fn take_unless(context: &'static Context, is_too_late: impl FnOnce() -> bool) -> Option<Self> {
        let stock = context.value::<Stock>();
        let lease = |is_wanted: fn(&Place) -> bool| {
            (LAST_PLACE.get()..MAX_RINGS).chain(0..LAST_PLACE.get()).find_map(|at| {
                let mut place = lock(&stock.places[at]);
                is_wanted(&place).then(|| (at, mem::replace(&mut *place, Place::Leased)))
            })
        };
        let (place, found) =
            lease(|it| matches!(it, Place::Idle(_))).or_else(|| lease(|it| !matches!(it, Place::Leased)))?;
        LAST_PLACE.set(place);
        let ring = match found {
            Place::Idle(ring) => Some(ring),
            _ => stock.make_ring(context, is_too_late),
        };
        if ring.is_none() {
            *lock(&stock.places[place]) = Place::Empty;
        }
        Some(Self { ring: ManuallyDrop::new(ring?), stock, place })
    }
}

impl Deref for LeasedRing {
    type Target = StagingRing;

    fn deref(&self) -> &StagingRing {
        &self.ring
    }
}

impl Drop for LeasedRing {
    fn drop(&mut self) {
        if fork::is_forked() {
            return;
        }
        // SAFETY: the field is not used again.
        let mut ring = unsafe { ManuallyDrop::take(&mut self.ring) };
        cuda_sys::checker::forget_faults(ring.host(0).addr()..ring.host(RING_BYTES).addr());
        let kept = ring.reset().map_or(Place::Empty, |()| Place::Idle(ring));
        *lock(&self.stock.places[self.place]) = kept;
    }
}
