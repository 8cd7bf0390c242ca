//! A word that the host and running kernels share.

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU32, AtomicU64, Ordering};

use super::PinnedBuffer;
use crate::base::{Result, attempt, fork};
use crate::runtime::Device;
use crate::view::View;

/// A word that the host reads and writes while kernels run: a stop flag, or a progress counter.
///
/// A kernel declares it as `&AtomicWord<T>`, and uses it through a `volatile` pointer or with `atomicAdd_system` and its
/// kin. No use waits for any other. The word is in pinned host memory, so each access of a kernel crosses the bus: have a
/// few threads make them, now and then.
///
/// PCIe does not make a kernel's read-modify-write atomic against the host. So the host only loads and stores, and a
/// kernel polls a word that the host writes with a `volatile` read, and not with `atomicAdd(flag, 0)`.
pub struct AtomicWord<T>(PinnedBuffer<u64>, PhantomData<T>);

/// What an [`AtomicWord`] can hold: `bool`, `i32`, `u32`, `i64` or `u64`.
pub trait Word: sealed::Word {}

mod sealed {
    /// The address is valid and aligned to 8 bytes, and the host uses it only through these.
    pub trait Word: Copy {
        unsafe fn load(address: *const u64) -> Self;
        unsafe fn store(self, address: *const u64);
    }
}

macro_rules! words {
    ($($word:ty: $atomic:ty, $convert:expr;)*) => {$(
        impl Word for $word {}
        impl sealed::Word for $word {
            unsafe fn load(address: *const u64) -> Self {
                // SAFETY: the caller's promise.
                $convert(unsafe { &*address.cast::<$atomic>() }.load(Ordering::SeqCst))
            }

            unsafe fn store(self, address: *const u64) {
                // SAFETY: the caller's promise.
                unsafe { &*address.cast::<$atomic>() }.store(self.into(), Ordering::SeqCst);
            }
        }
    )*};
}

words! {
    bool: AtomicU8, |byte| byte != 0;
    i32: AtomicI32, i32::from;
    u32: AtomicU32, u32::from;
    i64: AtomicI64, i64::from;
    u64: AtomicU64, u64::from;
}

impl<T: Word> AtomicWord<T> {
    /// A word that kernels of every device can use. It fails as [`PinnedBuffer::zeros`] does.
    pub fn new(device: Device, value: T) -> Result<Self> {
        let word = Self(PinnedBuffer::zeros(device, 1)?, PhantomData);
        word.store(value).map(|()| word)
    }

    /// The value now. It makes no CUDA call, and fails only in a forked process.
    pub fn load(&self) -> Result<T> {
        // SAFETY: the buffer is live, and gives out no guard.
        attempt(doing!("read an atomic word"), || fork::check().map(|()| unsafe { T::load(self.view().as_ptr()) }))
    }

    /// Sets the value at once, for kernels that are queued or running too. It fails as [`Self::load`] does.
    pub fn store(&self, value: T) -> Result<()> {
        // SAFETY: as in `load`.
        attempt(doing!("write an atomic word"), || fork::check().map(|()| unsafe { value.store(self.view().as_ptr()) }))
    }

    pub(crate) fn view(&self) -> View<'_, u64> {
        self.0.view()
    }
}

impl<T: Word + fmt::Debug> fmt::Debug for AtomicWord<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AtomicWord").field(&self.load()).finish()
    }
}
