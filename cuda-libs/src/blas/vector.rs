//! Vectors, and the operations on them alone.

use cuda_safe::interop::Use;
use cuda_safe::{Result, Stream, View, ViewMut, Zeroable};

use super::scalar::{Aligned, Scalar, Typed, address, integer, is_complex};
use super::session::{self, ON_DEVICE, ON_HOST};
use crate::check::{has_len, invalid};

/// Evenly spaced elements to read. Any buffer or view converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Vector<'a, T: Scalar> {
    pub(super) view: View<'a, T>,
    step: usize,
}

/// Evenly spaced elements to write. Any mutable buffer or view converts to one.
#[derive(Debug)]
pub struct VectorMut<'a, T: Scalar> {
    pub(super) view: ViewMut<'a, T>,
    step: usize,
}

macro_rules! vector_methods {
    ($vector:ident, $view:ident) => {
        impl<'a, T: Scalar> $vector<'a, T> {
            /// The first element of `data` and each `step`th after it, as [`Iterator::step_by`] gives them. A step of 0 is
            /// an error.
            pub fn strided(data: impl Into<$view<'a, T>>, step: usize) -> Result<Self> {
                if step == 0 {
                    return invalid("view a vector with a step of 0", "pick a step above 0");
                }
                Ok(Self { view: data.into(), step })
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.view.len().div_ceil(self.step)
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.view.is_empty()
            }
        }

        impl<'a, T: Scalar, V: Into<$view<'a, T>>> From<V> for $vector<'a, T> {
            fn from(data: V) -> Self {
                Self { view: data.into(), step: 1 }
            }
        }
    };
}

vector_methods!(Vector, View);
vector_methods!(VectorMut, ViewMut);

impl<T: Scalar> Vector<'_, T> {
    /// The length and the step. cuBLAS multiplies the two in an `int`.
    pub(super) fn sizes(&self, operation: &str) -> Result<(i32, i32)> {
        if self.step == 1 { self.view.unpadded() } else { self.view.unpadded_runs(1, self.len(), self.step) }?;
        let (len, step) = (self.len(), if self.len() > 1 { self.step } else { 1 });
        integer(operation, "a vector's length times its step", len * step).map(|_| (len as i32, step as i32))
    }
}

impl<T: Scalar> VectorMut<'_, T> {
    pub(super) fn vector(&self) -> Vector<'_, T> {
        Vector { view: self.view.view(), step: self.step }
    }
}

/// `y += alpha x`. It fails if the lengths differ, or are past `i32::MAX`.
#[doc(alias = "cublasAxpyEx", alias = "cublasSaxpy")]
pub fn axpy<'x, 'y, T: Scalar>(
    stream: &Stream,
    alpha: T::Factor,
    x: impl Into<Vector<'x, T>>,
    y: impl Into<VectorMut<'y, T>>,
) -> Result<()> {
    let (x, y, alpha, operation) = (x.into(), y.into(), Aligned(alpha), "add a multiple of a vector");
    let ((n, incx), (_, incy)) = (x.sizes(operation)?, y.vector().sizes(operation)?);
    has_len(operation, "`y`", y.len(), x.len())?;
    if n == 0 {
        return stream.fill(y.view, T::zeroed());
    }
    let (px, py, ty, sum) = (address(x.view)?, address(y.view.view())?, T::TYPE, T::Factor::TYPE);
    // SAFETY: both have `n` elements at their steps.
    unsafe {
        session::call(stream, "axpy", ON_HOST, [Use::read(x.view), Use::write(y.view), Use::NONE], |cublas, handle| {
            cublas.cublasAxpyEx(handle, n, alpha.address(), sum, px, ty, incx, py, ty, incy, sum)
        })
    }
}

/// `x *= alpha`. It fails if the length is past `i32::MAX`.
#[doc(alias = "cublasScalEx", alias = "cublasSscal")]
pub fn scal<'x, T: Scalar>(stream: &Stream, alpha: T::Factor, x: impl Into<VectorMut<'x, T>>) -> Result<()> {
    let (x, alpha) = (x.into(), Aligned(alpha));
    let ((n, incx), px, sum) = (x.vector().sizes("scale a vector")?, address(x.view.view())?, T::Factor::TYPE);
    if n == 0 {
        return stream.fill(x.view, T::zeroed());
    }
    // SAFETY: it has `n` elements at its step.
    unsafe {
        session::call(stream, "scal", ON_HOST, [Use::write(x.view), Use::NONE, Use::NONE], |cublas, handle| {
            cublas.cublasScalEx(handle, n, alpha.address(), sum, px, T::TYPE, incx, sum)
        })
    }
}

/// Writes the sum of `x[i] y[i]` to the one element of `result`, so that the host need not wait. It fails as [`axpy`] does.
#[doc(alias = "cublasDotEx", alias = "cublasSdot", alias = "dotu")]
pub fn dot<'x, 'y, 'r, T: Scalar>(
    stream: &Stream,
    x: impl Into<Vector<'x, T>>,
    y: impl Into<Vector<'y, T>>,
    result: impl Into<ViewMut<'r, T>>,
) -> Result<()> {
    inner_product(stream, false, x.into(), y.into(), result.into())
}

/// [`dot`] with the complex conjugate of `x`.
#[doc(alias = "cublasDotcEx", alias = "vdot")]
pub fn dotc<'x, 'y, 'r, T: Scalar>(
    stream: &Stream,
    x: impl Into<Vector<'x, T>>,
    y: impl Into<Vector<'y, T>>,
    result: impl Into<ViewMut<'r, T>>,
) -> Result<()> {
    inner_product(stream, is_complex::<T>(), x.into(), y.into(), result.into())
}

fn inner_product<T: Scalar>(
    stream: &Stream,
    conjugates: bool,
    x: Vector<'_, T>,
    y: Vector<'_, T>,
    result: ViewMut<'_, T>,
) -> Result<()> {
    let operation = "take a dot product";
    let ((n, incx), (_, incy)) = (x.sizes(operation)?, y.sizes(operation)?);
    has_len(operation, "`y`", y.len(), x.len())?;
    has_len(operation, "the result", result.view().unpadded()?.len(), 1)?;
    if n == 0 {
        return stream.fill(result, T::zeroed());
    }
    let (px, py, out, ty) = (address(x.view)?, address(y.view)?, address(result.view())?, T::TYPE);
    let memory = [Use::read(x.view), Use::read(y.view), Use::write(result)];
    // SAFETY: both have `n` elements at their steps, and the result has one.
    unsafe {
        session::call(stream, if conjugates { "dotc" } else { "dot" }, ON_DEVICE, memory, |cublas, handle| {
            let function = if conjugates { cublas.cublasDotcEx } else { cublas.cublasDotEx };
            function(handle, n, px, ty, incx, py, ty, incy, out, ty, T::Factor::TYPE)
        })
    }
}

/// Writes the Euclidean norm of `x` to the one element of `result`. It fails if the length is past `i32::MAX`.
#[doc(alias = "cublasNrm2Ex", alias = "cublasSnrm2", alias = "norm")]
pub fn nrm2<'x, 'r, T: Scalar>(
    stream: &Stream,
    x: impl Into<Vector<'x, T>>,
    result: impl Into<ViewMut<'r, T::Real>>,
) -> Result<()> {
    let (x, result, operation) = (x.into(), result.into().unpadded()?, "take a norm");
    has_len(operation, "the result", result.len(), 1)?;
    let ((n, incx), px, out) = (x.sizes(operation)?, address(x.view)?, address(result.view())?);
    if n == 0 {
        return stream.fill(result, Zeroable::zeroed());
    }
    // SAFETY: it has `n` elements at its step, and the result has one.
    unsafe {
        session::call(
            stream,
            "nrm2",
            ON_DEVICE,
            [Use::read(x.view), Use::write(result), Use::NONE],
            |cublas, handle| {
                cublas.cublasNrm2Ex(handle, n, px, T::TYPE, incx, out, T::Real::TYPE, <T::Real as Scalar>::Factor::TYPE)
            },
        )
    }
}
