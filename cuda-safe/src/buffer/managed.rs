//! Memory that moves between the host and the devices as they use it.

use std::any::type_name;

use bytemuck::Pod;
use cuda_sys::{compat, cudaCpuDeviceId, cudaDeviceAttr, cudaMemAttachGlobal, cudaMemoryAdvise as Raw};

use super::pinned::zeroed;
use crate::base::{Result, attempt};
use crate::runtime::{Device, Source};
use crate::stream::Stream;
use crate::view::Elements;

/// An array that the host and every device use in place. Its pages move to whoever touches them.
///
/// It needs a device that can share managed memory with a running host, as Pascal and later do on Linux. Elsewhere any
/// running kernel would make the host's access crash, so making one is an error.
#[doc(alias = "cudaMallocManaged")]
pub struct ManagedBuffer<T>(Elements<T>);

viewable!(ManagedBuffer, |buffer| buffer.0.view());
guarded!(ManagedBuffer);

/// A hint about how a [`ManagedBuffer`] will be used. Hints change speed, never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// Whether it is seldom written, so that each reader should keep a copy.
    ReadMostly(bool),
    /// Keep the pages on this device where possible.
    PreferDevice(Device),
    /// Keep the pages on the host where possible.
    PreferHost,
    /// Undo either preference.
    NoPreference,
    /// Whether this device should always have the pages mapped, wherever they are.
    AccessedBy(Device, bool),
}

impl<T: Pod> ManagedBuffer<T> {
    /// A buffer of `len` elements whose bytes are all 0. Its memory belongs to the context of `device`. It fails if the
    /// host has too little free memory, or the device has no concurrent managed access.
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        attempt(doing!("allocate {len} managed elements of {}", type_name::<T>()), || {
            device.require(cudaDeviceAttr::cudaDevAttrConcurrentManagedAccess, "concurrent managed memory")?;
            // SAFETY: the call gives managed memory of that size, which the host may use at any time on this device.
            unsafe {
                zeroed(device, len, Source::Managed, |to, bytes| {
                    call!(cudaMallocManaged(to, bytes, cudaMemAttachGlobal))
                })
            }
        })
        .map(Self)
    }

    /// Queues moving the pages to the stream's device, which is much faster than a kernel faulting them in. It fails on
    /// the stream of a capture.
    #[doc(alias = "cudaMemPrefetchAsync")]
    pub fn prefetch_to_device(&self, stream: &Stream) -> Result<()> {
        self.prefetch(stream, stream.device().raw())
    }

    /// Queues moving the pages to the host. It fails on the stream of a capture.
    pub fn prefetch_to_host(&self, stream: &Stream) -> Result<()> {
        self.prefetch(stream, cudaCpuDeviceId)
    }

    fn prefetch(&self, stream: &Stream, place: i32) -> Result<()> {
        let view = self.view();
        attempt(doing!("prefetch {} managed elements on {}", view.len(), stream.device()), || {
            stream.live()?;
            stream.submit([view.access()], |raw| match view.bytes() {
                0 => Ok(()),
                // SAFETY: the range is managed memory, kept until the work ends.
                bytes => unsafe {
                    call!("cudaMemPrefetchAsync", compat::mem_prefetch_async(view.as_ptr().cast(), bytes, place, raw))
                },
            })
        })
    }

    /// Tells the driver how the buffer will be used. It fails if the advice names a device that has no concurrent
    /// managed access.
    #[doc(alias = "cudaMemAdvise")]
    pub fn advise(&self, advice: Advice) -> Result<()> {
        let (raw, place) = match advice {
            Advice::ReadMostly(true) => (Raw::cudaMemAdviseSetReadMostly, cudaCpuDeviceId),
            Advice::ReadMostly(false) => (Raw::cudaMemAdviseUnsetReadMostly, cudaCpuDeviceId),
            Advice::PreferDevice(device) => (Raw::cudaMemAdviseSetPreferredLocation, device.raw()),
            Advice::PreferHost => (Raw::cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId),
            Advice::NoPreference => (Raw::cudaMemAdviseUnsetPreferredLocation, cudaCpuDeviceId),
            Advice::AccessedBy(device, true) => (Raw::cudaMemAdviseSetAccessedBy, device.raw()),
            Advice::AccessedBy(device, false) => (Raw::cudaMemAdviseUnsetAccessedBy, device.raw()),
        };
        let view = self.view();
        attempt(doing!("advise {advice:?} for {} managed elements", view.len()), || {
            self.0.allocation.device().select()?;
            match view.bytes() {
                0 => Ok(()),
                // SAFETY: the range is managed memory.
                bytes => unsafe { call!("cudaMemAdvise", compat::mem_advise(view.as_ptr().cast(), bytes, raw, place)) },
            }
        })
    }
}
