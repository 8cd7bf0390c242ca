//! CUDA's vector types, under CUDA's names and with its sizes and alignments.
//!
//! ```
//! use cuda_safe::vector::float4;
//!
//! let point = float4::from([1.0, 2.0, 3.0, 4.0]);
//! assert_eq!(point.w, 4.0);
//! assert_eq!(align_of::<float4>(), 16);
//! ```
#![allow(non_camel_case_types)]

macro_rules! vector {
    ($name:ident, $lane:ty, $align:literal, $count:literal: $($field:ident)*) => {
        #[doc = concat!("A vector of ", $count, " `", stringify!($lane), "`s, aligned to ", $align, " bytes.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C, align($align))]
        pub struct $name {
            $(#[doc = concat!("The ", stringify!($field), " component.")] pub $field: $lane,)*
        }

        const _: () = assert!(size_of::<$name>() == size_of::<[$lane; $count]>());
        // SAFETY: the fields are numbers, and the assertion above rules out padding.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl bytemuck::Pod for $name {}

        impl From<[$lane; $count]> for $name {
            fn from([$($field),*]: [$lane; $count]) -> Self {
                Self { $($field),* }
            }
        }

        impl From<$name> for [$lane; $count] {
            fn from(vector: $name) -> Self {
                [$(vector.$field),*]
            }
        }
    };
}

macro_rules! vectors {
    ($($lane:ty: $two:ident $align2:literal, $three:ident $align3:literal, $four:ident $align4:literal;)*) => {$(
        vector!($two, $lane, $align2, 2: x y);
        vector!($three, $lane, $align3, 3: x y z);
        vector!($four, $lane, $align4, 4: x y z w);
    )*};
}

vectors! {
    i8: char2 2, char3 1, char4 4;
    u8: uchar2 2, uchar3 1, uchar4 4;
    i16: short2 4, short3 2, short4 8;
    u16: ushort2 4, ushort3 2, ushort4 8;
    i32: int2 8, int3 4, int4 16;
    u32: uint2 8, uint3 4, uint4 16;
    i64: longlong2 16, longlong3 8, longlong4 16;
    u64: ulonglong2 16, ulonglong3 8, ulonglong4 16;
    f32: float2 8, float3 4, float4 16;
    f64: double2 16, double3 8, double4 16;
}

#[cfg(feature = "half")]
vector!(half2, half::f16, 4, 2: x y);
#[cfg(feature = "half")]
vector!(bfloat162, half::bf16, 4, 2: x y);
