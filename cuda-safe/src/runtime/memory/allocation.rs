//! One block of memory of any kind.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use crate::base::{Attempt, ErrorKind, refuse};
use crate::runtime::{Context, Device, Tracker, registry};

/// The alignment of every allocation that this crate makes.
const ALIGNMENT: usize = 256;

pub(crate) struct Allocation {
    /// The address that devices use.
    address: *mut u8,
    bytes: usize,
    pub(super) context: &'static Context,
    source: Source,
    lent: AtomicBool,
    /// For a pitched buffer, the bytes in a row without its padding, and with it.
    pub(crate) rows: OnceLock<[usize; 2]>,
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
    /// `cudaMalloc`, on a device that has no pools.
    Plain,
    /// `cudaMalloc`, in whole zeroed blocks that another process may map.
    Shareable,
    /// `cudaHostAlloc`.
    Pinned,
    /// `cudaMallocManaged`.
    Managed,
    /// `cudaHostRegister` at this host address. The memory's owner drops the allocation before the memory.
    Registered(*mut c_void),
    /// A variable of this module, or with no bytes the module's code. The module waits for the device before it goes.
    Module(#[expect(dead_code, reason = "held only to be dropped")] Arc<dyn Any + Send + Sync>),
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
        Arc::new(Self { address, bytes, context, source, lent, rows: OnceLock::new(), tracker: Tracker::default() })
    }

    /// Page-locks a range of host memory.
    ///
    /// # Safety
    ///
    /// `host` is valid for `bytes`, and for writes if `writes`, until the allocation is dropped.
    pub(crate) unsafe fn register(
        context: &'static Context,
        host: *mut c_void,
        bytes: usize,
        writes: bool,
    ) -> Attempt<Arc<Self>> {
        context.device.select()?;
        let mut address = ptr::null_mut();
        if bytes > 0 {
            // SAFETY: the caller's promise.
            unsafe { registry::register(context.device, host, bytes, writes) }?;
            // SAFETY: the range is registered, and the pointer is valid for a write.
            if let Err(cause) = unsafe { call!(cudaHostGetDevicePointer(&mut address, host, 0)) } {
                // SAFETY: the range is registered, and nothing has used it.
                unsafe { registry::unregister(host, bytes) };
                return Err(cause);
            }
        }
        // SAFETY: `address` is the device's address of the range just registered.
        Ok(unsafe { Self::new(context, Source::Registered(host), address, bytes) })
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

    /// Whether it is pinned or registered, so that a kernel reaches it across the bus.
    #[inline]
    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.source, Source::Pinned | Source::Registered(_))
    }

    /// Whether the memory goes back to its owner at a set time, so that nothing else may keep it.
    pub(crate) fn is_lent(&self) -> bool {
        self.lent.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_lent(&self) {
        self.lent.store(true, Ordering::Relaxed);
    }
}
