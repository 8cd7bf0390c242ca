//! A library for Python whose kernel works on PyTorch's tensors in place. `python/extension.py` is its other half.
//!
//! Each function returns null, or the text of an error, which is valid until the thread's next call.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{CString, c_char, c_void};
use std::ptr;

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::{DLManagedTensor, DLManagedTensorVersioned, Managed};
use cuda_safe::{Device, DeviceBuffer, Launch, Stream};

cuda_safe::kernels! {
    #[source = "kernels/saxpy.cu"]
    unsafe extern "CUDA" {
        #[requires(x.len() == y.len() && launch.threads() == launch.grid().x as u64 * launch.block().x as u64)]
        safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[len(y)] n: usize);
    }
}

type Outcome = Result<(), Box<dyn Error>>;

/// Queues `y = a * x + y` on PyTorch's `stream`, and returns without waiting. It takes over both tensors, which are of
/// DLPack's versioned struct or else of its legacy one.
///
/// # Safety
///
/// The stream is one of PyTorch's, on that device. The tensors are as [`Tensor::from_dlpack`] asks, were made on that
/// stream, and do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn extension_saxpy(
    device: usize,
    stream: *mut c_void,
    versioned: bool,
    a: f32,
    x: *mut c_void,
    y: *mut c_void,
) -> *const c_char {
    // SAFETY: the caller's promise.
    report(unsafe {
        match versioned {
            true => saxpy_in_place::<DLManagedTensorVersioned>(device, stream, a, x.cast(), y.cast()),
            false => saxpy_in_place::<DLManagedTensor>(device, stream, a, x.cast(), y.cast()),
        }
    })
}

/// # Safety
///
/// As for [`extension_saxpy`].
unsafe fn saxpy_in_place<M: Managed>(device: usize, stream: *mut c_void, a: f32, x: *mut M, y: *mut M) -> Outcome {
    // SAFETY: PyTorch never destroys a stream.
    let stream = unsafe { Stream::from_raw(Device::new(device)?, stream, ()) }?;
    // SAFETY: the caller's promise. Both are taken before either error is passed on, so that both are deleted.
    let (x, y) = unsafe { (Tensor::from_dlpack(&stream, x), Tensor::from_dlpack(&stream, y)) };
    let (x, mut y) = (x?, y?);
    if x.shape() != y.shape() {
        return Err(format!("x has the shape {:?} and y has {:?}. Make them the same", x.shape(), y.shape()).into());
    }
    saxpy(&stream, Launch::over(x.view().len()), a, x.view(), y.view_mut()?)?;
    // SAFETY: PyTorch uses and frees a tensor in the order of the stream that it was made on.
    unsafe { Ok(x.hand_back(&stream).and(y.hand_back(&stream))?) }
}

/// Stores a new matrix of `value` at `tensor`, ready for PyTorch's `stream`.
///
/// # Safety
///
/// The stream is one of PyTorch's, on that device, and `tensor` is valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn extension_full(
    device: usize,
    stream: *mut c_void,
    rows: u32,
    columns: u32,
    value: f32,
    tensor: *mut *mut DLManagedTensorVersioned,
) -> *const c_char {
    let make = || -> Outcome {
        let (device, shape) = (Device::new(device)?, [rows as usize, columns as usize]);
        let matrix = Tensor::new(DeviceBuffer::filled(&Stream::new(device)?, shape[0] * shape[1], value)?, &shape)?;
        // SAFETY: the caller's promise, and PyTorch never destroys a stream.
        unsafe { tensor.write(matrix.into_dlpack(&Stream::from_raw(device, stream, ())?)?.as_ptr()) };
        Ok(())
    };
    report(make())
}

/// The bytes in this library's live buffers on `device`, or `usize::MAX` on an error.
#[unsafe(no_mangle)]
pub extern "C" fn extension_bytes_in_use(device: usize) -> usize {
    Device::new(device).and_then(Device::pool_stats).map_or(usize::MAX, |pool| pool.used)
}

fn report(outcome: Outcome) -> *const c_char {
    thread_local!(static TEXT: RefCell<CString> = RefCell::default());
    let Err(error) = outcome else { return ptr::null() };
    TEXT.set(CString::new(error.to_string()).unwrap_or_default());
    TEXT.with_borrow(|text| text.as_ptr())
}
