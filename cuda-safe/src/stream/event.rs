//! Events: points in a stream's work.

use std::fmt;
use std::time::Duration;

use crate::base::{Attempt, ErrorKind, Result, attempt, checker, refuse};
use crate::runtime::{Dependencies, Device, RawEvent, Sources};
use crate::stream::Stream;

/// A point in a stream's work, made by [`Stream::record`]. Wait for it, `.await` it, or time the work between two.
///
/// Buffers order their own uses, so events are needed only for timing and for orders that no buffer implies.
#[doc(alias = "cudaEvent_t")]
pub struct Event {
    handle: RawEvent,
    sources: Sources,
    pub(super) guarded: Dependencies,
}

impl Stream {
    /// Marks the end of the work queued so far. It fails on the stream of a capture.
    #[doc(alias = "cudaEventCreate", alias = "cudaEventRecord")]
    pub fn record(&self) -> Result<Event> {
        attempt(doing!("record an event on {}", self.device()), || {
            let timeline = self.live()?;
            let handle = RawEvent::new(self.device(), cuda_sys::cudaEventDefault)?;
            handle.record(timeline)?;
            Ok(Event {
                handle,
                sources: timeline.sources().clone(),
                guarded: timeline.dependencies(timeline.last_ticket()),
            })
        })
    }

    /// Makes work queued from now on wait for `event`, which may be of another device. It fails on the stream of a
    /// capture.
    #[doc(alias = "cudaStreamWaitEvent")]
    pub fn wait(&self, event: &Event) -> Result<()> {
        attempt(doing!("make a stream of {} wait for an event", self.device()), || {
            let timeline = self.live()?;
            self.submit([], |_| {
                // SAFETY: the event is live.
                unsafe { wait!(timeline.wait_for_event(event.handle.raw(), &event.sources), "end_in_faults") }?;
                mutant!(timeline.inherit(&event.guarded), (), "guard_faults::");
                Ok(())
            })
        })
    }
}

impl Event {
    /// The device of the stream that recorded it.
    pub fn device(&self) -> Device {
        self.handle.device()
    }

    /// Blocks until the work before the event has ended. It fails if that work faulted.
    #[doc(alias = "cudaEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        attempt(doing!("wait for an event of {}", self.device()), || wait!(self.wait_on_host(), "waits::streams"))
    }

    fn wait_on_host(&self) -> Attempt<()> {
        wait!(self.handle.synchronize(), "waits::streams")?;
        self.verdict()
    }

    /// Comes once the event has happened.
    fn verdict(&self) -> Attempt<()> {
        self.sources.check()?;
        self.guarded.report()?;
        checker::verdict(None)
    }

    /// Whether the work before the event has ended. It fails if that work faulted.
    #[doc(alias = "cudaEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        attempt(doing!("poll an event of {}", self.device()), || {
            let is_done = self.handle.is_done()?;
            if is_done {
                self.verdict()?;
            }
            Ok(is_done)
        })
    }

    /// Waits for both events, and returns the time from `start` to this one by the device's clock. Both must be of one
    /// device. It fails if they are not, if `start` came later, or if their work faulted.
    #[doc(alias = "cudaEventElapsedTime")]
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        attempt(doing!("time from an event of {} to one of {}", start.device(), self.device()), || {
            if start.device() != self.device() {
                return refuse(ErrorKind::WrongDevice, "each device has its own clock. Time each device apart");
            }
            wait!(start.wait_on_host(), "waits::timing")?;
            wait!(self.wait_on_host(), "waits::timing")?;
            let mut ms = 0.0;
            // SAFETY: the events are live, and the pointer is valid for a write.
            unsafe { call!(cudaEventElapsedTime(&mut ms, start.handle.raw(), self.handle.raw())) }?;
            Duration::try_from_secs_f64(f64::from(ms) / 1e3).or_else(|_| {
                refuse(ErrorKind::InvalidInput, format!("the start came {} ms after the end. Swap the two", -ms))
            })
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device()).finish_non_exhaustive()
    }
}
