//! The host's access to memory that it shares with devices.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::{fmt, slice};

use bytemuck::Pod;

use crate::base::{Result, attempt, checker};
use crate::runtime::{Allocation, Span};
use crate::view::Elements;

/// A pinned or managed buffer's elements as a slice, while no device is writing them.
pub struct HostRef<'a, T>(Guard<'a, T>);

/// A pinned or managed buffer's elements as a mutable slice, while no device is using them.
pub struct HostMut<'a, T>(Guard<'a, T>, PhantomData<&'a mut [T]>);

/// The borrow of the buffer keeps conflicting work from being queued. Graphs do not borrow, so the tracker lists guards
/// for them. A forgotten guard only makes their launches fail.
struct Guard<'a, T> {
    allocation: &'a Allocation,
    len: usize,
    span: Span,
    elements: PhantomData<&'a [T]>,
}

impl<T: Pod> Elements<T> {
    /// # Safety
    ///
    /// The host can use the memory at its device address, and it is initialised.
    pub(super) unsafe fn read(&self) -> Result<HostRef<'_, T>> {
        self.guard(false).map(HostRef)
    }

    /// # Safety
    ///
    /// As for [`Self::read`].
    pub(super) unsafe fn write(&mut self) -> Result<HostMut<'_, T>> {
        Ok(HostMut(self.guard(true)?, PhantomData))
    }

    fn guard(&self, writes: bool) -> Result<Guard<'_, T>> {
        let (allocation, len) = (&*self.allocation, self.view().len());
        attempt(doing!("{} {len} elements on the host", if writes { "write" } else { "read" }), || {
            let span = Span::new(0..allocation.bytes(), writes);
            allocation.tracker.host_enters(span)?;
            let guard = Guard { allocation, len, span, elements: PhantomData };
            wait!(allocation.tracker.wait_on_host(span))?;
            checker::inherit_faults(allocation.address(), allocation.bytes());
            checker::verdict(None)?;
            Ok(guard)
        })
    }
}

/// Gives a buffer the host's access. Its `zeros` is the only way to make one, in memory that the host can use.
macro_rules! guarded {
    ($buffer:ident) => {
        impl<T: bytemuck::Pod> $buffer<T> {
            /// A buffer with a copy of `data`. It fails as [`Self::zeros`] does.
            pub fn from_slice(device: $crate::runtime::Device, data: &[T]) -> $crate::base::Result<Self> {
                let mut buffer = Self::zeros(device, data.len())?;
                buffer.write()?.copy_from_slice(data);
                Ok(buffer)
            }

            /// Waits for the work that writes this buffer, and lends its elements to the host. It fails if that work
            /// faulted.
            pub fn read(&self) -> $crate::base::Result<$crate::buffer::HostRef<'_, T>> {
                // SAFETY: the host can use the memory, which was zeroed when it was made.
                unsafe { self.0.read() }
            }

            /// Waits for all work that uses this buffer, and lends its elements to the host. It fails if that work
            /// faulted.
            pub fn write(&mut self) -> $crate::base::Result<$crate::buffer::HostMut<'_, T>> {
                // SAFETY: as in `read`.
                unsafe { self.0.write() }
            }
        }
    };
}

impl<T> Guard<'_, T> {
    fn as_slice(&self) -> &[T] {
        // SAFETY: the elements are initialised, earlier writers have ended, and no new one starts while the guard lives.
        unsafe { slice::from_raw_parts(self.allocation.address().cast(), self.len) }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.allocation.tracker.host_leaves(self.span);
    }
}

impl<T> Deref for HostRef<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_slice()
    }
}

impl<T> Deref for HostMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_slice()
    }
}

impl<T> DerefMut for HostMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `as_slice`, and this guard also excludes readers.
        unsafe { slice::from_raw_parts_mut(self.0.allocation.address().cast(), self.0.len) }
    }
}

impl<T: fmt::Debug> fmt::Debug for HostRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_slice().fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for HostMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_slice().fmt(f)
    }
}
