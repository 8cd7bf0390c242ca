//! Waits for all the work of the selected device, whoever queued it.
//!
//! `cudaDeviceSynchronize` fails while any stream is being captured, in any mode, and ruins that capture. Nothing says
//! whether another library is capturing. Freeing memory that is not from a pool waits for the device too, and leaves
//! captures alone, so a wait here allocates a byte and frees it. Other threads' launches stall while it waits.

use std::ffi::c_void;
use std::ptr;
use std::sync::Mutex;

use super::Device;
use crate::base::{Attempt, lock, retry_once};

/// A byte of device memory, whose free waits.
struct Byte(*mut c_void);

// SAFETY: the memory may be freed from any thread, and nothing uses it.
unsafe impl Send for Byte {}

impl Byte {
    fn new() -> Attempt<Self> {
        let mut address = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        unsafe { call!(unrecorded cudaMalloc(&mut address, 1)) }.map(|()| Self(address))
    }

    fn free(self) -> Attempt<()> {
        // SAFETY: the memory is ours.
        retry_once(|| unsafe { call!(unrecorded cudaFree(self.0)) })
    }
}

/// Takes no lock, and works on a device whose memory is full.
pub(super) fn wait_for_device() -> Attempt<()> {
    Byte::new().map_or_else(|_| wait_by_unregistering(), Byte::free)
}

/// As good a wait as a free, and 25 times slower.
fn wait_by_unregistering() -> Attempt<()> {
    let byte = Box::into_raw(Box::new(0u8));
    // SAFETY: the byte is live, and is freed only once it is no longer registered.
    unsafe {
        call!(unrecorded cudaHostRegister(byte.cast(), 1, 0)).inspect_err(|_| drop(Box::from_raw(byte)))?;
        retry_once(|| call!(unrecorded cudaHostUnregister(byte.cast()))).inspect(|()| drop(Box::from_raw(byte)))
    }
}

/// Keeps one more byte allocated, so that the driver does not map and unmap a block for each wait: 5 µs instead of 110.
#[derive(Default)]
pub(super) struct DeviceWait(Mutex<Option<Byte>>);

impl DeviceWait {
    pub(super) fn wait(&self) -> Attempt<()> {
        if let kept @ None = &mut *lock(&self.0) {
            *kept = Byte::new().ok();
        }
        wait!(wait_for_device(), "waits::a_device_waits")
    }

    pub(super) fn release(&self, device: Device) {
        let kept = lock(&self.0).take();
        let _ = kept.map(|byte| retry_once(|| device.select()).and(byte.free()));
    }
}
