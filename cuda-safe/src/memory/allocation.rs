//! One block of memory of any kind, and how it is freed.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call::insist;
use crate::device::{Context, Device};
use crate::error::{Attempt, ErrorKind, refuse};
use crate::order::Tracker;
use crate::process;

/// The alignment of every allocation that this crate makes.
const ALIGNMENT: usize = 256;

pub(crate) struct Allocation {
    /// The address that devices use.
    address: *mut u8,
    bytes: usize,
    context: &'static Context,
    source: Source,
    lent: AtomicBool,
    pub(crate) tracker: Tracker,
}

// SAFETY: the memory may be used and freed from any thread; views, guards and the tracker keep those uses in order.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

/// Where the memory came from.
pub(crate) enum Source {
    /// The device's pool.
    Pool,
    /// `cudaMalloc`, through the context's books.
    Plain,
    /// `cudaHostAlloc`.
    Pinned,
    /// `cudaMallocManaged`.
    Managed,
    /// `cudaHostRegister` at this host address. The memory's owner drops the allocation before the memory.
    Registered(*mut c_void),
    /// Device memory that is valid as long as this value lives.
    Foreign(#[expect(dead_code, reason = "held only to be dropped")] Box<dyn Any + Send + Sync>),
}

/// The size of `len` elements, if an allocation can hold them.
pub(crate) fn checked_bytes<T>(len: usize) -> Attempt<usize> {
    if align_of::<T>() > ALIGNMENT {
        let text = format!("the type's alignment is {}, and the most that CUDA gives is {ALIGNMENT}", align_of::<T>());
        return refuse(ErrorKind::InvalidInput, text);
    }
    match len.checked_mul(size_of::<T>()) {
        Some(bytes) if isize::try_from(bytes).is_ok() => Ok(bytes),
        _ => refuse(
            ErrorKind::InvalidInput,
            format!("at {} bytes each, the size overflows the address space. Check the length", size_of::<T>()),
        ),
    }
}

impl Allocation {
    /// Takes over memory. With 0 bytes there is none, and `address` is ignored.
    ///
    /// # Safety
    ///
    /// `address` is valid for `bytes`, and came from `source` in `context`.
    pub(crate) unsafe fn new(
        context: &'static Context,
        source: Source,
        address: *mut c_void,
        bytes: usize,
    ) -> Arc<Self> {
        let address = if bytes == 0 { ptr::without_provenance_mut(ALIGNMENT) } else { address.cast() };
        let lent = matches!(source, Source::Registered(_)).into();
        Arc::new(Self { address, bytes, context, source, lent, tracker: Tracker::default() })
    }

    pub(crate) fn address(&self) -> *mut u8 {
        self.address
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(crate) fn source(&self) -> &Source {
        &self.source
    }

    /// The device that it was made with.
    pub(crate) fn device(&self) -> Device {
        self.context.device
    }

    /// The one device that can use this memory without peer access, or `None` if all can.
    #[inline]
    pub(crate) fn home(&self) -> Option<Device> {
        match self.source {
            Source::Pinned | Source::Managed => None,
            // Some platforms give registered memory an address of its own on each device.
            Source::Registered(host) if self.bytes == 0 || host == self.address.cast() => None,
            _ => Some(self.device()),
        }
    }

    /// Whether the memory goes back to its owner at a set time, so that nothing else may keep it.
    pub(crate) fn is_lent(&self) -> bool {
        self.lent.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_lent(&self) {
        self.lent.store(true, Ordering::Relaxed);
    }

    /// Queues the free behind every use, without blocking the host or holding up a stream that has other work.
    fn free_in_order(&self) -> Attempt<()> {
        let timeline = match self.tracker.sole_user().filter(|user| user.device() == self.device()) {
            Some(user) => user,
            None => self.context.reaper()?,
        };
        self.tracker.order_before(&timeline)?;
        self.device().select()?;
        // SAFETY: the memory is from a pool, and the stream has waited for all its uses.
        unsafe { call!(cudaFreeAsync(self.address.cast(), timeline.raw())) }
    }

    /// The caller has waited for the memory's uses.
    fn free_now(&self) {
        let free = |call: &dyn Fn() -> Attempt<()>| drop(insist(|| self.device().select().and_then(|()| call())));
        // SAFETY: each kind goes back the way that it came, and nothing is using it.
        unsafe {
            match self.source {
                Source::Pool | Source::Plain | Source::Managed => free(&|| call!(cudaFree(self.address.cast()))),
                Source::Pinned => free(&|| call!(cudaFreeHost(self.address.cast()))),
                Source::Registered(host) => super::stale::unregister(self.device(), host, self.bytes),
                Source::Foreign(_) => {}
            }
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes == 0 || process::is_forked() {
            return;
        }
        if !matches!(self.source, Source::Pool) || self.free_in_order().is_err() {
            let _ = self.tracker.drain();
            self.free_now();
        }
        if matches!(self.source, Source::Pool | Source::Plain) {
            self.context.pool.note_freed(self.bytes);
        }
    }
}
