//! A view of a pitched buffer is flat, and takes in the padding. These checks keep that from being taken for data.

use std::any::type_name;

use bytemuck::Pod;

use super::{View, ViewMut};
use crate::base::{Cause, Error, ErrorKind, Result};

/// How a view lies in a pitched buffer, in bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Rows {
    width: usize,
    pitch: usize,
    /// From the start of the view's first row.
    start: usize,
}

impl Rows {
    fn reach_padding(self, bytes: usize, count: usize, step: usize) -> bool {
        let Self { width, pitch, start } = self;
        // The runs' places in their rows repeat once one is where the first was.
        let later =
            std::iter::successors(Some(start), |at| Some((at + step % pitch) % pitch).filter(|&at| at != start));
        width < pitch && bytes > 0 && later.take(count).any(|at| at.saturating_add(bytes) > width)
    }

    fn describe<T>(self) -> String {
        // A cast can leave a row with no whole number of elements.
        let sizes = [self.width, self.pitch, self.start];
        let is_whole = sizes.iter().all(|bytes| bytes.is_multiple_of(size_of::<T>()));
        let (size, unit) = if is_whole { (size_of::<T>(), type_name::<T>()) } else { (1, "bytes") };
        let [width, pitch, start] = sizes.map(|bytes| bytes / size);
        format!("a PitchedBuffer of width {width} and pitch {pitch} (from column {start}, in {unit})")
    }
}

impl<T: Pod> View<'_, T> {
    #[inline]
    fn rows(&self) -> Option<Rows> {
        let &[width, pitch] = self.allocation.rows.get().filter(|_| self.bytes() > 0)?;
        Some(Rows { width, pitch, start: self.offset % pitch })
    }

    /// Whether the view takes in the padding of a [`PitchedBuffer`](crate::PitchedBuffer).
    #[inline]
    pub fn has_padding(&self) -> bool {
        self.rows().is_some_and(|rows| rows.reach_padding(self.bytes(), 1, 0))
    }

    /// This view, for a function that takes each element as data, such as a sum or a sort. It is an error if the view takes
    /// in the padding of a [`PitchedBuffer`](crate::PitchedBuffer).
    #[inline]
    pub fn unpadded(self) -> Result<Self> {
        self.unpadded_runs(self.len, 1, 0)
    }

    /// [`Self::unpadded`] for a function that uses only `count` runs of `len` elements, which start `step` apart.
    #[inline]
    pub fn unpadded_runs(self, len: usize, count: usize, step: usize) -> Result<Self> {
        let bytes = |elements: usize| elements.saturating_mul(size_of::<T>());
        match self.rows() {
            Some(rows) if rows.reach_padding(bytes(len), count, bytes(step)) => {
                Err(in_padding::<T>(rows, len, count, step))
            }
            _ => Ok(self),
        }
    }

    /// This view, for a function that pairs its elements with those of `other`. If either takes in
    /// padding, it is an error unless both are whole rows of [pitched buffers](crate::PitchedBuffer) of one width.
    #[inline]
    pub fn lined_up_with(self, other: View<'_, T>) -> Result<Self> {
        if (self.has_padding() || other.has_padding()) && self.rows() != other.rows() {
            return Err(out_of_line::<T>(self.rows(), other.rows()));
        }
        self.in_whole_rows()
    }

    /// This view, for a function that may treat the padding as it does the data. A view that starts or ends within a row and
    /// takes in padding is an error, since its range was probably counted without the padding.
    #[inline]
    pub(crate) fn in_whole_rows(self) -> Result<Self> {
        match self.rows() {
            Some(rows) if rows.start > 0 || !self.bytes().is_multiple_of(rows.pitch) => self.unpadded(),
            _ => Ok(self),
        }
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// See [`View::unpadded`].
    #[inline]
    pub fn unpadded(self) -> Result<Self> {
        self.0.unpadded().map(|_| self)
    }
}

#[cold]
fn in_padding<T>(rows: Rows, len: usize, count: usize, step: usize) -> Error {
    let (runs, fix) = match count {
        1 => (
            format!("{len} elements"),
            "Element x of row y is at y * pitch + x. Use its own upload or download, copy_2d, or a slice of one row",
        ),
        _ => (
            format!("{count} runs of {len} elements, {step} apart,"),
            "Keep within its width, and step by its pitch, as a matrix's leading dimension does",
        ),
    };
    let text = format!("{runs} take in the padding of {}. {fix}", rows.describe::<T>());
    Cause::new(ErrorKind::InvalidInput, text).during("use a view as data")
}

#[cold]
fn out_of_line<T>(one: Option<Rows>, other: Option<Rows>) -> Error {
    let [one, other] = [one, other].map(|rows| rows.map_or("a buffer with no padding".into(), Rows::describe::<T>));
    let text = format!("the rows of {one} do not line up with {other}. On one device, copy_2d moves a rectangle");
    Cause::new(ErrorKind::InvalidInput, text).during("pair the elements of two views")
}
