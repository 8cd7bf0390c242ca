//! Times work on a device, between two events.
//!
//! The events of finished work are read when its stream is next used, or by [`settle`], so timing makes nothing wait.
//! Locks are taken in this order: `DEVICES`, a device's streams, one stream, a clock's anchor, the sessions.

mod clock;
mod gate;
mod stopwatch;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, Once};
use std::time::Instant;

use cuda_sys::cudaStream_t;

use super::data::Track;
use super::ledger::{Ledger, Subject};
use super::{at_exit, sessions};
use clock::Clock;
use stopwatch::Stopwatch;

use crate::base::{Attempt, lock, selected_device};

/// Nothing says when a stream is destroyed, so each time that this many more have been seen, the idle ones are forgotten.
const SWEEP_EVERY: u32 = 256;

static DEVICES: Mutex<BTreeMap<i32, Arc<Timer>>> = Mutex::new(BTreeMap::new());

/// Starting a clock takes a millisecond, which a copy that the host times should not pay.
type LazyClock = LazyLock<Clock, Box<dyn FnOnce() -> Clock + Send>>;

/// What times one device, until it is reset.
struct Timer {
    ordinal: i32,
    clock: LazyClock,
    streams: Mutex<Streams>,
}

#[derive(Default)]
struct Streams {
    by_handle: BTreeMap<usize, Arc<Stopwatch>>,
    seen: u32,
}

/// Runs `enqueue`, and times what it queues on `stream`, whose device is selected. A failure to time is no failure.
pub(super) fn time(stream: cudaStream_t, subject: Subject, enqueue: impl FnOnce() -> Attempt<()>) -> Attempt<()> {
    match Timer::of_selected_device() {
        Some(timer) => timer.stopwatch(stream).time(&timer.clock, stream, subject, enqueue),
        None => enqueue().inspect(|()| sessions::tell(Instant::now(), Ledger::count_untimed)),
    }
}

/// Enters work for `stream` that the host has timed. The device is selected.
pub(super) fn enter(stream: cudaStream_t, subject: Subject, time: Range<Instant>) {
    match Timer::of_selected_device() {
        Some(timer) => timer.stopwatch(stream).enter(&timer.clock, subject, time),
        None => sessions::tell(time.start, Ledger::count_untimed),
    }
}

/// Waits for the work queued so far, but not past `deadline`, and enters it.
pub(super) fn settle(deadline: Option<Instant>) {
    let now = Instant::now();
    let timers: Vec<_> = lock(&DEVICES).values().cloned().collect();
    for timer in timers {
        timer.select();
        timer.settle(now, deadline);
    }
}

/// Gives back, at the exit, what was taken from each device that has no timed work left.
pub(super) fn abandon() {
    let timers = std::mem::take(&mut *lock(&DEVICES));
    for timer in timers.into_values() {
        timer.select();
        let is_idle = |timer: &Timer| lock(&timer.streams).by_handle.values().all(|watch| watch.is_idle(&timer.clock));
        match Arc::try_unwrap(timer) {
            Ok(timer) if is_idle(&timer) => drop(timer),
            busy => std::mem::forget(busy),
        }
    }
}

pub(super) fn forget_selected_device() {
    let Some(timer) = selected_device().and_then(|ordinal| lock(&DEVICES).remove(&ordinal)) else { return };
    timer.settle(Instant::now(), None);
}

impl Timer {
    fn of_selected_device() -> Option<Arc<Self>> {
        static CUDA_HAS_STARTED: Once = Once::new();
        let ordinal = selected_device()?;
        let mut devices = lock(&DEVICES);
        let timer = devices.entry(ordinal).or_insert_with(|| {
            CUDA_HAS_STARTED.call_once(at_exit::register);
            let clock = LazyClock::new(Box::new(move || Clock::start(ordinal)));
            Arc::new(Self { ordinal, clock, streams: Mutex::default() })
        });
        Some(timer.clone())
    }

    /// On a thread with no selected device, any other call would start a context on device 0.
    fn select(&self) {
        // SAFETY: the call has no preconditions.
        let _ = unsafe { call!(unrecorded cudaSetDevice(self.ordinal)) };
    }

    fn stopwatch(&self, stream: cudaStream_t) -> Arc<Stopwatch> {
        let mut streams = lock(&self.streams);
        if let Some(stopwatch) = streams.by_handle.get(&stream.addr()) {
            return stopwatch.clone();
        }
        streams.seen = streams.seen.wrapping_add(1);
        if streams.seen.is_multiple_of(SWEEP_EVERY) {
            streams.by_handle.retain(|_, watch| Arc::strong_count(watch) > 1 || !watch.is_idle(&self.clock));
        }
        let track = Track::Stream { device: self.ordinal as usize, stream: streams.seen };
        streams.by_handle.entry(stream.addr()).or_insert(Arc::new(Stopwatch::new(track))).clone()
    }

    fn settle(&self, queued_by: Instant, deadline: Option<Instant>) {
        let stopwatches: Vec<_> = lock(&self.streams).by_handle.values().cloned().collect();
        stopwatches.iter().for_each(|stopwatch| match deadline {
            Some(deadline) => stopwatch.settle_until(&self.clock, queued_by, deadline),
            None => stopwatch.settle(&self.clock, queued_by),
        });
    }
}
