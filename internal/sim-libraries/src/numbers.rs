//! Arrays in simulated memory whose type is known only at run time.

use std::ptr;

use num_complex::{Complex32, Complex64};

use crate::runtime::Operand;

/// The values of `cudaDataType` that the libraries know.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Type {
    F32 = 0,
    F64 = 1,
    #[cfg(feature = "blas")]
    F16 = 2,
    C32 = 4,
    C64 = 5,
    #[cfg(feature = "blas")]
    Bf16 = 14,
}

impl Type {
    #[cfg(feature = "blas")]
    pub fn from_code(code: u32) -> Option<Self> {
        [Self::F32, Self::F64, Self::F16, Self::C32, Self::C64, Self::Bf16].into_iter().find(|&ty| ty as u32 == code)
    }

    #[cfg(feature = "fft")]
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C32 | Self::C64)
    }

    pub fn is_double(self) -> bool {
        matches!(self, Self::F64 | Self::C64)
    }

    pub fn size(self) -> usize {
        match self {
            #[cfg(feature = "blas")]
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 | Self::C32 => 8,
            Self::C64 => 16,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Numbers {
    pub address: usize,
    pub ty: Type,
}

impl Numbers {
    /// The array from this element on.
    #[cfg(feature = "blas")]
    pub fn skip(self, count: usize) -> Self {
        Self { address: self.address.saturating_add(count.saturating_mul(self.ty.size())), ..self }
    }

    /// For the checker: `lines` runs of `len` elements, each `step` after the last.
    pub fn operand(self, (lines, len, step): (usize, usize, usize), reads: bool, writes: bool) -> Operand {
        let [pitch, width] = [step, len].map(|count| count.saturating_mul(self.ty.size()));
        Operand { address: self.address, pitch, width, height: lines, reads, writes }
    }

    fn at<T>(self, index: usize) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address + index * size_of::<T>())
    }

    /// # Safety
    ///
    /// The element exists, and no other work writes it.
    pub unsafe fn get(self, index: usize) -> Complex64 {
        // SAFETY: the caller's promise.
        unsafe {
            match self.ty {
                #[cfg(feature = "blas")]
                Type::F16 => self.at::<half::f16>(index).read_unaligned().to_f64().into(),
                #[cfg(feature = "blas")]
                Type::Bf16 => self.at::<half::bf16>(index).read_unaligned().to_f64().into(),
                Type::F32 => f64::from(self.at::<f32>(index).read_unaligned()).into(),
                Type::F64 => self.at::<f64>(index).read_unaligned().into(),
                Type::C32 => {
                    let Complex32 { re, im } = self.at::<Complex32>(index).read_unaligned();
                    Complex64::new(re.into(), im.into())
                }
                Type::C64 => self.at::<Complex64>(index).read_unaligned(),
            }
        }
    }

    /// # Safety
    ///
    /// The element exists, and no other work uses it.
    pub unsafe fn set(self, index: usize, value: Complex64) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.ty {
                #[cfg(feature = "blas")]
                Type::F16 => self.at::<half::f16>(index).write_unaligned(half::f16::from_f64(value.re)),
                #[cfg(feature = "blas")]
                Type::Bf16 => self.at::<half::bf16>(index).write_unaligned(half::bf16::from_f64(value.re)),
                Type::F32 => self.at::<f32>(index).write_unaligned(value.re as f32),
                Type::F64 => self.at::<f64>(index).write_unaligned(value.re),
                Type::C32 => {
                    self.at::<Complex32>(index).write_unaligned(Complex32::new(value.re as f32, value.im as f32))
                }
                Type::C64 => self.at::<Complex64>(index).write_unaligned(value),
            }
        }
    }
}
