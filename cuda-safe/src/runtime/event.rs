//! CUDA's events.

use std::ffi::c_uint;
use std::ptr;

use cuda_sys::cudaEvent_t;

use crate::base::{Attempt, finished, retry_once, wait};
use crate::runtime::{Device, Timeline};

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
    pub(crate) fn new(device: Device, flags: c_uint) -> Attempt<Self> {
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

    pub(crate) fn device(&self) -> Device {
        self.device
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
        unsafe {
            wait::for_event(wait::FOR_EVENT, self.raw);
            wait!(call!(cudaEventSynchronize(self.raw)), "waits::streams")
        }
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The runtime keeps it until pending waits are over.
        let _ = retry_once(|| self.device.select().and_then(|()| unsafe { call!(cudaEventDestroy(self.raw)) }));
    }
}
