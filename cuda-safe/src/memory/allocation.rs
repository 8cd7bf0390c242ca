//! One block of memory of any kind, and how it is freed.

use std::any::Any;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use super::{deferred, registry};
use crate::call::retry_once;
use crate::device::{Context, Device};
use crate::error::{Attempt, ErrorKind, refuse};
use crate::order::{Timeline, Tracker};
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
    /// The same, and zeroed whole blocks that another process may map.
    Shareable,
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
    fn free_in_order(&self) -> Attempt<Arc<Timeline>> {
        let timeline = match self.tracker.sole_user().filter(|user| user.device() == self.device()) {
            Some(user) => user,
            None => self.context.free_stream()?,
        };
        self.tracker.order_before(&timeline)?;
        self.device().select()?;
        // SAFETY: the memory is from a pool, and the stream has waited for all its uses.
        unsafe { call!(cudaFreeAsync(self.address.cast(), timeline.raw())) }?;
        Ok(timeline)
    }

    /// Leaves the wait for its uses, and the free, to another thread.
    fn free_later(&mut self) {
        let (device, address) = (self.device(), self.address.expose_provenance());
        let (tracker, is_pinned) = (mem::take(&mut self.tracker), matches!(self.source, Source::Pinned));
        tracker.mark_uses();
        deferred::add(self.bytes, move || {
            let _ = tracker.drain();
            let address = ptr::with_exposed_provenance_mut(address);
            // SAFETY: each kind goes back the way that it came, and nothing is using it.
            let free = || unsafe { if is_pinned { call!(cudaFreeHost(address)) } else { call!(cudaFree(address)) } };
            let _ = retry_once(|| device.select().and_then(|()| free()));
        });
    }

    fn unregister(&self, host: *mut c_void) {
        if self.tracker.drain().is_err_and(|cause| !cause.is_recoverable()) {
            for bytes in self.tracker.tainted_bytes() {
                // SAFETY: these bytes were written, so they are borrowed exclusively, and no work is using them now.
                unsafe { host.byte_add(bytes.start).cast::<u8>().write_bytes(0, bytes.len()) };
            }
        }
        // SAFETY: the memory's uses have ended.
        unsafe { registry::unregister(host, self.bytes) };
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.bytes == 0 || process::is_forked() {
            return;
        }
        match self.source {
            Source::Pool => {
                let queued_on = self.free_in_order().inspect_err(|_| self.free_later());
                self.context.pool.note_freed(self.bytes, queued_on.ok().as_deref());
            }
            Source::Plain | Source::Shareable => {
                self.free_later();
                self.context.pool.note_plain_freed(self.bytes);
            }
            Source::Pinned | Source::Managed => self.free_later(),
            Source::Registered(host) => self.unregister(host),
            Source::Foreign(_) => drop(self.tracker.drain()),
        }
    }
}
