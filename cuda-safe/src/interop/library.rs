//! What a crate needs to wrap one of NVIDIA's libraries: finding it, and calling it as this crate calls the runtime.

use std::ffi::c_void;
use std::fmt;
use std::path::Path;

use bytemuck::Pod;

use super::green::in_green_context;
use crate::base::os::library;
use crate::base::{Result, Work, attempt, call, observe};
use crate::graph::without_captures;
use crate::runtime::{Access, Device};
use crate::stream::Stream;
use crate::view::{View, ViewMut};

/// Finds a library by its file's names in CUDA 12 and in CUDA 13, and has `open` load it. The places are those of
/// `docs/building.md`. An error names the file, the places tried, and `fix`, which says how to install it.
pub fn open_library<T, E: std::error::Error>(
    names: [&str; 2],
    fix: &str,
    open: impl FnOnce(&Path) -> Result<T, E>,
) -> Result<T> {
    attempt(doing!("load {}", names[0].split('.').next().unwrap_or_default()), || {
        let path = library::find(names, fix)?;
        open(&path).map_err(|error| library::unusable(&path, &error))
    })
}

/// Memory that a [library's call](Stream::call_library) reads or writes.
pub struct Use<'a>(Access<'a>);

impl<'a> Use<'a> {
    /// No memory.
    pub const NONE: Self = Self(Access::NONE);

    /// The call only reads these elements.
    #[inline]
    pub fn read<T: Pod>(view: impl Into<View<'a, T>>) -> Self {
        Self(view.into().access())
    }

    /// The call may read and write these elements.
    #[inline]
    pub fn write<T: Pod>(view: impl Into<ViewMut<'a, T>>) -> Self {
        Self(view.into().into_access())
    }
}

impl fmt::Debug for Use<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Use").finish_non_exhaustive()
    }
}

impl Device {
    /// Runs a library's call that queues no work, such as one that makes a handle or a plan, with this device's context
    /// current. The exit waits for it. It may allocate during any graph capture, and also wait for the device during ours,
    /// which pause meanwhile. It fails if the device cannot be selected.
    ///
    /// # Safety
    ///
    /// `call` makes no call to this crate, and does not panic.
    pub unsafe fn call_library<R>(self, call: impl FnOnce() -> R) -> Result<R> {
        attempt(doing!("call a library on {self}"), || {
            without_captures(self.context()?, || self.make_current().map(|()| call::foreign(call)))
        })
    }

    /// [`Self::call_library`] for a call that waits for the device, as making some FFT plans does. It runs in a green context,
    /// which shares this device's memory, so that other libraries' captures survive it too. Drivers before CUDA 12.4 have
    /// none, and then it is the same as that function.
    ///
    /// # Safety
    ///
    /// As for [`Self::call_library`].
    pub unsafe fn call_library_apart<R>(self, call: impl FnOnce() -> R) -> Result<R> {
        let context = attempt(doing!("call a library on {self}"), || self.context())?;
        // Our own captures still pause, since under compute-sanitizer a wait in any context ruins them.
        // SAFETY: the caller's promise.
        unsafe { self.call_library(|| in_green_context(context, call)) }
    }
}

impl Stream {
    /// Runs a library's call that queues work on the raw stream that it is given, and waits for nothing. That work is ordered by
    /// `memory` and captured like a kernel, and has this name in a profile. It costs less than [`Self::lend`]. It fails if
    /// the device cannot reach the memory.
    ///
    /// # Safety
    ///
    /// As for [`Device::call_library`], and the work uses no other buffer than those of `memory`, in the ways stated.
    #[inline]
    pub unsafe fn call_library<R>(
        &self,
        name: &str,
        memory: &[Use<'_>],
        call: impl FnOnce(*mut c_void) -> R,
    ) -> Result<R> {
        let mut value = None;
        attempt(doing!("run `{name}` on {}", self.device()), || {
            self.submit(memory.iter().map(|used| used.0), |raw| {
                self.device().ensure_context()?;
                observe(
                    raw,
                    || Work::Library(name),
                    || {
                        value = Some(call::foreign(|| call(raw.cast())));
                        Ok(())
                    },
                )
            })
        })?;
        Ok(value.expect("work that was submitted has run"))
    }
}
