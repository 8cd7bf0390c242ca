//! Pinned staging memory: a bounded set of rings for each device, made on demand and kept for reuse.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use crate::device::Context;
use crate::error::Attempt;
use crate::event::RawEvent;
use crate::memory::{Allocation, HugePages};
use crate::order::Timeline;
use crate::process;
use crate::stream::Stream;
use crate::sync::lock;

/// Several times a core's own cache. The bus is less than half as fast on lines that are still in there, so a lane is used
/// as a ring even where only two small chunks are in flight.
pub(crate) const LANE_BYTES: usize = 8 << 20;

/// That is 120 MiB a device.
const MAX_LANES: usize = 15;

/// What it takes to keep two chunks in flight.
pub(crate) struct Lane {
    /// Declared before `pages`, so that it is unregistered before they are freed.
    pub(crate) memory: Arc<Allocation>,
    pages: HugePages,
    pub(crate) streams: [Stream; 2],
    pub(super) events: [RawEvent; 2],
}

impl Lane {
    fn new(context: &'static Context) -> Attempt<Self> {
        let streams = [new_stream(context)?, new_stream(context)?];
        let events = [RawEvent::untimed(context.device)?, RawEvent::untimed(context.device)?];
        let pages = HugePages::new(LANE_BYTES)?;
        // SAFETY: the pages have this size, and outlive the allocation, which nothing else keeps.
        let memory = unsafe { Allocation::register(context, pages.as_ptr().cast(), LANE_BYTES, true) }?;
        Ok(Self { memory, pages, streams, events })
    }

    /// The host's address of a byte of the ring.
    pub(crate) fn host(&self, offset: usize) -> *mut u8 {
        self.pages.as_ptr().wrapping_add(offset)
    }

    /// Leaves nothing of one user for the next. A stream that has waited for another device would report its faults.
    fn tidy(&mut self) -> Attempt<()> {
        self.memory.tracker.drain()?;
        for stream in self.streams.iter_mut().filter(|stream| stream.timeline().sources().has_others()) {
            *stream = new_stream(stream.context())?;
        }
        Ok(())
    }
}

fn new_stream(context: &'static Context) -> Attempt<Stream> {
    Timeline::create(context, 0).map(Stream::on)
}

#[derive(Default)]
pub(crate) struct Lanes(Mutex<Stock>);

#[derive(Default)]
struct Stock {
    idle: Vec<Lane>,
    leased: usize,
}

impl Lanes {
    pub(crate) fn release_idle(&self) {
        let idle = std::mem::take(&mut lock(&self.0).idle);
        drop(idle);
    }
}

/// A lane that is in use. Its holder waits for any copies that bypass the lane's tracker before dropping it.
pub(crate) struct LeasedLane {
    lane: ManuallyDrop<Lane>,
    lanes: &'static Lanes,
}

impl LeasedLane {
    /// Never waits. With every lane in use, or no pinned memory to be had, the caller does without.
    pub(crate) fn take(context: &'static Context) -> Option<Self> {
        let lanes = &context.lanes;
        let mut stock = lock(&lanes.0);
        if stock.leased == MAX_LANES {
            return None;
        }
        stock.leased += 1;
        let idle = stock.idle.pop();
        drop(stock);
        let lane = idle.or_else(|| Lane::new(context).ok());
        if lane.is_none() {
            lock(&lanes.0).leased -= 1;
        }
        Some(Self { lane: ManuallyDrop::new(lane?), lanes })
    }
}

impl Deref for LeasedLane {
    type Target = Lane;

    fn deref(&self) -> &Lane {
        &self.lane
    }
}

impl Drop for LeasedLane {
    fn drop(&mut self) {
        if process::is_forked() {
            return;
        }
        // SAFETY: the field is not used again.
        let mut lane = unsafe { ManuallyDrop::take(&mut self.lane) };
        let kept = lane.tidy().is_ok().then_some(lane);
        let mut stock = lock(&self.lanes.0);
        stock.leased -= 1;
        stock.idle.extend(kept);
    }
}
