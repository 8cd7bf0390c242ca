//! Page-locked host memory.

use std::any::type_name;
use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;

use crate::base::{Attempt, Result, attempt};
use crate::runtime::{Allocation, Device, Source, checked_bytes, deferred};
use crate::transfer::ensure_host_memory;
use crate::view::Elements;

/// An array in page-locked host memory. Copies to and from it run at the speed of the bus without blocking, and kernels
/// of every device can use it in place.
///
/// Making one is slow, so keep it for reuse. Dropping it does not block: its memory is freed in the background.
#[doc(alias = "cudaMallocHost", alias = "cudaHostAlloc", alias = "cudaFreeHost")]
pub struct PinnedBuffer<T>(Elements<T>);

viewable!(PinnedBuffer, |buffer| buffer.0.view());
guarded!(PinnedBuffer);

impl<T: Pod> PinnedBuffer<T> {
    /// A buffer of `len` elements whose bytes are all 0. Its memory belongs to the context of `device`. It fails if the
    /// host has too little free memory, or cannot lock that much.
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        let flags = cuda_sys::cudaHostAllocPortable | cuda_sys::cudaHostAllocMapped;
        attempt(
            doing!("allocate {len} pinned elements of {}", type_name::<T>()),
            // SAFETY: the call gives pinned memory of that size, which has one address for the host and all devices.
            || unsafe { zeroed(device, len, Source::Pinned, |to, bytes| call!(cudaHostAlloc(to, bytes, flags))) },
        )
        .map(Self)
    }
}

/// Allocates and zeroes memory that the host can use.
///
/// # Safety
///
/// `allocate` stores the address of that many bytes of such memory from `source`.
pub(super) unsafe fn zeroed<T: Pod>(
    device: Device,
    len: usize,
    source: Source,
    allocate: impl FnOnce(&mut *mut c_void, usize) -> Attempt<()>,
) -> Attempt<Elements<T>> {
    let bytes = checked_bytes::<T>(len)?;
    deferred::make_room();
    ensure_host_memory(bytes)?;
    let context = device.context()?;
    let mut address = ptr::null_mut();
    if bytes > 0 {
        allocate(&mut address, bytes)?;
        // SAFETY: the memory is new, and has that size.
        unsafe { address.cast::<u8>().write_bytes(0, bytes) };
    }
    // SAFETY: it is from `source`, with the size of `len` elements, and CUDA's alignment is enough for them.
    Ok(unsafe { Elements::new(Allocation::new(context, source, address, bytes), len) })
}
