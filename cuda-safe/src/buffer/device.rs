//! Memory on a device.

use std::any::type_name;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;

use crate::base::{Error, ErrorKind, Result, attempt};
use crate::runtime::{Allocation, Device, Source, checked_bytes};
use crate::stream::Stream;
use crate::view::{Elements, View};

/// An array in a device's memory, taken from its [pool](Device::pool_stats).
///
/// It is not tied to the stream that made it: any stream of its device can use it, from any thread, and the uses are kept
/// in order. Dropping it does not block; the memory is freed after the last work that uses it.
#[doc(alias = "cudaMalloc", alias = "cudaMallocAsync", alias = "cudaFree")]
pub struct DeviceBuffer<T>(pub(crate) Elements<T>);

viewable!(DeviceBuffer, |buffer| buffer.0.view());

impl<T: Pod> DeviceBuffer<T> {
    /// A buffer of `len` elements whose bytes are all 0. It fails if the size overflows, if `T` is aligned to more than
    /// 256 bytes, or if the device has too little free memory.
    pub fn zeros(stream: &Stream, len: usize) -> Result<Self> {
        // SAFETY: the next line sets every element.
        let mut buffer = unsafe { Self::uninit(stream, len) }?;
        stream.fill_with_bytes(buffer.view_mut(), &[0])?;
        Ok(buffer)
    }

    /// A buffer of `len` copies of `value`. It fails as [`Self::zeros`] does.
    pub fn filled(stream: &Stream, len: usize, value: T) -> Result<Self> {
        // SAFETY: the next line sets every element.
        let mut buffer = unsafe { Self::uninit(stream, len) }?;
        stream.fill(&mut buffer, value)?;
        Ok(buffer)
    }

    /// A buffer with a copy of `data`. It blocks, as [`Stream::upload`] does. It fails as [`Self::zeros`] does.
    pub fn from_slice(stream: &Stream, data: &[T]) -> Result<Self> {
        // SAFETY: the next line sets every element.
        let mut buffer = unsafe { Self::uninit(stream, data.len()) }?;
        stream.upload(data, &mut buffer)?;
        Ok(buffer)
    }

    /// A buffer with a copy of another buffer or of a part of one, on any device or on the host. It does not block. It
    /// fails as [`Self::zeros`] does, or if `from` takes in a pitched buffer's padding.
    #[doc(alias = "clone", alias = "try_clone")]
    pub fn from_view<'a>(stream: &Stream, from: impl Into<View<'a, T>>) -> Result<Self> {
        let from = from.into();
        // SAFETY: the next line sets every element.
        let mut buffer = unsafe { Self::uninit(stream, from.len()) }?;
        stream.copy_peer(from, &mut buffer)?;
        Ok(buffer)
    }

    /// Changes the length, as [`Vec::resize`] does, by moving the elements to new memory. It fails as [`Self::zeros`] does,
    /// or if a graph or another process could go on using the old memory. The buffer is then as before.
    pub fn resize(&mut self, stream: &Stream, len: usize, value: T) -> Result<()> {
        if stream.device() != self.device() {
            let text = format!("the stream is on {}. Use a stream of the buffer's device", stream.device());
            return Err(Error::new(ErrorKind::WrongDevice, format!("resize a buffer of {}", self.device()), text));
        } else if len == self.len() {
            return Ok(());
        } else if Arc::get_mut(&mut self.0.allocation).is_none()
            || matches!(self.0.allocation.source(), Source::Shareable)
        {
            let text = "a graph or another process shares it, and would go on with the old memory. Drop the graph first, or \
                        work on a slice, or make a new buffer";
            return Err(Error::new(ErrorKind::Borrowed, format!("resize a buffer to {len} elements"), text));
        }
        // SAFETY: the next lines set every element.
        let mut resized = unsafe { Self::uninit(stream, len) }?;
        let (kept, added) = resized.split_at_mut(len.min(self.len()))?;
        stream.copy(self.slice(..kept.len())?, kept)?;
        stream.fill(added, value)?;
        *self = resized;
        Ok(())
    }

    /// A buffer whose elements are not set, which saves [`Self::zeros`] its one pass over the memory. It fails as that
    /// does.
    ///
    /// # Safety
    ///
    /// No element may be read before it is written.
    pub unsafe fn uninit(stream: &Stream, len: usize) -> Result<Self> {
        let source = if stream.context().pool.is_ordered() { Source::Pool } else { Source::Plain };
        // SAFETY: the caller's promise.
        unsafe { Self::allocate(stream, len, source, 1) }
    }

    /// Allocates a multiple of `granule` bytes, from the pool or with `cudaMalloc`.
    ///
    /// # Safety
    ///
    /// As for [`Self::uninit`], and `source` is one of those two that the device has.
    pub(crate) unsafe fn allocate(stream: &Stream, len: usize, source: Source, granule: usize) -> Result<Self> {
        attempt(doing!("allocate {len} elements of {} on {}", type_name::<T>(), stream.device()), || {
            let (bytes, pooled) = (checked_bytes::<T>(len)?.next_multiple_of(granule), matches!(source, Source::Pool));
            let (context, raw) = (stream.context(), stream.live()?.raw());
            context.device.select()?;
            let address = if bytes == 0 { ptr::null_mut() } else { context.allocate(bytes, pooled.then_some(raw))? };
            // SAFETY: the memory is new, and from that source.
            let allocation = unsafe { Allocation::new(context, source, address, bytes) };
            // Pool memory exists only from this point of the stream on, which other streams must wait for.
            if bytes > 0 {
                mutant!(allocation.tracker.list_allocation(stream.timeline(), bytes), ());
            }
            // SAFETY: it has room for `len` elements, and CUDA's alignment is enough for them.
            Ok(Self(unsafe { Elements::new(allocation, len) }))
        })
    }

    /// The device that holds the buffer.
    pub fn device(&self) -> Device {
        self.0.allocation.device()
    }
}
