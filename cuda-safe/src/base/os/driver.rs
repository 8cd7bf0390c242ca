//! The few functions of the CUDA driver that the runtime has no counterpart of. Nothing links the driver.

use std::ffi::CStr;
use std::mem::ManuallyDrop;

use libloading::os::unix::{Library, RTLD_LAZY};

/// A function of the driver, if the runtime has loaded that. It stays valid, since our handle is never closed.
///
/// # Safety
///
/// `F` is the type of a pointer to the function of that name.
pub(crate) unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: this loads nothing, so no initialiser runs.
    let driver = ManuallyDrop::new(unsafe { Library::open(Some("libcuda.so.1"), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?);
    // SAFETY: the caller's promise.
    unsafe { driver.get::<F>(name) }.ok().map(|function| *function)
}
