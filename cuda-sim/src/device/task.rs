//! What a worker knows of the work that it runs, and of that work's device.

use crate::base::{Handle, Result, Seq, Status};
use crate::check::op::Op;
use crate::memory::poison;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// What a device's running kernels share with the host.
pub struct Device {
    pub ordinal: usize,
    fault: AtomicU32,
    /// The devices that may reach into this one's plain allocations.
    pub peers: Arc<AtomicU64>,
    /// Bytes that kernels may still take with `malloc`.
    pub malloc_room: AtomicU64,
}

impl Device {
    pub fn new(ordinal: usize, malloc_room: u64) -> Self {
        Self { ordinal, fault: 0.into(), peers: Arc::default(), malloc_room: malloc_room.into() }
    }

    /// The first fault of a kernel, if there was one.
    pub fn health(&self) -> Result {
        match self.fault.load(Relaxed) {
            0 => Ok(()),
            code => Err(Status(code)),
        }
    }

    /// Ends the use of this device, and says whether it was well until now.
    pub fn poison(&self, fault: Status) -> bool {
        self.fault.compare_exchange(0, fault.0, Relaxed, Relaxed).is_ok()
    }
}

/// One piece of a stream's work.
#[derive(Clone)]
pub struct Task {
    pub stream: Handle,
    pub seq: Seq,
    pub device: Arc<Device>,
    /// Present when checking.
    pub op: Option<Arc<Op>>,
    /// Called by the worker that finishes the work, so that the stream can go on.
    pub on_finish: fn(Handle, Seq),
}

impl Task {
    /// Ends this work and the use of its device. Says whether this is the device's first fault.
    pub fn poison_device(&self, fault: Status) -> bool {
        poison::IS_UNSET_EXPECTED.store(true, Relaxed);
        self.device.poison(fault)
    }
}
