//! Sharing a buffer with another process on the same machine.

use std::any::type_name;
use std::ffi::c_void;
use std::{fmt, ptr};

use bytemuck::{Pod, Zeroable};
use cuda_sys::{cudaError, cudaIpcMemHandle_t, cudaIpcMemLazyEnablePeerAccess};

use crate::call::insist;
use crate::device::Device;
use crate::error::{Attempt, ErrorKind, Result, attempt, refuse};
use crate::memory::{Allocation, DeviceBuffer, Elements, Source, checked_bytes};
use crate::stream::Stream;

/// Names a [shareable](DeviceBuffer::shareable) buffer to other processes on this machine. Send it by any means.
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(alias = "cudaIpcMemHandle_t")]
pub struct IpcHandle(Fields);

#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
struct Fields {
    opaque: [u8; 64],
    bytes: u64,
}

impl IpcHandle {
    /// The size of a handle as bytes.
    pub const SIZE: usize = size_of::<Fields>();

    /// CUDA's own handle, followed by the buffer's size in bytes as a `u64`.
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        bytemuck::cast(self.0)
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        Self(bytemuck::cast(bytes))
    }
}

impl fmt::Debug for IpcHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IpcHandle").field("bytes", &self.0.bytes).finish_non_exhaustive()
    }
}

impl<T: Pod> DeviceBuffer<T> {
    /// Like [`Self::zeros`], but from outside the pool, so that it has an [`ipc_handle`](Self::ipc_handle). Making and
    /// dropping one is slow, and waits for the device.
    pub fn shareable(stream: &Stream, len: usize) -> Result<Self> {
        // SAFETY: the next line sets every element.
        let mut buffer = unsafe { Self::allocate(stream, len, false) }?;
        stream.fill_with_bytes(buffer.view_mut(), &[0])?;
        Ok(buffer)
    }

    /// Waits for all work that uses this [shareable](Self::shareable) buffer, and returns a handle that other processes
    /// can [open](Self::open_ipc).
    ///
    /// CUDA maps memory in blocks of 2 MiB, so a process that has the handle can also reach small neighbouring buffers.
    #[doc(alias = "cudaIpcGetMemHandle")]
    pub fn ipc_handle(&self) -> Result<IpcHandle> {
        let allocation = &self.0.allocation;
        attempt(
            || format!("share {} elements of {} on {}", self.len(), type_name::<T>(), self.device()),
            || {
                if !matches!(allocation.source(), Source::Plain) {
                    let text = "the memory is pooled or borrowed. Make the buffer with DeviceBuffer::shareable";
                    return refuse(ErrorKind::InvalidInput, text);
                }
                allocation.tracker.drain()?;
                self.device().select()?;
                let mut raw = cudaIpcMemHandle_t::default();
                if allocation.bytes() > 0 {
                    // SAFETY: the address is one that `cudaMalloc` gave, and the pointer is valid for a write.
                    unsafe { call!(cudaIpcGetMemHandle(&mut raw, allocation.address().cast())) }?;
                }
                Ok(IpcHandle(Fields { opaque: bytemuck::cast(raw.reserved), bytes: allocation.bytes() as u64 }))
            },
        )
    }

    /// Maps another process's buffer for use on `device`. Dropping the result waits for its uses, and unmaps it.
    ///
    /// # Safety
    ///
    /// The handle came from [`Self::ipc_handle`] unchanged, and that buffer outlives this one and any graph that uses it.
    /// Uses are ordered within each process only. Between them, take turns: wait for one side's work to end before the
    /// other queues any that conflicts with it.
    #[doc(alias = "cudaIpcOpenMemHandle", alias = "cudaIpcCloseMemHandle")]
    pub unsafe fn open_ipc(device: Device, handle: IpcHandle) -> Result<Self> {
        let bytes = usize::try_from(handle.0.bytes).unwrap_or(usize::MAX);
        attempt(
            || format!("open {bytes} shared bytes as {} on {device}", type_name::<T>()),
            || {
                let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
                if checked_bytes::<T>(len)? != bytes {
                    let text =
                        format!("they are no multiple of {} bytes. Use the owner's element type", size_of::<T>());
                    return refuse(ErrorKind::InvalidInput, text);
                }
                let context = device.context()?;
                let mut mapping = Mapping { device, address: ptr::null_mut() };
                if bytes > 0 {
                    mapping.open(cudaIpcMemHandle_t { reserved: bytemuck::cast(handle.0.opaque) })?;
                }
                let (address, source) = (mapping.address, Source::Foreign(Box::new(mapping)));
                // SAFETY: the mapping has that size and CUDA's alignment, and the caller keeps its memory alive.
                Ok(Self(unsafe { Elements::new(Allocation::new(context, source, address, bytes), len) }))
            },
        )
    }
}

/// Another process's memory in our address space, or nothing if the address is null.
struct Mapping {
    device: Device,
    address: *mut c_void,
}

// SAFETY: a mapping may be closed from any thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared mapping offers nothing.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The device is selected.
    fn open(&mut self, handle: cudaIpcMemHandle_t) -> Attempt<()> {
        const REFUSALS: [cudaError; 3] = [
            cudaError::cudaErrorDeviceUninitialized,
            cudaError::cudaErrorInvalidResourceHandle,
            cudaError::cudaErrorInvalidValue,
        ];
        let mut address = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        match unsafe { call!(cudaIpcOpenMemHandle(&mut address, handle, cudaIpcMemLazyEnablePeerAccess)) } {
            Err(cause) if REFUSALS.iter().any(|&code| cause.is(code)) => Err(cause.reworded(
                ErrorKind::InvalidInput,
                "CUDA refuses the handle. It must be of a live buffer in another process on this machine",
            )),
            outcome => outcome.map(|()| self.address = address),
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if !self.address.is_null() {
            // SAFETY: the mapping is ours, and its allocation has waited for all uses.
            let _ =
                insist(|| self.device.select().and_then(|()| unsafe { call!(cudaIpcCloseMemHandle(self.address)) }));
        }
    }
}
