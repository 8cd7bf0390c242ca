//! Host addresses that a faulted device would not unregister.
//!
//! Their owner frees them all the same, and the next allocation can get the same addresses on other pages. A healthy device
//! might still find the registration, and copy the old pages with no error.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call::insist;
use crate::device::Device;
use crate::error::{Attempt, ErrorKind, refuse};
use crate::sync::lock;

static STALE: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());
static ANY: AtomicBool = AtomicBool::new(false);

/// Ends a registration, or else lists its addresses.
///
/// # Safety
///
/// The range was registered with `device`, and nothing is using it.
pub(super) unsafe fn unregister(device: Device, host: *mut c_void, bytes: usize) {
    let mut ended = false;
    // SAFETY: the caller's promise.
    let attempt = || device.select().and_then(|()| unsafe { call!(cudaHostUnregister(host)) });
    let _ = insist(|| attempt().inspect(|()| ended = true));
    if !ended {
        lock(&STALE).push(host.addr()..host.addr() + bytes);
        ANY.store(true, Ordering::Release);
    }
}

pub(super) fn is_stale<T>(start: *const T, bytes: usize) -> bool {
    let overlaps = |stale: &Range<usize>| stale.start.max(start.addr()) < stale.end.min(start.addr() + bytes);
    ANY.load(Ordering::Acquire) && lock(&STALE).iter().any(overlaps)
}

/// Comes before CUDA is given the address of a user's slice.
pub(crate) fn refuse_stale<T>(start: *const T, bytes: usize) -> Attempt<()> {
    if is_stale(start, bytes) {
        let text = "CUDA could not unregister this host memory, as happens after a fault, so no device can use it. \
                    Restart the process";
        return refuse(ErrorKind::Fault, text);
    }
    Ok(())
}
