//! The types of element that BLAS takes.

use std::any::type_name;
use std::ffi::c_void;

use cuda_safe::half::{bf16, f16};
use cuda_safe::num_complex::{Complex32, Complex64};
use cuda_safe::{Element, Result, View};

use crate::check::invalid;
use crate::sys::cudaDataType;

/// An element of a matrix or a vector: `f16`, `bf16`, `f32`, `f64`, `Complex<f32>` or `Complex<f64>`.
pub trait Scalar: Element + Typed {
    /// The type of `alpha` and `beta`, and of sums: `f32` for the 16-bit types, and otherwise the same type.
    type Factor: Scalar;
    /// The type of a norm: the same type, or that of a complex number's parts.
    type Real: Scalar;
}

/// It cannot be named outside this crate, which seals [`Scalar`].
pub trait Typed {
    const TYPE: cudaDataType;
}

macro_rules! scalars {
    ($($scalar:ty: $name:ident, $factor:ty, $real:ty;)*) => {$(
        impl Typed for $scalar {
            const TYPE: cudaDataType = cudaDataType::$name;
        }

        impl Scalar for $scalar {
            type Factor = $factor;
            type Real = $real;
        }
    )*};
}

scalars! {
    f16: CUDA_R_16F, f32, f16;
    bf16: CUDA_R_16BF, f32, bf16;
    f32: CUDA_R_32F, f32, f32;
    f64: CUDA_R_64F, f64, f64;
    Complex32: CUDA_C_32F, Complex32, f32;
    Complex64: CUDA_C_64F, Complex64, f64;
}

pub(super) fn is_complex<T: Scalar>() -> bool {
    T::TYPE != T::Real::TYPE
}

/// A factor on the host, aligned as C++ asks of a complex number.
#[repr(C, align(16))]
pub(super) struct Aligned<T>(pub(super) T);

impl<T> Aligned<T> {
    pub(super) fn address(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

/// Where the elements start. A cast can put complex numbers where Rust allows them and CUDA does not, which is an error.
#[inline]
pub(super) fn address<T: Scalar>(view: View<'_, T>) -> Result<*mut c_void> {
    let start = view.as_ptr();
    if start.addr().is_multiple_of(size_of::<T>()) { Ok(start.cast_mut().cast()) } else { misaligned(start) }
}

#[cold]
fn misaligned<T>(start: *const T) -> Result<*mut c_void> {
    let why = format!("cuBLAS needs a multiple of {}. Copy them to a buffer of their own", size_of::<T>());
    invalid(format!("use elements of {} at {start:p}", type_name::<T>()), why)
}

/// A size, such as "the leading dimension", as cuBLAS takes it.
#[inline]
pub(super) fn integer(operation: &str, noun: &str, value: usize) -> Result<i32> {
    i32::try_from(value).or_else(|_| {
        invalid(operation, format!("{noun} is {value}, and cuBLAS takes at most {}. Work on it in parts", i32::MAX))
    })
}
