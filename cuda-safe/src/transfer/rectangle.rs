//! Two-dimensional copies.

use bytemuck::Pod;
use cuda_sys::{cudaError, cudaMemcpyKind, cudaStream_t};

use super::RawCopy;
use crate::base::{Attempt, ErrorKind, Result, attempt, observe, refuse};
use crate::stream::Stream;
use crate::view::{View, ViewMut};

impl Stream {
    /// Queues a copy of a rectangle whose corner is the first element of each view. It fails if a pitch is less than
    /// the width, or the rectangle ends past a view or takes in a pitched buffer's padding.
    #[doc(alias = "cudaMemcpy2DAsync")]
    pub fn copy_2d<'a, 'b, T: Pod>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'b, T>>,
        shape: Rectangle,
    ) -> Result<()> {
        let (from, mut to) = (from.into(), to.into());
        attempt(doing!("copy {shape:?} on {}", self.device()), || {
            let (from_len, to_len) = shape.extents(from.len(), to.len())?;
            let (from, mut to) = (from.slice(..from_len)?, to.slice_mut(..to_len)?);
            from.unpadded_runs(shape.width, shape.height, shape.from_pitch)?;
            to.view().unpadded_runs(shape.width, shape.height, shape.to_pitch)?;
            let target = to.as_mut_ptr();
            // SAFETY: the views are the extents, and are kept until the copy ends.
            self.submit([from.access(), to.access()], |stream| unsafe { shape.enqueue(target, from.as_ptr(), stream) })
        })
    }
}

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
    fn extents(self, from_len: usize, to_len: usize) -> Attempt<(usize, usize)> {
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
        let enqueue = || unsafe {
            call!(cudaMemcpy2DAsync(to.cast(), to_pitch, from.cast(), from_pitch, width, self.height, kind, stream))
        };
        match observe(stream, || RawCopy::new(to, from, self.width * self.height).work(), enqueue) {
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
            RawCopy::new(to, from, self.width).enqueue_in_parts(stream)
        })
    }
}
