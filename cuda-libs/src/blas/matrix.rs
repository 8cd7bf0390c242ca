//! Buffers as matrices, checked once against their layouts.

use cuda_safe::{Result, View, ViewMut};

use super::Layout;
use super::scalar::{Scalar, is_complex};
use crate::check::invalid;

/// A matrix to read, or a batch of them.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T: Scalar> {
    /// Exactly the elements that the layout spans.
    pub(super) view: View<'a, T>,
    pub(super) layout: Layout,
    pub(super) is_conjugate: bool,
}

/// A matrix to write, or a batch of them that do not overlap. Pass `&mut matrix` to use it again.
#[derive(Debug)]
pub struct MatrixMut<'a, T: Scalar> {
    /// Exactly the elements that the layout spans.
    pub(super) view: ViewMut<'a, T>,
    pub(super) layout: Layout,
}

macro_rules! matrix_methods {
    ($matrix:ident, $view:ident) => {
        impl<'a, T: Scalar> $matrix<'a, T> {
            /// The whole of `data`, one row after another. Any other length is an error.
            #[inline]
            pub fn row_major(data: impl Into<$view<'a, T>>, rows: usize, columns: usize) -> Result<Self> {
                Self::whole(data.into(), Layout::row_major(rows, columns))
            }

            /// The whole of `data`, one column after another. Any other length is an error.
            #[inline]
            pub fn column_major(data: impl Into<$view<'a, T>>, rows: usize, columns: usize) -> Result<Self> {
                Self::whole(data.into(), Layout::column_major(rows, columns))
            }

            #[inline]
            fn whole(view: $view<'a, T>, layout: Layout) -> Result<Self> {
                let (len, needed) = (view.len(), layout.rows as u128 * layout.columns as u128);
                if len as u128 != needed {
                    let why =
                        format!("it has {needed}. For a part of a buffer, pass a slice, or give `new` a `Layout`");
                    return invalid(format!("view {len} elements as {layout}"), why);
                }
                Self::new(view, layout)
            }

            /// The same elements, with rows and columns swapped. Nothing is copied.
            #[must_use]
            pub fn transposed(self) -> Self {
                Self { layout: self.layout.transposed(), ..self }
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.layout.rows
            }

            /// The number of columns.
            pub fn columns(&self) -> usize {
                self.layout.columns
            }
        }
    };
}

matrix_methods!(Matrix, View);
matrix_methods!(MatrixMut, ViewMut);

impl<'a, T: Scalar> Matrix<'a, T> {
    /// The elements that `layout` picks from the start of `data`. It fails if they reach past its end, or into the padding
    /// of a pitched buffer, whose pitch is the [leading dimension](Layout::leading).
    #[inline]
    pub fn new(data: impl Into<View<'a, T>>, layout: Layout) -> Result<Self> {
        let view = data.into();
        Ok(Self { view: view.slice(..layout.span(view, false)?)?, layout, is_conjugate: false })
    }

    /// The conjugate transpose. Nothing is copied.
    #[must_use]
    pub fn adjoint(self) -> Self {
        Self { is_conjugate: is_complex::<T>() && !self.is_conjugate, ..self.transposed() }
    }
}

impl<'a, T: Scalar> MatrixMut<'a, T> {
    /// The elements that `layout` picks from the start of `data`. It fails if they reach past its end, or if the matrices
    /// of a batch overlap.
    #[inline]
    pub fn new(data: impl Into<ViewMut<'a, T>>, layout: Layout) -> Result<Self> {
        let view = data.into();
        let span = layout.span(view.view(), true)?;
        Ok(Self { view: view.into_slice(..span)?, layout })
    }

    /// The same matrix, to read.
    pub fn matrix(&self) -> Matrix<'_, T> {
        Matrix { view: self.view.view(), layout: self.layout, is_conjugate: false }
    }
}

impl<'a, T: Scalar> From<&'a mut MatrixMut<'_, T>> for MatrixMut<'a, T> {
    fn from(matrix: &'a mut MatrixMut<'_, T>) -> Self {
        Self { view: matrix.view.view_mut(), layout: matrix.layout }
    }
}
