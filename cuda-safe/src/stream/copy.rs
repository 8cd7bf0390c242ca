//! Copies to, from and between buffers.

use std::any::type_name;

use bytemuck::Pod;
use cuda_sys::{cudaError, cudaMemcpyKind, cudaStream_t};

use super::Stream;
use crate::device::Device;
use crate::error::{Attempt, ErrorKind, Result, attempt, refuse};
use crate::memory::{View, ViewMut, host_vec};
use crate::process;
use crate::profile::hooks;
use crate::transfer::{self, enqueue_copy, enqueue_slice_copy};

/// The shape of a two-dimensional copy, in elements. A pitch is the distance from the start of a row to that of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rectangle {
    /// Elements to copy from each row.
    pub width: usize,
    /// Rows to copy.
    pub height: usize,
    /// The source's pitch.
    pub from_pitch: usize,
    /// The destination's pitch.
    pub to_pitch: usize,
}

impl Rectangle {
    /// The elements of the source and of the destination from the rectangle's first to its last.
    pub(crate) fn extents(self, from_len: usize, to_len: usize) -> Attempt<(usize, usize)> {
        let extent = |side: &str, pitch: usize, len: usize| {
            if self.width == 0 || self.height == 0 {
                return Ok(0);
            }
            if pitch < self.width {
                return refuse(ErrorKind::InvalidInput, format!("the {side}'s pitch is less than the width"));
            }
            match (self.height - 1).checked_mul(pitch).and_then(|start| start.checked_add(self.width)) {
                Some(extent) if extent <= len => Ok(extent),
                _ => refuse(ErrorKind::InvalidInput, format!("the last row ends past the {side}'s {len} elements")),
            }
        };
        Ok((extent("source", self.from_pitch, from_len)?, extent("destination", self.to_pitch, to_len)?))
    }

    /// # Safety
    ///
    /// Both pointers are valid for their [`Self::extents`] until the copy ends, and `stream` is live.
    pub(crate) unsafe fn enqueue<T>(self, to: *mut T, from: *const T, stream: cudaStream_t) -> Attempt<()> {
        let size = size_of::<T>();
        if self.width == 0 || self.height == 0 || size == 0 {
            return Ok(());
        }
        // CUDA takes no pitch past 2 GiB. Rows that far apart are few, so they go one by one.
        if self.from_pitch.max(self.to_pitch) > i32::MAX as usize / size {
            // SAFETY: the caller's promise.
            return unsafe { self.enqueue_rows(to, from, stream) };
        }
        let [to_pitch, from_pitch, width] = [self.to_pitch, self.from_pitch, self.width].map(|count| count * size);
        let kind = cudaMemcpyKind::cudaMemcpyDefault;
        // SAFETY: the caller's promise.
        match hooks::copy(stream, (to.cast(), from.cast(), width * self.height), || unsafe {
            call!(cudaMemcpy2DAsync(to.cast(), to_pitch, from.cast(), from_pitch, width, self.height, kind, stream))
        }) {
            // Nor does it take a slice that is only partly registered.
            // SAFETY: the caller's promise.
            Err(cause) if cause.is(cudaError::cudaErrorInvalidValue) => unsafe { self.enqueue_rows(to, from, stream) },
            outcome => outcome,
        }
    }

    /// # Safety
    ///
    /// As for [`Self::enqueue`].
    unsafe fn enqueue_rows<T>(self, to: *mut T, from: *const T, stream: cudaStream_t) -> Attempt<()> {
        // SAFETY: each row is within the extents.
        (0..self.height).try_for_each(|row| unsafe {
            let (to, from) = (to.add(row * self.to_pitch), from.add(row * self.from_pitch));
            enqueue_slice_copy(to.cast(), from.cast(), self.width * size_of::<T>(), stream)
        })
    }
}

fn same_length(from: usize, to: usize) -> Attempt<()> {
    if from == to {
        return Ok(());
    }
    let text = format!("the source has {from} elements and the destination has {to}. Slice them to the same length");
    refuse(ErrorKind::InvalidInput, text)
}

impl Stream {
    fn describe<T>(&self, verb: &str, len: usize) -> String {
        format!("{verb} {len} elements of {} on {}", type_name::<T>(), self.device())
    }

    /// Copies a host slice into `to`, and blocks until that and this stream's earlier work have ended.
    ///
    /// A large slice is staged through pinned memory by [several threads](crate::copy_threads), at nearly the speed of
    /// the bus. To go on while data moves, [`copy`](Self::copy) from a [`PinnedBuffer`](crate::PinnedBuffer).
    #[doc(alias = "cudaMemcpy", alias = "cudaMemcpyHostToDevice")]
    pub fn upload<'a, T: Pod>(&self, from: &[T], to: impl Into<ViewMut<'a, T>>) -> Result<()> {
        let to = to.into();
        attempt(
            || self.describe::<T>("upload", from.len()),
            || same_length(from.len(), to.len()).and_then(|()| transfer::upload(self, from, to)),
        )
    }

    /// Copies `from` into a host slice, and blocks until that has ended. It is staged like [`Self::upload`].
    #[doc(alias = "cudaMemcpy", alias = "cudaMemcpyDeviceToHost")]
    pub fn download<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, to: &mut [T]) -> Result<()> {
        let from = from.into();
        attempt(
            || self.describe::<T>("download", from.len()),
            || {
                same_length(from.len(), to.len())
                    .and_then(|()| transfer::download(self, from, to))
                    .and_then(|()| self.verdict())
            },
        )
    }

    /// [Downloads](Self::download) into a new vector.
    pub fn to_vec<'a, T: Pod>(&self, from: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut vector = host_vec(from.len())?;
        self.download(from, &mut vector)?;
        Ok(vector)
    }

    /// Queues a copy between device, pinned, registered or managed memory, in any direction.
    #[doc(alias = "cudaMemcpyAsync")]
    pub fn copy<'a, 'b, T: Pod>(&self, from: impl Into<View<'a, T>>, to: impl Into<ViewMut<'b, T>>) -> Result<()> {
        let (from, mut to) = (from.into(), to.into());
        attempt(
            || self.describe::<T>("copy", from.len()),
            || {
                same_length(from.len(), to.len())?;
                let target = to.as_mut_ptr().cast();
                // SAFETY: the views have this size and cannot overlap, and are kept until the copy ends.
                let copy = |stream| unsafe { enqueue_copy(target, from.as_ptr().cast(), from.bytes(), stream) };
                self.submit([from.access(), to.access()], copy)
            },
        )
    }

    /// Like [`Self::copy`], but the two sides may be on any devices. It needs no peer access, and is faster with it.
    #[doc(alias = "cudaMemcpyPeerAsync")]
    pub fn copy_peer<'a, 'b, T: Pod>(&self, from: impl Into<View<'a, T>>, to: impl Into<ViewMut<'b, T>>) -> Result<()> {
        let (from, mut to) = (from.into(), to.into());
        let homes = [from.device(), to.device()];
        let is_plain = |home| home == self.device() || (homes.contains(&None) && self.context().reaches(home));
        if from.bytes() == 0 || process::is_forked() || homes.into_iter().flatten().all(is_plain) {
            return self.copy(from, to);
        }
        let place = |home: Option<Device>| home.map_or("host or managed memory".into(), |device| device.to_string());
        let (len, (target, origin, bytes)) = (from.len(), (to.as_mut_ptr().cast(), from.as_ptr().cast(), from.bytes()));
        attempt(
            || format!("copy {len} elements of {} from {} to {}", type_name::<T>(), place(homes[0]), place(homes[1])),
            || {
                same_length(len, to.len())?;
                if self.captured.is_some() {
                    let text = "a graph cannot hold a peer copy. Call enable_peer_access, and record Stream::copy";
                    return refuse(ErrorKind::NotCapturable, text);
                }
                self.submit_across_devices([from.access(), to.access()].into_iter(), |stream| {
                    let [Some(source), Some(destination)] = homes else {
                        // SAFETY: as in `copy`.
                        return unsafe { enqueue_copy(target, origin, bytes, stream) };
                    };
                    // SAFETY: as in `copy`.
                    hooks::copy(stream, (target, origin, bytes), || unsafe {
                        let (to, from) = (target.cast(), origin.cast());
                        call!(cudaMemcpyPeerAsync(to, destination.raw(), from, source.raw(), bytes, stream))
                    })
                })
            },
        )
    }

    /// Queues a copy of a rectangle whose corner is the first element of each view.
    #[doc(alias = "cudaMemcpy2DAsync")]
    pub fn copy_2d<'a, 'b, T: Pod>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'b, T>>,
        shape: Rectangle,
    ) -> Result<()> {
        let (from, mut to) = (from.into(), to.into());
        attempt(
            || format!("copy {shape:?} on {}", self.device()),
            || {
                let (from_len, to_len) = shape.extents(from.len(), to.len())?;
                let (from, mut to) = (from.slice(..from_len)?, to.slice_mut(..to_len)?);
                let target = to.as_mut_ptr();
                // SAFETY: the views are the extents, and are kept until the copy ends.
                self.submit([from.access(), to.access()], |stream| unsafe {
                    shape.enqueue(target, from.as_ptr(), stream)
                })
            },
        )
    }
}
