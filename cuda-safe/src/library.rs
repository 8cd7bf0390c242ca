//! Shared libraries that are used if the machine has them. One that is opened stays loaded.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

#[derive(Clone, Copy)]
pub(crate) struct Library(NonNull<c_void>);

// SAFETY: the handle may be used from any thread, and is never closed.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// Loads a library, or gives the loader's reason.
    ///
    /// # Safety
    ///
    /// The library's initialisers are sound to run.
    pub(crate) unsafe fn open(name: &CStr) -> Result<Self, String> {
        // SAFETY: the caller's promise.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY) };
        NonNull::new(handle).map(Self).ok_or_else(|| {
            // SAFETY: the call has no preconditions.
            let reason = NonNull::new(unsafe { libc::dlerror() });
            // SAFETY: it is a C string until this thread's next call to the loader.
            let text = reason.map(|reason| unsafe { CStr::from_ptr(reason.as_ptr()) });
            text.unwrap_or(name).to_string_lossy().into_owned()
        })
    }

    /// The CUDA driver, if the runtime has loaded it.
    pub(crate) fn driver() -> Option<Self> {
        // SAFETY: this loads nothing, so no initialiser runs.
        NonNull::new(unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }).map(Self)
    }

    /// # Safety
    ///
    /// `F` is the type of a pointer to the function of that name.
    pub(crate) unsafe fn function<F: Copy>(self, name: &CStr) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        // SAFETY: the handle is open.
        let address = NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })?;
        // SAFETY: the caller's promise.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }
}
