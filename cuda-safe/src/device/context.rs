//! What this crate keeps for a device that it has used, until the process ends or the device is reset.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::Device;
use super::pool::{Pool, memory_info};
use crate::error::Attempt;
use crate::kernel::Limits;
use crate::order::{Sources, Timeline};
use crate::sync::lock;
use crate::transfer::{Lanes, UploadRates};

pub(crate) struct Context {
    /// Unique in the process, so that what is cached about a context does not outlive a reset.
    pub(crate) id: u64,
    pub(crate) device: Device,
    pub(crate) limits: Limits,
    pub(crate) total_memory: usize,
    pub(crate) pool: Pool,
    pub(crate) lanes: Lanes,
    pub(crate) upload_rates: UploadRates,
    /// Those of all its streams, live or not.
    pub(crate) sources: Sources,
    /// The devices whose memory this one's kernels may use.
    pub(super) peers: Mutex<Vec<Device>>,
    timelines: Mutex<Vec<Weak<Timeline>>>,
    /// Graph captures under way. Held during `cudaDeviceSynchronize`, which would fail and ruin them.
    captures: Mutex<usize>,
}

impl Context {
    /// `device` is selected.
    pub(super) fn start(device: Device) -> Attempt<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let total_memory = memory_info()?.total;
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device,
            limits: Limits::of(device)?,
            total_memory,
            pool: Pool::new(device, total_memory)?,
            lanes: Lanes::default(),
            upload_rates: UploadRates::default(),
            sources: Sources::new(device),
            peers: Mutex::default(),
            timelines: Mutex::default(),
            captures: Mutex::default(),
        })
    }

    /// Frees what the context holds, ahead of a reset.
    pub(super) fn release(&'static self) {
        let _ = self.synchronize();
        self.lanes.release_idle();
        self.pool.destroy();
    }

    /// Lists a stream among those that [`Self::synchronize`] waits for during a capture.
    pub(crate) fn enlist(&self, timeline: &Arc<Timeline>) {
        let mut timelines = lock(&self.timelines);
        if timelines.len() == timelines.capacity() {
            timelines.retain(|timeline| timeline.strong_count() > 0);
        }
        timelines.push(Arc::downgrade(timeline));
    }

    pub(crate) fn synchronize(&'static self) -> Attempt<()> {
        self.device.select()?;
        let captures = lock(&self.captures);
        if *captures == 0 {
            // SAFETY: the call has no preconditions.
            unsafe { call!(cudaDeviceSynchronize()) }?;
            drop(captures);
        } else {
            drop(captures);
            // With no other stream live, this one is there to report a fault.
            let reaper = self.reaper().map(drop);
            self.live_timelines().iter().map(|timeline| timeline.drain()).fold(reaper, Attempt::and)?;
        }
        self.sources.check()
    }

    /// Whether any live stream has work left.
    pub(crate) fn is_busy(&self) -> bool {
        self.live_timelines().iter().any(|timeline| matches!(timeline.is_idle(), Ok(false)))
    }

    fn live_timelines(&self) -> Vec<Arc<Timeline>> {
        lock(&self.timelines).iter().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn capture_begins(&self) {
        *lock(&self.captures) += 1;
    }

    pub(crate) fn capture_ended(&self) {
        *lock(&self.captures) -= 1;
    }
}
