//! Which devices some work depends on.
//!
//! A wait for another device also ends when that device faults. The waiting device then goes on with wrong input, and
//! CUDA calls that a success. So whatever tells the host that work has ended also asks after the sources of that work.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::{Attempt, finished};
use crate::runtime::Device;

/// A device, and each one whose work it has ever waited for, directly or not.
pub(crate) struct Sources {
    own: Device,
    bits: AtomicU64,
}

impl Sources {
    pub(crate) fn new(own: Device) -> Self {
        Self { own, bits: AtomicU64::new(bit(own)) }
    }

    pub(crate) fn add(&self, other: &Self) {
        self.bits.fetch_or(other.bits.load(Ordering::Acquire), Ordering::AcqRel);
    }

    fn others(&self) -> u64 {
        self.bits.load(Ordering::Acquire) & !bit(self.own)
    }

    pub(crate) fn has_others(&self) -> bool {
        self.others() != 0
    }

    /// Returns the fault of any of the other devices. If that takes a call, it selects the own device.
    pub(crate) fn check(&self) -> Attempt<()> {
        let others = self.others();
        if others == 0 {
            return Ok(());
        }
        let ask = |source: Device| {
            // Any query reports its device's fault. One of the default stream would ruin a capture on a blocking stream.
            let Some(context) = source.started_context() else { return Ok(()) };
            let stream = source.select().and_then(|()| context.free_stream());
            // SAFETY: the stream is live.
            let query = stream.and_then(|stream| unsafe { call!(cudaStreamQuery(stream.raw())) });
            finished(query).map(drop).map_err(|cause| cause.after(&format!("it depends on {source}, which failed")))
        };
        let answer = Device::all()?.into_iter().filter(|&device| others & bit(device) != 0).try_for_each(ask);
        answer.and(self.own.select())
    }
}

impl Clone for Sources {
    fn clone(&self) -> Self {
        Self { own: self.own, bits: AtomicU64::new(self.bits.load(Ordering::Acquire)) }
    }
}

/// The devices past the 63rd share one bit.
fn bit(device: Device) -> u64 {
    1 << device.ordinal().min(63)
}
