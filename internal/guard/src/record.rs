//! The memory through which a kernel tells the host of a fault.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

/// The record's state once the winning thread has written every field. It is 0 when empty, and 1 in between.
pub(crate) const COMPLETE: u32 = 2;

/// The first fault of the launches that share it. It lives in mapped pinned memory, and all zeros mean no fault.
///
/// Only one device may use a record, since atomics on the host's memory are not atomic between devices. A launch that
/// does not fault never writes it. A fault is sure to be there once all the launches that share it have ended.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Record {
    pub(crate) state: AtomicU32,
    pub(crate) site: AtomicU32,
    pub(crate) tag: AtomicU64,
    pub(crate) offset: AtomicU64,
    pub(crate) length: AtomicU64,
}

/// A copy of a complete [`Record`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    /// The tag of the launch.
    pub tag: u64,
    pub(crate) site: u32,
    /// From the start of the site's target, or else the address itself.
    pub(crate) offset: u64,
    pub(crate) length: u64,
}

impl Record {
    /// The fault, if a thread has finished writing one. This may be called while kernels run.
    pub fn read(&self) -> Option<Report> {
        (self.state.load(Acquire) == COMPLETE).then(|| Report {
            tag: self.tag.load(Relaxed),
            site: self.site.load(Relaxed),
            offset: self.offset.load(Relaxed),
            length: self.length.load(Relaxed),
        })
    }

    /// Makes room for the next fault.
    ///
    /// Call it only while no launch that has this record is running. A thread that waits for one that has strayed gives
    /// up when it sees the record in use, so it would otherwise wait for ever, or give up with nothing reported.
    pub fn clear(&self) {
        self.state.store(0, Release);
    }
}
