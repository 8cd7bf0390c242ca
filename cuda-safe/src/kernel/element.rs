//! The types that a declaration can name, each with a number that tells it from all others.

use std::fmt::Debug;

use bytemuck::Pod;

use crate::vector::*;

/// A type that a generic kernel can have an instance for: a number, a vector, an array, or a struct of a `kernels!`.
///
/// It is the one bound that a caller's generic function needs. A call for which the kernel's `#[instances]` lists no
/// instance stops the build.
pub trait Element: Declared + Pod + Debug + Send + Sync {}

impl<T: Declared + Pod + Debug + Send + Sync> Element for T {}

/// # Safety
///
/// Two types have the same `ID` only if C++ has one type for both.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "use a number, a vector like `float4`, an array, or a struct or an enum of a `kernels!`"
)]
pub unsafe trait Declared {
    /// The type's number.
    const ID: u64;
    /// The alignment that C++ asks of it, if that is more than Rust's.
    const ALIGN: usize = 1;
}

/// The number of an array of this length, or of a pointer, whose tag is past every length.
pub const fn compound_id(inner: u64, tag: u64) -> u64 {
    let mixed = (inner.rotate_left(23) ^ tag).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ mixed >> 29
}

const fn named_id(name: &str) -> u64 {
    let (mut id, mut rest) = (0, name.as_bytes());
    while let [first, others @ ..] = rest {
        (id, rest) = (compound_id(id, *first as u64), others);
    }
    id
}

/// The place of `wanted` in a kernel's list of instances.
pub const fn position<const N: usize>(instances: &[[i128; N]], wanted: [i128; N]) -> Option<usize> {
    let (mut index, mut matched) = (0, 0);
    while index < instances.len() && matched < N {
        (index, matched) =
            if instances[index][matched] == wanted[matched] { (index, matched + 1) } else { (index + 1, 0) };
    }
    if matched == N { Some(index) } else { None }
}

macro_rules! declared {
    ($($ty:ty $(: $align:literal)?),*) => {$(
        // SAFETY: each has a name of its own.
        unsafe impl Declared for $ty {
            const ID: u64 = named_id(stringify!($ty));
            $(const ALIGN: usize = $align;)?
        }
    )*};
}

declared!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f32, f64, bool, std::ffi::c_void);
declared!(char2, char3, char4, uchar2, uchar3, uchar4, short2, short3, short4, ushort2, ushort3, ushort4);
declared!(int2, int3, int4, uint2, uint3, uint4, float2, float3, float4, double2, double3, double4);
declared!(longlong2, longlong3, longlong4, ulonglong2, ulonglong3, ulonglong4);
#[cfg(feature = "half")]
declared!(half::f16, half::bf16, half2, bfloat162);
#[cfg(feature = "num-complex")]
declared!(num_complex::Complex32: 8, num_complex::Complex64: 16);

// SAFETY: the number depends on the element and the length.
unsafe impl<T: Declared, const N: usize> Declared for [T; N] {
    const ID: u64 = compound_id(T::ID, N as u64);
    const ALIGN: usize = T::ALIGN;
}

// SAFETY: the number depends on the target and the constness.
unsafe impl<T: Declared> Declared for *const T {
    const ID: u64 = compound_id(T::ID, u64::MAX);
}

// SAFETY: as above.
unsafe impl<T: Declared> Declared for *mut T {
    const ID: u64 = compound_id(T::ID, u64::MAX - 1);
}
