//! Events: points in a stream's work.

use std::ffi::c_uint;
use std::time::Duration;
use std::{fmt, ptr};

use cuda_sys::cudaEvent_t;

use crate::call::{finished, retry_once};
use crate::checker;
use crate::device::Device;
use crate::error::{Attempt, ErrorKind, Result, attempt, refuse};
use crate::order::{Sources, Timeline};
use crate::stream::Stream;

/// A point in a stream's work, made by [`Stream::record`]. Wait for it, `.await` it, or time the work between two.
///
/// Buffers order their own uses, so events are needed only for timing and for orders that no buffer implies.
#[doc(alias = "cudaEvent_t")]
pub struct Event {
    handle: RawEvent,
    sources: Sources,
}

impl Stream {
    /// Marks the end of the work queued so far.
    #[doc(alias = "cudaEventCreate", alias = "cudaEventRecord")]
    pub fn record(&self) -> Result<Event> {
        attempt(
            || format!("record an event on {}", self.device()),
            || {
                let timeline = self.live()?;
                let handle = RawEvent::new(self.device(), cuda_sys::cudaEventDefault)?;
                handle.record(timeline)?;
                Ok(Event { handle, sources: timeline.sources().clone() })
            },
        )
    }

    /// Makes work queued from now on wait for `event`, which may be of another device.
    #[doc(alias = "cudaStreamWaitEvent")]
    pub fn wait(&self, event: &Event) -> Result<()> {
        attempt(
            || format!("make a stream of {} wait for an event", self.device()),
            || {
                let timeline = self.live()?;
                // SAFETY: the event is live.
                self.submit([], |_| unsafe { timeline.wait_for_event(event.handle.raw, &event.sources) })
            },
        )
    }
}

impl Event {
    /// The device of the stream that recorded it.
    pub fn device(&self) -> Device {
        self.handle.device
    }

    /// Blocks until the work before the event has ended.
    #[doc(alias = "cudaEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        attempt(|| format!("wait for an event of {}", self.device()), || self.wait_on_host())
    }

    fn wait_on_host(&self) -> Attempt<()> {
        self.handle.synchronize()?;
        self.sources.check()?;
        checker::verdict(None)
    }

    /// Whether the work before the event has ended.
    #[doc(alias = "cudaEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        attempt(
            || format!("poll an event of {}", self.device()),
            || {
                let is_done = self.handle.is_done()?;
                if is_done {
                    self.sources.check()?;
                    checker::verdict(None)?;
                }
                Ok(is_done)
            },
        )
    }

    /// Waits for both events, and returns the time from `start` to this one by the device's clock. Both must be of one
    /// device.
    #[doc(alias = "cudaEventElapsedTime")]
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        attempt(
            || format!("time from an event of {} to one of {}", start.device(), self.device()),
            || {
                if start.device() != self.device() {
                    return refuse(ErrorKind::WrongDevice, "each device has its own clock. Time each device apart");
                }
                start.wait_on_host()?;
                self.wait_on_host()?;
                let mut ms = 0.0;
                // SAFETY: the events are live, and the pointer is valid for a write.
                unsafe { call!(cudaEventElapsedTime(&mut ms, start.handle.raw, self.handle.raw)) }?;
                Duration::try_from_secs_f64(f64::from(ms) / 1e3).or_else(|_| {
                    refuse(ErrorKind::InvalidInput, format!("the start came {} ms after the end. Swap the two", -ms))
                })
            },
        )
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device()).finish_non_exhaustive()
    }
}

/// An owned event that can be recorded again.
pub(crate) struct RawEvent {
    raw: cudaEvent_t,
    device: Device,
}

// SAFETY: an event may be used from any thread, and from several at once.
unsafe impl Send for RawEvent {}
// SAFETY: as above.
unsafe impl Sync for RawEvent {}

impl RawEvent {
    fn new(device: Device, flags: c_uint) -> Attempt<Self> {
        device.select()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        unsafe { call!(cudaEventCreateWithFlags(&mut raw, flags)) }?;
        Ok(Self { raw, device })
    }

    /// The cheaper kind, which only orders.
    pub(crate) fn untimed(device: Device) -> Attempt<Self> {
        Self::new(device, cuda_sys::cudaEventDisableTiming)
    }

    pub(crate) fn raw(&self) -> cudaEvent_t {
        self.raw
    }

    /// `timeline` is of the event's device, which is selected.
    pub(crate) fn record(&self, timeline: &Timeline) -> Attempt<()> {
        // SAFETY: the event and the stream are live.
        unsafe { call!(cudaEventRecord(self.raw, timeline.raw())) }
    }

    pub(crate) fn is_done(&self) -> Attempt<bool> {
        self.device.select()?;
        // SAFETY: the event is live.
        finished(unsafe { call!(cudaEventQuery(self.raw)) })
    }

    pub(crate) fn synchronize(&self) -> Attempt<()> {
        self.device.select()?;
        // SAFETY: the event is live.
        unsafe { call!(cudaEventSynchronize(self.raw)) }
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The runtime keeps it until pending waits are over.
        let _ = retry_once(|| self.device.select().and_then(|()| unsafe { call!(cudaEventDestroy(self.raw)) }));
    }
}
