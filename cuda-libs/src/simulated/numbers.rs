//! Arrays in simulated memory whose type is known only at run time.

use std::ffi::c_void;
use std::ptr;

use cuda_safe::num_complex::{Complex32, Complex64};
use cuda_sys::simulated_libraries::Operand;

use crate::sys::cudaDataType as Type;

#[derive(Clone, Copy)]
pub(super) struct Numbers {
    address: usize,
    ty: Type,
}

impl Numbers {
    pub(super) fn new(start: *const c_void, ty: Type) -> Self {
        Self { address: start.expose_provenance(), ty }
    }

    pub(super) fn is_complex(self) -> bool {
        matches!(self.ty, Type::CUDA_C_32F | Type::CUDA_C_64F)
    }

    pub(super) fn is_double(self) -> bool {
        matches!(self.ty, Type::CUDA_R_64F | Type::CUDA_C_64F)
    }

    pub(super) fn size(self) -> usize {
        match self.ty {
            Type::CUDA_R_16F | Type::CUDA_R_16BF => 2,
            _ => 4 << usize::from(self.is_complex()) << usize::from(self.is_double()),
        }
    }

    /// The array from this element on.
    pub(super) fn skip(self, count: usize) -> Self {
        Self { address: self.address + count * self.size(), ..self }
    }

    /// For the checker: `lines` runs of `len` elements, each `step` after the last.
    pub(super) fn operand(self, (lines, len, step): (usize, usize, usize), reads: bool, writes: bool) -> Operand {
        Operand {
            address: self.address,
            pitch: step * self.size(),
            width: len * self.size(),
            height: lines,
            reads,
            writes,
        }
    }

    fn at<T>(self, index: usize) -> *mut T {
        ptr::with_exposed_provenance_mut(self.skip(index).address)
    }

    /// # Safety
    ///
    /// The element exists, and no other work writes it.
    pub(super) unsafe fn get(self, index: usize) -> Complex64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.ty {
                #[cfg(feature = "blas")]
                Type::CUDA_R_16F => (*self.at::<cuda_safe::half::f16>(index)).to_f64().into(),
                #[cfg(feature = "blas")]
                Type::CUDA_R_16BF => (*self.at::<cuda_safe::half::bf16>(index)).to_f64().into(),
                Type::CUDA_R_32F => f64::from(*self.at::<f32>(index)).into(),
                Type::CUDA_R_64F => (*self.at::<f64>(index)).into(),
                Type::CUDA_C_32F => {
                    Complex64::new((*self.at::<Complex32>(index)).re.into(), (*self.at::<Complex32>(index)).im.into())
                }
                _ => *self.at(index),
            }
        }
    }

    /// # Safety
    ///
    /// The element exists, and no other work uses it.
    pub(super) unsafe fn set(self, index: usize, value: Complex64) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.ty {
                #[cfg(feature = "blas")]
                Type::CUDA_R_16F => *self.at(index) = cuda_safe::half::f16::from_f64(value.re),
                #[cfg(feature = "blas")]
                Type::CUDA_R_16BF => *self.at(index) = cuda_safe::half::bf16::from_f64(value.re),
                Type::CUDA_R_32F => *self.at(index) = value.re as f32,
                Type::CUDA_R_64F => *self.at(index) = value.re,
                Type::CUDA_C_32F => *self.at(index) = Complex32::new(value.re as f32, value.im as f32),
                _ => *self.at(index) = value,
            }
        }
    }
}
