//! A buffer with a shape, to and from DLPack.

use std::any::type_name;
use std::ptr::{self, NonNull};
use std::{fmt, slice};

use super::dlpack::{DEVICE_CUDA, DEVICE_CUDA_MANAGED, DLDevice, DLTensor, Element, FLAG_READ_ONLY, Managed};
use crate::base::{Attempt, ErrorKind, Result, attempt, refuse};
use crate::buffer::DeviceBuffer;
use crate::runtime::{Context, Device};
use crate::stream::Stream;
use crate::view::{View, ViewMut};

/// Far more than any array library has. It bounds what a wrong count can make us read.
const MAX_DIMENSIONS: usize = 64;

/// A compact row-major array in device memory, which goes to and from other libraries through DLPack without a copy.
#[doc(alias = "DLPack")]
pub struct Tensor<T> {
    buffer: DeviceBuffer<T>,
    /// Its product is the buffer's length, and each stride fits an `i64`.
    shape: Vec<usize>,
    read_only: bool,
}

impl<T: Element> Tensor<T> {
    /// Gives `buffer` a shape of at most 64 dimensions, whose product must be its length. Any other shape is an error.
    pub fn new(buffer: DeviceBuffer<T>, shape: &[usize]) -> Result<Self> {
        let len = buffer.len();
        attempt(doing!("give {len} elements the shape {shape:?}"), || {
            match check_element::<T>().and_then(|()| count(shape))? {
                count if count == len => Ok(Self { buffer, shape: shape.into(), read_only: false }),
                count => refuse(ErrorKind::InvalidInput, format!("that shape has {count} elements")),
            }
        })
    }

    /// Takes over another library's tensor, which must be of `T`, compact and row-major, and on the device of `stream`.
    /// Any other is an error.
    ///
    /// It is [borrowed](DeviceBuffer::from_raw) memory whose owner calls the deleter. An error calls the deleter at once.
    ///
    /// # Safety
    ///
    /// `managed` is null, or a live and truthful tensor that is the caller's to give, and whose deleter may run on any
    /// thread. Its elements are set after the work now on `stream`, which in Python is what `__dlpack__(stream=…)` sees to.
    /// Until the deleter runs, no other code writes them, or reads those that this tensor's users write.
    pub unsafe fn from_dlpack<M: Managed>(stream: &Stream, managed: *mut M) -> Result<Self> {
        attempt(doing!("take a DLPack tensor of {} on {}", type_name::<T>(), stream.device()), || {
            if managed.is_null() {
                return refuse(ErrorKind::InvalidInput, "the pointer is null");
            }
            let owner = Imported(managed);
            // SAFETY: the tensor is live.
            let (raw, flags) = unsafe { M::contents(managed) }.or_else(|[major, minor]| {
                let text = format!("it is of DLPack {major}.{minor}. Ask its producer for version 1");
                refuse(ErrorKind::Unsupported, text)
            })?;
            check_kind::<T>(&raw, stream.device())?;
            // SAFETY: the description is truthful.
            let shape = unsafe { compact_shape(&raw) }?;
            let offset = usize::try_from(raw.byte_offset).ok().filter(|&to| raw.data.addr().checked_add(to).is_some());
            let Some(offset) = offset else {
                return refuse(ErrorKind::InvalidInput, format!("its offset {} overflows", raw.byte_offset));
            };
            let address = raw.data.wrapping_byte_add(offset).cast();
            // SAFETY: the caller's promise, and the elements are contiguous.
            let buffer = unsafe { DeviceBuffer::from_raw(stream, address, count(&shape)?, owner) }?;
            Ok(Self { buffer, shape, read_only: flags & FLAG_READ_ONLY != 0 })
        })
    }

    /// Gives the tensor away, ready for work on `consumer`, a stream of its device. It fails for another device's
    /// stream, and for a read-only tensor in the legacy struct. It blocks only if the stream or the tensor has had guarded
    /// kernels, and then fails if one of them faulted.
    ///
    /// Its deleter, which the consumer must call once, cannot know which streams have used the memory. It therefore
    /// [waits for the device](Device::synchronize) before it frees.
    pub fn into_dlpack<M: Managed>(mut self, consumer: &Stream) -> Result<NonNull<M>> {
        let (device, len) = (self.device(), self.buffer.len());
        attempt(doing!("make a DLPack tensor of {len} elements on {device}"), || {
            if consumer.device() != device {
                let text = format!("the stream is on {}. Use a stream of {device}", consumer.device());
                return refuse(ErrorKind::WrongDevice, text);
            }
            self.buffer.give_away(consumer)?;
            let mut sizes: Vec<_> = self.shape.iter().map(|&size| size as i64).collect();
            sizes.extend(compact_strides(&self.shape));
            let shape = sizes.as_mut_ptr();
            let raw = DLTensor {
                data: if len == 0 { ptr::null_mut() } else { self.buffer.view().as_ptr().cast_mut().cast() },
                device: DLDevice { device_type: DEVICE_CUDA, device_id: device.raw() },
                ndim: self.shape.len() as i32,
                dtype: T::DTYPE,
                shape,
                strides: shape.wrapping_add(self.shape.len()),
                byte_offset: 0,
            };
            let flags = if self.read_only { FLAG_READ_ONLY } else { 0 };
            let Some(managed) = M::new(raw, flags, delete::<M, T>) else {
                let text = "it is read-only, which the legacy struct cannot say. Use DLManagedTensorVersioned";
                return refuse(ErrorKind::InvalidInput, text);
            };
            let context = consumer.context();
            Ok(NonNull::from(Box::leak(Box::new(Exported { managed, sizes, buffer: self.buffer, context }))).cast())
        })
    }

    /// Ends the use of a tensor without blocking. See [`DeviceBuffer::hand_back`].
    ///
    /// # Safety
    ///
    /// As for [`DeviceBuffer::hand_back`], with the tensor's producer as the owner.
    pub unsafe fn hand_back(self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.buffer.hand_back(stream) }
    }

    /// The size of each dimension, the slowest first.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The device that holds the tensor.
    pub fn device(&self) -> Device {
        self.buffer.device()
    }

    /// All the elements, for reading.
    pub fn view(&self) -> View<'_, T> {
        self.buffer.view()
    }

    /// All the elements, for writing. It is an error if the producer marked the tensor read-only.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        attempt(doing!("write a tensor of the shape {:?}", self.shape), || match self.read_only {
            true => refuse(ErrorKind::InvalidInput, "its producer marked it read-only. Copy it to a new buffer"),
            false => Ok(self.buffer.view_mut()),
        })
    }
}

impl<T: Element> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor").field("shape", &self.shape).field("device", &self.device()).finish_non_exhaustive()
    }
}

/// The number of elements in a shape whose strides all fit an `i64`.
fn count(shape: &[usize]) -> Attempt<usize> {
    let reach = shape.iter().try_fold(1isize, |reach, &size| reach.checked_mul(size.max(1).try_into().ok()?));
    match reach {
        _ if shape.len() > MAX_DIMENSIONS => {
            refuse(ErrorKind::InvalidInput, format!("a tensor has at most {MAX_DIMENSIONS} dimensions"))
        }
        Some(_) => Ok(shape.iter().product()),
        None => refuse(ErrorKind::InvalidInput, format!("the shape {shape:?} overflows the address space")),
    }
}

/// `shape` has passed [`count`].
fn compact_strides(shape: &[usize]) -> impl Iterator<Item = i64> {
    (1..=shape.len()).map(|next| shape[next..].iter().map(|&size| size.max(1) as i64).product())
}

/// Any crate can implement [`Element`], and both sides of an exchange size the memory by its name.
fn check_element<T: Element>() -> Attempt<()> {
    let bits = size_of::<T>().saturating_mul(8);
    if bits == usize::from(T::DTYPE.bits) * usize::from(T::DTYPE.lanes) {
        return Ok(());
    }
    let text = format!("{} has {bits} bits, and its DTYPE is {}. Make the two agree", type_name::<T>(), T::DTYPE);
    refuse(ErrorKind::InvalidInput, text)
}

fn check_kind<T: Element>(raw: &DLTensor, device: Device) -> Attempt<()> {
    check_element::<T>()?;
    match raw.device {
        DLDevice { device_type: DEVICE_CUDA, device_id: id } if id != device.raw() => {
            refuse(ErrorKind::WrongDevice, format!("it is on device {id}. Use a stream of device {id}"))
        }
        DLDevice { device_type: DEVICE_CUDA | DEVICE_CUDA_MANAGED, .. } if raw.dtype == T::DTYPE => Ok(()),
        DLDevice { device_type: DEVICE_CUDA | DEVICE_CUDA_MANAGED, .. } => {
            refuse(ErrorKind::InvalidInput, format!("its elements are {}. Convert it to {}", raw.dtype, T::DTYPE))
        }
        DLDevice { device_type, .. } => refuse(
            ErrorKind::WrongDevice,
            format!("it is not on a CUDA device, but on one of DLPack's type {device_type}. Move it to the GPU"),
        ),
    }
}

/// The shape, if the tensor is compact and row-major.
///
/// # Safety
///
/// `shape` and `strides` are null or have `ndim` entries.
unsafe fn compact_shape(raw: &DLTensor) -> Attempt<Vec<usize>> {
    let Some(dimensions) = usize::try_from(raw.ndim).ok().filter(|&count| count <= MAX_DIMENSIONS) else {
        return refuse(ErrorKind::InvalidInput, format!("it has {} dimensions, not 0 to {MAX_DIMENSIONS}", raw.ndim));
    };
    if dimensions == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: the caller's promise.
    let list = |start: *mut i64| (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, dimensions) });
    let Some(sizes) = list(raw.shape) else { return refuse(ErrorKind::InvalidInput, "its shape is null") };
    let Ok(shape) = sizes.iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>() else {
        return refuse(ErrorKind::InvalidInput, format!("its shape {sizes:?} has a negative size"));
    };
    // No step is ever taken in an empty tensor or along a dimension of size 1, so producers put anything there.
    if let (1.., Some(strides)) = (count(&shape)?, list(raw.strides))
        && compact_strides(&shape).zip(strides).zip(&shape).any(|((compact, &own), &size)| size > 1 && own != compact)
    {
        let text = format!(
            "with the shape {shape:?} and the strides {strides:?} it is not compact and row-major. Make it so first, as \
             PyTorch's contiguous() does"
        );
        return refuse(ErrorKind::InvalidInput, text);
    }
    Ok(shape)
}

/// A live tensor that is ours to delete.
struct Imported<M: Managed>(*mut M);

// SAFETY: `from_dlpack` is promised that the deleter may run on any thread.
unsafe impl<M: Managed> Send for Imported<M> {}
// SAFETY: a shared one offers nothing.
unsafe impl<M: Managed> Sync for Imported<M> {}

impl<M: Managed> Drop for Imported<M> {
    fn drop(&mut self) {
        // SAFETY: the tensor is live, and this is its one deletion.
        unsafe { M::deleter(self.0).map(|delete| delete(self.0)) };
    }
}

/// The consumer gets the address of the first field, which is that of the whole.
#[repr(C)]
struct Exported<M, T> {
    managed: M,
    /// The shape and then the strides, which `managed` points into.
    sizes: Vec<i64>,
    buffer: DeviceBuffer<T>,
    context: &'static Context,
}

unsafe extern "C" fn delete<M, T: Element>(managed: *mut M) {
    // SAFETY: this is the box that `into_dlpack` leaked, and a consumer deletes a tensor once.
    let exported = unsafe { Box::from_raw(managed.cast::<Exported<M, T>>()) };
    if !exported.context.stop() {
        // The consumer's work may still be using the memory.
        std::mem::forget(exported);
    }
}
