//! Pinned staging memory: a bounded set of rings for each device, made on demand and kept for reuse.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use super::huge_pages::HugePages;
use crate::base::{Attempt, fork, lock};
use crate::runtime::{Allocation, Context, RawEvent, Timeline};
use crate::stream::Stream;

/// Several times a core's own cache. The bus is less than half as fast on lines that are still in there, so chunks go
/// round the whole ring even where only two small ones are in flight.
pub(crate) const RING_BYTES: usize = 8 << 20;

/// That is 120 MiB a device.
const MAX_RINGS: usize = 15;

/// Pinned memory, with the streams and events to keep two chunks in flight.
pub(crate) struct StagingRing {
    /// Declared before `pages`, so that it is unregistered before they are freed.
    pub(crate) memory: Arc<Allocation>,
    pages: HugePages,
    pub(crate) streams: [Stream; 2],
    pub(super) events: [RawEvent; 2],
}

impl StagingRing {
    fn new(context: &'static Context) -> Attempt<Self> {
        let streams = [new_stream(context)?, new_stream(context)?];
        let events = [RawEvent::untimed(context.device)?, RawEvent::untimed(context.device)?];
        let pages = HugePages::new(RING_BYTES)?;
        // SAFETY: the pages have this size, and outlive the allocation, which nothing else keeps.
        let memory = unsafe { Allocation::register(context, pages.as_ptr().cast(), RING_BYTES, true) }?;
        Ok(Self { memory, pages, streams, events })
    }

    /// The host's address of a byte of the ring.
    pub(crate) fn host(&self, offset: usize) -> *mut u8 {
        self.pages.as_ptr().wrapping_add(offset)
    }

    /// Leaves nothing of one user for the next. A stream that has waited for another device would report its faults.
    fn reset(&mut self) -> Attempt<()> {
        wait!(self.memory.tracker.drain(), "waits::a_pipeline")?;
        for stream in self.streams.iter_mut().filter(|stream| stream.timeline().sources().has_others()) {
            *stream = new_stream(stream.context())?;
        }
        Ok(())
    }
}

fn new_stream(context: &'static Context) -> Attempt<Stream> {
    Timeline::create(context, 0).map(Stream::on)
}

/// A device's rings, kept in its context.
#[derive(Default)]
struct Stock {
    idle: Vec<StagingRing>,
    leased: usize,
}

/// A ring that is in use. Its holder waits for any copies that bypass the ring's tracker before dropping it.
pub(crate) struct LeasedRing {
    ring: ManuallyDrop<StagingRing>,
    stock: Arc<Mutex<Stock>>,
}

impl LeasedRing {
    /// Never waits. With every ring in use, or no pinned memory to be had, the caller does without.
    pub(crate) fn take(context: &'static Context) -> Option<Self> {
        let shared = context.value::<Mutex<Stock>>();
        let mut stock = lock(&shared);
        if stock.leased == MAX_RINGS {
            return None;
        }
        stock.leased += 1;
        let idle = stock.idle.pop();
        drop(stock);
        let ring = idle.or_else(|| StagingRing::new(context).ok());
        if ring.is_none() {
            lock(&shared).leased -= 1;
        }
        Some(Self { ring: ManuallyDrop::new(ring?), stock: shared })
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
        let kept = ring.reset().is_ok().then_some(ring);
        let mut stock = lock(&self.stock);
        stock.leased -= 1;
        stock.idle.extend(kept);
    }
}
