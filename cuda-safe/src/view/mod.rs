//! Borrowed ranges of a buffer: what `&[T]` and `&mut [T]` are to a `Vec`.

mod padding;

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;

use crate::base::{Cause, ErrorKind, Result};
use crate::runtime::{Access, Allocation, Device, Span};

/// Elements that kernels and copies may read, in device, pinned, registered or managed memory.
///
/// Functions take `impl Into<View>`, so `&buffer` does for the whole of one.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    allocation: &'a Arc<Allocation>,
    /// In bytes. The elements are aligned, and lie within the allocation.
    offset: usize,
    len: usize,
    elements: PhantomData<&'a [T]>,
}

/// Elements that kernels and copies may write. No other view overlaps it.
///
/// Functions take `impl Into<ViewMut>`, so `&mut buffer` does for the whole of one, and `&mut view` to use a view again.
pub struct ViewMut<'a, T>(View<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Pod> View<'a, T> {
    /// # Safety
    ///
    /// The elements are aligned and lie within the allocation, and no mutable view or slice overlaps them during `'a`.
    #[inline]
    pub(crate) unsafe fn new(allocation: &'a Arc<Allocation>, offset: usize, len: usize) -> Self {
        Self { allocation, offset, len, elements: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds the memory, or `None` if every device can use it.
    pub fn device(&self) -> Option<Device> {
        self.allocation.home()
    }

    /// Whether the memory is pinned or registered, so that a kernel reaches it across the bus.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        self.allocation.is_on_host()
    }

    /// The address of the first element, as a device sees it. Work done through it is not kept in order.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.allocation.address().wrapping_add(self.offset).cast()
    }

    /// A part of this view. A range that does not fit is an error.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            let text = format!("the range must run forwards within 0..{}", self.len);
            return Err(Cause::new(ErrorKind::InvalidInput, text).during(format!("take the elements {start}..{end}")));
        }
        Ok(Self { offset: self.offset + start as usize * size_of::<T>(), len: (end - start) as usize, ..self })
    }

    /// Consecutive parts of `size` elements, of which the last may be shorter. A size of 0 is an error.
    pub fn chunks(self, size: usize) -> Result<impl ExactSizeIterator<Item = Self> + DoubleEndedIterator> {
        if size == 0 {
            return Err(Cause::new(ErrorKind::InvalidInput, "pick a size above 0").during("take chunks of 0 elements"));
        }
        Ok((0..self.len).step_by(size).map(move |start| Self {
            offset: self.offset + start * size_of::<T>(),
            len: size.min(self.len - start),
            ..self
        }))
    }

    /// The same bytes as elements of another type. They must be aligned for it, and a whole number of them. Anything
    /// else is an error.
    pub fn cast<U: Pod>(self) -> Result<View<'a, U>> {
        let (size, align) = (size_of::<U>(), align_of::<U>());
        if size == 0 || !self.bytes().is_multiple_of(size) || !self.as_ptr().cast::<U>().is_aligned() {
            let text = format!(
                "its {} bytes at {:p} must be a multiple of {size} bytes, at a multiple of {align}",
                self.bytes(),
                self.as_ptr()
            );
            let operation = format!("cast a view of {} to {}", type_name::<T>(), type_name::<U>());
            return Err(Cause::new(ErrorKind::InvalidInput, text).during(operation));
        }
        // SAFETY: they are the same bytes, checked above for the new type.
        Ok(unsafe { View::new(self.allocation, self.offset, self.bytes() / size) })
    }

    /// # Safety
    ///
    /// The elements are borrowed exclusively during `'a`.
    #[inline]
    pub(crate) unsafe fn assume_exclusive(self) -> ViewMut<'a, T> {
        ViewMut(self, PhantomData)
    }

    pub(crate) fn describe(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name).field("len", &self.len).field("device", &self.device()).finish_non_exhaustive()
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    #[inline]
    fn span(&self, writes: bool) -> Span {
        Span::new(self.offset..self.offset + self.bytes(), writes)
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'a> {
        self.access_for(false)
    }

    /// To write, the caller must hold the exclusive borrow that this view came from.
    #[inline]
    pub(crate) fn access_for(&self, writes: bool) -> Access<'a> {
        Access::borrowed(self.allocation, self.span(writes))
    }
}

impl<'a, T: Pod> ViewMut<'a, T> {
    /// # Safety
    ///
    /// As for [`View::new`], and no other view or slice overlaps the elements during `'a`.
    #[inline]
    pub(crate) unsafe fn new(allocation: &'a Arc<Allocation>, offset: usize, len: usize) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { View::new(allocation, offset, len) }, PhantomData)
    }

    /// The device that holds the memory, or `None` if every device can use it.
    pub fn device(&self) -> Option<Device> {
        self.0.device()
    }

    /// Whether the memory is pinned or registered, so that a kernel reaches it across the bus.
    #[inline]
    pub fn is_on_host(&self) -> bool {
        self.0.is_on_host()
    }

    /// The address of the first element, as a device sees it. Work done through it is not kept in order.
    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.0.as_ptr()
    }

    /// Like [`Self::as_ptr`], for writing.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.as_ptr().cast_mut()
    }

    /// Like [`Self::slice_mut`], but the part lives as long as this view would have.
    pub fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(Self(self.0.slice(range)?, PhantomData))
    }

    /// Like [`Self::split_at_mut`], but the parts live as long as this view would have.
    pub fn into_split_at(self, mid: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.slice(..mid)?, PhantomData), Self(self.0.slice(mid..)?, PhantomData)))
    }

    /// Like [`Self::chunks_mut`], but the parts live as long as this view would have.
    pub fn into_chunks(self, size: usize) -> Result<impl ExactSizeIterator<Item = Self> + DoubleEndedIterator> {
        Ok(self.0.chunks(size)?.map(|part| Self(part, PhantomData)))
    }

    /// See [`View::cast`].
    pub fn cast<U: Pod>(self) -> Result<ViewMut<'a, U>> {
        Ok(ViewMut(self.0.cast()?, PhantomData))
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        Access::borrowed(self.0.allocation, self.0.span(true))
    }

    pub(crate) fn into_access(self) -> Access<'a> {
        Access::borrowed(self.0.allocation, self.0.span(true))
    }
}

/// Gives a type that is the only way to its elements the methods of a slice, and its conversions to views. The
/// closure gives the view of the whole.
macro_rules! viewable {
    ($name:ident $(<$life:lifetime>)?, |$owner:ident| $whole:expr) => {
        impl<T: bytemuck::Pod> $name<$($life,)? T> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.view().len()
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// All the elements, for reading.
            #[inline]
            pub fn view(&self) -> $crate::view::View<'_, T> {
                let $owner = self;
                $whole
            }

            /// All the elements, for writing.
            #[inline]
            pub fn view_mut(&mut self) -> $crate::view::ViewMut<'_, T> {
                // SAFETY: `self` is the only way to the elements, and is borrowed exclusively.
                unsafe { self.view().assume_exclusive() }
            }

            /// Some of the elements, for reading. A range that does not fit is an error.
            pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> $crate::base::Result<$crate::view::View<'_, T>> {
                self.view().slice(range)
            }

            /// Some of the elements, for writing. A range that does not fit is an error.
            pub fn slice_mut(
                &mut self,
                range: impl std::ops::RangeBounds<usize>,
            ) -> $crate::base::Result<$crate::view::ViewMut<'_, T>> {
                self.view_mut().into_slice(range)
            }

            /// The elements before `mid` and those from it on. Two streams can write the two at the same time. A `mid`
            /// past the end is an error.
            pub fn split_at_mut(
                &mut self,
                mid: usize,
            ) -> $crate::base::Result<($crate::view::ViewMut<'_, T>, $crate::view::ViewMut<'_, T>)> {
                self.view_mut().into_split_at(mid)
            }

            /// Consecutive parts of `size` elements, of which the last may be shorter. A size of 0 is an error.
            pub fn chunks(
                &self,
                size: usize,
            ) -> $crate::base::Result<impl ExactSizeIterator<Item = $crate::view::View<'_, T>> + DoubleEndedIterator> {
                self.view().chunks(size)
            }

            /// [`Self::chunks`] for writing. Several streams can write them at the same time.
            pub fn chunks_mut(
                &mut self,
                size: usize,
            ) -> $crate::base::Result<impl ExactSizeIterator<Item = $crate::view::ViewMut<'_, T>> + DoubleEndedIterator> {
                self.view_mut().into_chunks(size)
            }
        }

        impl<'v, T: bytemuck::Pod> From<&'v $name<$($life,)? T>> for $crate::view::View<'v, T> {
            #[inline]
            fn from(whole: &'v $name<$($life,)? T>) -> Self {
                whole.view()
            }
        }

        impl<'v, T: bytemuck::Pod> From<&'v mut $name<$($life,)? T>> for $crate::view::ViewMut<'v, T> {
            #[inline]
            fn from(whole: &'v mut $name<$($life,)? T>) -> Self {
                whole.view_mut()
            }
        }

        impl<T: bytemuck::Pod> std::fmt::Debug for $name<$($life,)? T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.view().describe(stringify!($name), f)
            }
        }
    };
}

viewable!(ViewMut<'_>, |view| view.0);

impl<'a, T: Pod> From<&View<'a, T>> for View<'a, T> {
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T: Pod> From<ViewMut<'a, T>> for View<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        view.0
    }
}

impl<T: Pod> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe("View", f)
    }
}

/// A whole allocation as elements of one type: the inside of every buffer.
pub(crate) struct Elements<T> {
    pub(crate) allocation: Arc<Allocation>,
    len: usize,
    elements: PhantomData<T>,
}

impl<T: Pod> Elements<T> {
    /// # Safety
    ///
    /// The allocation holds `len` aligned elements, and nothing else makes views of it.
    pub(crate) unsafe fn new(allocation: Arc<Allocation>, len: usize) -> Self {
        Self { allocation, len, elements: PhantomData }
    }

    #[inline]
    pub(crate) fn view(&self) -> View<'_, T> {
        // SAFETY: the promise made to `new`. Mutable views need an exclusive borrow of the owner of `self`.
        unsafe { View::new(&self.allocation, 0, self.len) }
    }
}
