//! Sharing a buffer with another process on the same machine.

use std::any::type_name;
use std::ffi::c_void;
use std::sync::Mutex;
use std::{fmt, ptr};

use bytemuck::{Pod, Zeroable};
use cuda_sys::{cudaError, cudaIpcMemHandle_t, cudaIpcMemLazyEnablePeerAccess};

use crate::base::{Attempt, ErrorKind, Result, attempt, fork, lock, refuse, retry_once};
use crate::buffer::DeviceBuffer;
use crate::runtime::{Allocation, Device, Source, checked_bytes};
use crate::stream::Stream;
use crate::view::{Elements, ViewMut};

/// Another process gets whole blocks of this size, with whatever else lies in them.
const BLOCK_BYTES: usize = 2 << 20;

/// The handles that this process has open. CUDA would map one again at the same address, and two buffers over one memory
/// would not order each other's uses.
static OPEN: Mutex<Vec<[u8; 64]>> = Mutex::new(Vec::new());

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
    /// Like [`Self::zeros`], but from outside the pool, so that it has an [`ipc_handle`](Self::ipc_handle). It fails if
    /// the device has too little free memory.
    ///
    /// Making one is slow. It takes a multiple of 2 MiB, because CUDA shares whole blocks of that size.
    pub fn shareable(stream: &Stream, len: usize) -> Result<Self> {
        // SAFETY: all of the allocation is set next.
        let buffer = unsafe { Self::allocate(stream, len, Source::Shareable, BLOCK_BYTES) }?;
        let blocks = &buffer.0.allocation;
        // SAFETY: the view is of the allocation's own bytes, which nothing else has a view of yet.
        stream.fill(unsafe { ViewMut::<u8>::new(blocks, 0, blocks.bytes()) }, 0)?;
        Ok(buffer)
    }

    /// Waits for all work that uses this [shareable](Self::shareable) buffer, and returns a handle that other processes
    /// can [open](Self::open_ipc). It fails for any other buffer.
    #[doc(alias = "cudaIpcGetMemHandle")]
    pub fn ipc_handle(&self) -> Result<IpcHandle> {
        let allocation = &self.0.allocation;
        attempt(doing!("share {} elements of {} on {}", self.len(), type_name::<T>(), self.device()), || {
            if !matches!(allocation.source(), Source::Shareable) {
                let text = "the memory is pooled or borrowed. Make the buffer with DeviceBuffer::shareable";
                return refuse(ErrorKind::InvalidInput, text);
            }
            wait!(allocation.tracker.drain(), "waits::streams")?;
            allocation.tracker.report_faults()?;
            self.device().select()?;
            let mut raw = cudaIpcMemHandle_t::default();
            if allocation.bytes() > 0 {
                // SAFETY: the address is one that `cudaMalloc` gave, and the pointer is valid for a write.
                unsafe { call!(cudaIpcGetMemHandle(&mut raw, allocation.address().cast())) }?;
            }
            Ok(IpcHandle(Fields { opaque: bytemuck::cast(raw.reserved), bytes: self.view().bytes() as u64 }))
        })
    }

    /// Maps another process's buffer for use on `device`. Dropping the result waits for its uses, and unmaps it. It
    /// fails if the handle is this process's own, or its size is no multiple of `T`'s.
    ///
    /// A handle that is already open in this process is refused: share that buffer instead.
    ///
    /// # Safety
    ///
    /// The handle came from [`Self::ipc_handle`] unchanged, and that buffer outlives this one and any graph that uses it.
    /// Uses are ordered within each process only. Between them, take turns: wait for one side's work to end before the
    /// other queues any that conflicts with it.
    #[doc(alias = "cudaIpcOpenMemHandle", alias = "cudaIpcCloseMemHandle")]
    pub unsafe fn open_ipc(device: Device, handle: IpcHandle) -> Result<Self> {
        let bytes = usize::try_from(handle.0.bytes).unwrap_or(usize::MAX);
        attempt(doing!("open {bytes} shared bytes as {} on {device}", type_name::<T>()), || {
            let len = bytes.checked_div(size_of::<T>()).unwrap_or(0);
            if checked_bytes::<T>(len)? != bytes {
                let text = format!("they are no multiple of {} bytes. Use the owner's element type", size_of::<T>());
                return refuse(ErrorKind::InvalidInput, text);
            }
            let context = device.context()?;
            let mut mapping = Mapping { device, handle: None, address: ptr::null_mut() };
            if bytes > 0 {
                mapping.open(handle.0.opaque)?;
            }
            let (address, source) = (mapping.address, Source::Foreign(Box::new(mapping)));
            // SAFETY: the mapping has that size and CUDA's alignment, and the caller keeps its memory alive.
            Ok(Self(unsafe { Elements::new(Allocation::new(context, source, address, bytes), len) }))
        })
    }
}

/// Another process's memory in our address space, or nothing if the address is null.
struct Mapping {
    device: Device,
    /// The entry of [`OPEN`] that is this mapping's.
    handle: Option<[u8; 64]>,
    address: *mut c_void,
}

// SAFETY: a mapping may be closed from any thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared mapping offers nothing.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// The device is selected.
    fn open(&mut self, opaque: [u8; 64]) -> Attempt<()> {
        const REFUSALS: [cudaError; 3] = [
            cudaError::cudaErrorDeviceUninitialized,
            cudaError::cudaErrorInvalidResourceHandle,
            cudaError::cudaErrorInvalidValue,
        ];
        let mut open = lock(&OPEN);
        if open.contains(&opaque) {
            let text = "this process has the handle open already. Share that buffer between threads, or drop it first";
            return refuse(ErrorKind::InvalidInput, text);
        }
        open.push(opaque);
        self.handle = Some(opaque);
        drop(open);
        let (mut address, handle) = (ptr::null_mut(), cudaIpcMemHandle_t { reserved: bytemuck::cast(opaque) });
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
            let close = || unsafe { call!(cudaIpcCloseMemHandle(self.address)) };
            let _ = retry_once(|| self.device.select().and_then(|()| close()));
        }
        if let Some(handle) = self.handle.filter(|_| !fork::is_forked()) {
            lock(&OPEN).retain(|other| *other != handle);
        }
    }
}
