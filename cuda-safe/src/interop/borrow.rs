//! Using the streams and memory of other code.

use std::any::{Any, type_name};
use std::ffi::c_void;
use std::sync::Arc;

use bytemuck::Pod;
use cuda_sys::{cudaError, cudaStreamCaptureStatus};

use crate::base::{Attempt, ErrorKind, Result, attempt, refuse};
use crate::buffer::DeviceBuffer;
use crate::runtime::{Allocation, Device, Location, RawEvent, Source, Timeline, Tracker, checked_bytes};
use crate::stream::Stream;
use crate::view::Elements;

impl Stream {
    /// Another library's `cudaStream_t` as a stream of ours. Null is CUDA's legacy default stream. It fails for
    /// `cudaStreamPerThread`, a stream that is capturing, and one of another device.
    ///
    /// Buffers remember the streams that used them, so `owner` can be dropped after the `Stream` is, on any thread. Pass
    /// `()` for a stream that is never destroyed, as PyTorch's are.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped, `raw` is a live stream, and nothing captures it into a graph while this crate is using it
    /// or a buffer that it used. Dropping `owner` makes no call to this crate.
    pub unsafe fn from_raw(device: Device, raw: *mut c_void, owner: impl Any + Send + Sync) -> Result<Self> {
        attempt(doing!("borrow the stream {raw:p} on {device}"), || {
            if raw == cuda_sys::cudaStreamPerThread.cast() {
                let text = "cudaStreamPerThread is a different stream on each thread. Pass a created stream";
                return refuse(ErrorKind::InvalidInput, text);
            }
            let context = device.context()?;
            let mut capture = cudaStreamCaptureStatus::cudaStreamCaptureStatusNone;
            // SAFETY: the stream is live, and the pointer is valid for a write.
            unsafe { call!(cudaStreamIsCapturing(raw.cast(), &mut capture)) }?;
            if capture != cudaStreamCaptureStatus::cudaStreamCaptureStatusNone {
                let text = "it is recording a graph, which could not keep our buffers alive. Use Graph::capture";
                return refuse(ErrorKind::NotCapturable, text);
            }
            // SAFETY: the caller's promise. A stream of another context goes no further than the next check.
            let timeline = unsafe { Timeline::wrap(context, raw.cast(), Some(Box::new(owner))) };
            // Before 12.8, CUDA has no query for a stream's device, but it records only that device's events on it.
            RawEvent::untimed(device)?.record(&timeline).map_err(|cause| {
                if cause.is(cudaError::cudaErrorInvalidResourceHandle) {
                    let text = "it is a stream of another device or context. Pass the device that it was made on";
                    return cause.reworded(ErrorKind::WrongDevice, text);
                }
                cause
            })?;
            context.add_stream(&timeline);
            Ok(Self::on(timeline))
        })
    }
}

impl<T: Pod> DeviceBuffer<T> {
    /// Another library's device or managed memory as a buffer of ours, on the device of `stream`. It fails if the
    /// address is misaligned, or either end lies in other memory.
    ///
    /// Every use of the buffer, on any stream, comes after the work now on `stream`. Dropping the buffer blocks until its
    /// uses have ended, and then drops `owner`; [`Self::hand_back`] does not block. An error drops `owner` at once.
    ///
    /// # Safety
    ///
    /// Until `owner` is dropped, `address` is valid for `len` elements, on each device that uses the buffer. After the work
    /// now on `stream` they are all set, and no other code writes them, or reads those that the buffer's users write.
    pub unsafe fn from_raw(
        stream: &Stream,
        address: *mut T,
        len: usize,
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        attempt(doing!("borrow {len} elements of {} at {address:p} on {}", type_name::<T>(), stream.device()), || {
            let bytes = checked_bytes::<T>(len)?;
            stream.live()?.device().select()?;
            if bytes > 0 {
                if !address.is_aligned() {
                    let text = format!("the address must be a multiple of {}", align_of::<T>());
                    return refuse(ErrorKind::InvalidInput, text);
                }
                check_place(stream.device(), address.cast())?;
                check_place(stream.device(), address.cast::<u8>().wrapping_add(bytes - 1))?;
            }
            let source = Source::Foreign(Box::new(owner));
            // SAFETY: the caller's promise, and the elements are aligned.
            let mut buffer =
                Self(unsafe { Elements::new(Allocation::new(stream.context(), source, address.cast(), bytes), len) });
            buffer.follow(stream)?;
            Ok(buffer)
        })
    }

    /// Makes `stream` wait for every use of a [borrowed](Self::from_raw) buffer, and drops its owner without blocking.
    /// It fails on the stream of a capture, and then blocks as a drop does. It does wait for a stream that has had guarded
    /// kernels, and fails if one of them faulted.
    ///
    /// If a graph still uses the buffer, the owner is dropped with the graph. Any other buffer is freed as usual.
    ///
    /// # Safety
    ///
    /// Whatever the owner does to the memory from now on, freeing it included, comes after the work now on `stream`. That
    /// holds for a PyTorch tensor and the stream that it was made on.
    pub unsafe fn hand_back(mut self, stream: &Stream) -> Result<()> {
        attempt(doing!("hand a buffer back on {}", stream.device()), || self.give_away(stream))?;
        if let Some(allocation) = Arc::get_mut(&mut self.0.allocation)
            && matches!(allocation.source(), Source::Foreign(_))
        {
            allocation.tracker = Tracker::default();
        }
        Ok(())
    }

    /// [`Self::follow`] for a buffer that leaves this crate, whose new user could not learn of a guarded kernel's fault.
    pub(super) fn give_away(&mut self, stream: &Stream) -> Attempt<()> {
        self.follow(stream)?;
        wait!(stream.timeline().confirm_guarded_work(), "guard_faults::")
    }

    /// Puts this point of `stream` after all earlier uses of the buffer, and before all later ones.
    pub(super) fn follow(&mut self, stream: &Stream) -> Attempt<()> {
        stream.live()?;
        stream.submit([self.view_mut().access()], |_| Ok(()))
    }
}

/// Refuses an address that is neither managed memory nor memory of `device`, which is selected.
fn check_place(device: Device, address: *const u8) -> Attempt<()> {
    match Location::of(address)? {
        Location::Managed(_) => Ok(()),
        Location::Device(ordinal) if ordinal == device.raw() => Ok(()),
        Location::Device(ordinal) => refuse(
            ErrorKind::WrongDevice,
            format!("the memory is on device {ordinal}. Use a stream of device {ordinal}"),
        ),
        _ => refuse(
            ErrorKind::InvalidInput,
            format!(
                "{address:p} is not in device or managed memory. Check the address and the length, or use \
                 Device::host_scope for host memory"
            ),
        ),
    }
}
