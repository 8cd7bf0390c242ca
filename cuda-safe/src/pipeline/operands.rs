//! The slices that a pipeline takes, and the views that its closure gets.

use std::ops::Range;
use std::slice::Iter;
use std::sync::Arc;

use bytemuck::Pod;

use crate::runtime::Allocation;
use crate::view::{View, ViewMut};

/// Marks a slice that a [`Pipeline`](crate::Pipeline) only writes, so that its old values are not uploaded.
///
/// The view of a chunk starts as zeros, and all of it is downloaded.
#[derive(Debug)]
pub struct Output<'a, T>(pub &'a mut [T]);

/// An [`Output`] whose chunks are not zeroed first. [`Output::uninit`] makes one.
#[derive(Debug)]
pub struct UninitOutput<'a, T>(&'a mut [T]);

impl<'a, T> Output<'a, T> {
    /// An output whose chunks start unset, which saves a pass over them.
    ///
    /// # Safety
    ///
    /// The pipeline's closure writes every element of each chunk that it returns `Ok` for, and reads none before that.
    pub unsafe fn uninit(slice: &'a mut [T]) -> UninitOutput<'a, T> {
        UninitOutput(slice)
    }
}

/// What a [`Pipeline`](crate::Pipeline) runs over: one of these, or a tuple of up to eight.
///
/// | operand | the closure gets | moves |
/// |---|---|---|
/// | `&[T]`, `&Vec<T>` | [`View<T>`] | up |
/// | `&mut [T]`, `&mut Vec<T>` | [`ViewMut<T>`] | up and down |
/// | [`Output<T>`], [`UninitOutput<T>`] | [`ViewMut<T>`] | down |
///
/// The trait is sealed.
pub trait Operands: Sized {
    /// The views of one chunk, in the same shape.
    type Views<'v>;

    #[doc(hidden)]
    fn list(self, columns: &mut Vec<Column>);

    /// # Safety
    ///
    /// There is a place for each column, holding `len` aligned elements that nothing else uses during `'v`.
    #[doc(hidden)]
    unsafe fn views<'v>(places: &mut Iter<'_, Place<'v>>, len: usize) -> Self::Views<'v>;
}

/// One slice, borrowed for the whole run. Other crates cannot name this type, which seals [`Operands`].
pub struct Column {
    pub(super) host: *mut u8,
    pub(super) len: usize,
    pub(super) element_bytes: usize,
    pub(super) alignment: usize,
    pub(super) start: Start,
    pub(super) downloads: bool,
}

/// What a chunk holds when the closure gets it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Uploaded,
    Zeroed,
    Unset,
}

// SAFETY: elements are plain data, and threads work on disjoint chunks.
unsafe impl Sync for Column {}

impl Column {
    fn new<T: Pod>(host: *mut T, len: usize, start: Start, downloads: bool) -> Self {
        Self { host: host.cast(), len, element_bytes: size_of::<T>(), alignment: align_of::<T>(), start, downloads }
    }

    /// The address and the size of these elements.
    pub(super) fn part(&self, range: &Range<usize>) -> (*mut u8, usize) {
        (self.host.wrapping_add(range.start * self.element_bytes), range.len() * self.element_bytes)
    }
}

/// Where a device finds a column's part of a chunk.
pub struct Place<'v> {
    pub(super) allocation: &'v Arc<Allocation>,
    pub(super) offset: usize,
}

macro_rules! slice_operand {
    ($operand:ty, $view:ident, |$slice:pat_param| $column:expr) => {
        impl<T: Pod> Operands for $operand {
            type Views<'v> = $view<'v, T>;

            fn list(self, columns: &mut Vec<Column>) {
                let $slice = self;
                columns.push($column);
            }

            unsafe fn views<'v>(places: &mut Iter<'_, Place<'v>>, len: usize) -> $view<'v, T> {
                let place = places.next().expect("a place for each column");
                // SAFETY: the caller's promise.
                unsafe { $view::new(place.allocation, place.offset, len) }
            }
        }
    };
}

slice_operand!(&[T], View, |slice| Column::new(slice.as_ptr().cast_mut(), slice.len(), Start::Uploaded, false));
slice_operand!(&Vec<T>, View, |slice| Column::new(slice.as_ptr().cast_mut(), slice.len(), Start::Uploaded, false));
slice_operand!(&mut [T], ViewMut, |slice| Column::new(slice.as_mut_ptr(), slice.len(), Start::Uploaded, true));
slice_operand!(&mut Vec<T>, ViewMut, |slice| Column::new(slice.as_mut_ptr(), slice.len(), Start::Uploaded, true));
slice_operand!(Output<'_, T>, ViewMut, |Output(slice)| Column::new(
    slice.as_mut_ptr(),
    slice.len(),
    Start::Zeroed,
    true
));
slice_operand!(UninitOutput<'_, T>, ViewMut, |UninitOutput(slice)| {
    Column::new(slice.as_mut_ptr(), slice.len(), Start::Unset, true)
});

macro_rules! tuple_operands {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Operands, $($rest: Operands),*> Operands for ($first, $($rest,)*) {
            type Views<'v> = ($first::Views<'v>, $($rest::Views<'v>,)*);

            #[expect(non_snake_case)]
            fn list(self, columns: &mut Vec<Column>) {
                let ($first, $($rest,)*) = self;
                $first.list(columns);
                $($rest.list(columns);)*
            }

            unsafe fn views<'v>(places: &mut Iter<'_, Place<'v>>, len: usize) -> Self::Views<'v> {
                // SAFETY: the caller's promise, and each member takes its places in the order that it listed them.
                unsafe { ($first::views(places, len), $($rest::views(places, len),)*) }
            }
        }
        tuple_operands!($($rest)*);
    };
}

tuple_operands!(A B C D E F G H);
