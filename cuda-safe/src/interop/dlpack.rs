//! The C structs of DLPack, the format in which array libraries exchange tensors. [`Tensor`](super::Tensor) reads and
//! makes them.

use std::ffi::c_void;

use bytemuck::Pod;

/// [`DLDevice::device_type`] of a GPU's memory.
pub const DEVICE_CUDA: i32 = 2;
/// [`DLDevice::device_type`] of CUDA's managed memory.
pub const DEVICE_CUDA_MANAGED: i32 = 13;
/// The bit of [`DLManagedTensorVersioned::flags`] that forbids writing.
pub const FLAG_READ_ONLY: u64 = 1;

/// Where a tensor's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    /// The kind of memory, such as [`DEVICE_CUDA`].
    pub device_type: i32,
    /// The device's number among the visible ones.
    pub device_id: i32,
}

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    /// 0 for signed integers, 1 for unsigned ones, 2 for IEEE floats, 4 for bfloat, 5 for complex and 6 for bool.
    pub code: u8,
    /// The size of one lane.
    pub bits: u8,
    /// 1, unless an element is a short vector.
    pub lanes: u16,
}

/// A tensor's description, which owns nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    /// The address that `byte_offset` counts from.
    pub data: *mut c_void,
    /// Where the memory is.
    pub device: DLDevice,
    /// The number of dimensions.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DLDataType,
    /// The size of each dimension.
    pub shape: *mut i64,
    /// The step of each dimension in elements, or null for a compact row-major tensor.
    pub strides: *mut i64,
    /// The bytes from `data` to the first element.
    pub byte_offset: u64,
}

/// An owned tensor of DLPack 1, as in a Python capsule named `dltensor_versioned`.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    /// The major and the minor version. With another major version than 1, only the fields up to `deleter` are these.
    pub version: [u32; 2],
    /// The producer's own data.
    pub manager_ctx: *mut c_void,
    /// What the consumer calls, once, when it is done.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    /// Bits such as [`FLAG_READ_ONLY`].
    pub flags: u64,
    /// The description.
    pub dl_tensor: DLTensor,
}

/// An owned tensor from before DLPack 1, as in a Python capsule named `dltensor`.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensor {
    /// The description.
    pub dl_tensor: DLTensor,
    /// The producer's own data.
    pub manager_ctx: *mut c_void,
    /// What the consumer calls, once, when it is done.
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// [`DLManagedTensorVersioned`] or [`DLManagedTensor`]. The trait is sealed.
pub trait Managed: sealed::Managed {}

/// An element type that DLPack has a name for: the integers and floats, and with the feature `half` its two types.
pub trait Element: Pod {
    /// That name. A tensor refuses a type whose size is not the name's.
    const DTYPE: DLDataType;
}

macro_rules! elements {
    ($code:literal: $($element:ty),*) => {$(
        impl Element for $element {
            const DTYPE: DLDataType = DLDataType { code: $code, bits: 8 * size_of::<Self>() as u8, lanes: 1 };
        }
    )*};
}

elements!(0: i8, i16, i32, i64);
elements!(1: u8, u16, u32, u64);
elements!(2: f32, f64);
#[cfg(feature = "half")]
elements!(2: half::f16);
#[cfg(feature = "half")]
elements!(4: half::bf16);

impl std::fmt::Display for DLDataType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { code, bits, lanes } = *self;
        match ["int", "uint", "float", "handle", "bfloat", "complex", "bool"].get(usize::from(code)) {
            Some(name) => write!(f, "{name}{bits}")?,
            None => write!(f, "{bits} bits of type code {code}")?,
        }
        if lanes == 1 { Ok(()) } else { write!(f, "x{lanes}") }
    }
}

pub(super) mod sealed {
    use super::DLTensor;

    pub type Deleter<M> = unsafe extern "C" fn(*mut M);

    pub trait Managed: Sized + 'static {
        /// `None` if the format cannot hold these flags.
        fn new(tensor: DLTensor, flags: u64, deleter: Deleter<Self>) -> Option<Self>;

        /// The description and the flags, or else a version that we cannot read.
        ///
        /// # Safety
        ///
        /// `this` is a live tensor of any version.
        unsafe fn contents(this: *const Self) -> Result<(DLTensor, u64), [u32; 2]>;

        /// # Safety
        ///
        /// As for [`Self::contents`].
        unsafe fn deleter(this: *const Self) -> Option<Deleter<Self>>;
    }
}

impl Managed for DLManagedTensorVersioned {}

impl sealed::Managed for DLManagedTensorVersioned {
    fn new(dl_tensor: DLTensor, flags: u64, deleter: sealed::Deleter<Self>) -> Option<Self> {
        Some(Self { version: [1, 0], manager_ctx: std::ptr::null_mut(), deleter: Some(deleter), flags, dl_tensor })
    }

    unsafe fn contents(this: *const Self) -> Result<(DLTensor, u64), [u32; 2]> {
        // SAFETY: every version starts with its number, and the other fields are read only in the one that has them.
        unsafe {
            match (*this).version {
                [1, _] => Ok(((*this).dl_tensor, (*this).flags)),
                other => Err(other),
            }
        }
    }

    unsafe fn deleter(this: *const Self) -> Option<sealed::Deleter<Self>> {
        // SAFETY: every version has this field here.
        unsafe { (*this).deleter }
    }
}

impl Managed for DLManagedTensor {}

impl sealed::Managed for DLManagedTensor {
    fn new(dl_tensor: DLTensor, flags: u64, deleter: sealed::Deleter<Self>) -> Option<Self> {
        (flags == 0).then_some(Self { dl_tensor, manager_ctx: std::ptr::null_mut(), deleter: Some(deleter) })
    }

    unsafe fn contents(this: *const Self) -> Result<(DLTensor, u64), [u32; 2]> {
        // SAFETY: the caller's promise.
        Ok((unsafe { (*this).dl_tensor }, 0))
    }

    unsafe fn deleter(this: *const Self) -> Option<sealed::Deleter<Self>> {
        // SAFETY: the caller's promise.
        unsafe { (*this).deleter }
    }
}
