//! A library for Python whose kernel works on PyTorch's tensors in place. `python/extension.py` is its other half.
//!
//! Each function returns null, or the text of an error, which is valid until the thread's next call.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{CString, c_char, c_void};
use std::ptr;

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::{DLManagedTensor, DLManagedTensorVersioned, Managed};
use cuda_safe::{Device, DeviceBuffer, Launch, PinnedBuffer, Stream};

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
    // SAFETY: the caller's promise, and PyTorch never destroys a stream.
    report(unsafe {
        match Device::new(device).and_then(|device| Stream::from_raw(device, stream, ())) {
            Ok(stream) if versioned => saxpy_in_place::<DLManagedTensorVersioned>(&stream, a, x.cast(), y.cast()),
            Ok(stream) => saxpy_in_place::<DLManagedTensor>(&stream, a, x.cast(), y.cast()),
            Err(error) => {
                [x, y].into_iter().for_each(|tensor| delete(tensor, versioned));
                Err(error.into())
            }
        }
    })
}

/// # Safety
///
/// The tensor is live, of that struct, and the caller's to delete.
unsafe fn delete(tensor: *mut c_void, versioned: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match versioned {
            true => (*tensor.cast::<DLManagedTensorVersioned>()).deleter.map(|delete| delete(tensor.cast())),
            false => (*tensor.cast::<DLManagedTensor>()).deleter.map(|delete| delete(tensor.cast())),
        };
    }
}

/// Deletes a tensor of [`extension_full`] that no consumer took.
///
/// # Safety
///
/// The tensor is live, and the caller's to delete.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn extension_delete(tensor: *mut DLManagedTensorVersioned) {
    // SAFETY: the caller's promise.
    unsafe { delete(tensor.cast(), true) }
}

/// # Safety
///
/// As for [`extension_saxpy`].
unsafe fn saxpy_in_place<M: Managed>(stream: &Stream, a: f32, x: *mut M, y: *mut M) -> Outcome {
    // SAFETY: the caller's promise. Both are taken before either error is passed on, so that both are deleted.
    let (x, y) = unsafe { (Tensor::from_dlpack(stream, x), Tensor::from_dlpack(stream, y)) };
    let (x, mut y) = (x?, y?);
    if x.shape() != y.shape() {
        return Err(format!("x has the shape {:?} and y has {:?}. Make them the same", x.shape(), y.shape()).into());
    }
    saxpy(stream, Launch::over(x.view().len()), a, x.view(), y.view_mut()?)?;
    // SAFETY: PyTorch uses and frees a tensor in the order of the stream that it was made on.
    unsafe { Ok(x.hand_back(stream).and(y.hand_back(stream))?) }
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

/// Allocates, copies, launches, waits and frees on streams of its own, and checks the results. It is there to be run
/// while PyTorch captures a graph.
#[unsafe(no_mangle)]
pub extern "C" fn extension_exercise(device: usize) -> *const c_char {
    let run = || -> Outcome {
        let (device, len) = (Device::new(device)?, 3 << 20);
        let stream = Stream::new(device)?;
        let numbers: Vec<_> = (0..len).map(|at| (at % 1001) as f32).collect();
        let (small, x) = (DeviceBuffer::filled(&stream, 6000, -1.0f32)?, DeviceBuffer::from_slice(&stream, &numbers)?);
        let mut y = numbers.clone();
        device.host_scope(|scope| saxpy(&stream, Launch::over(len), 2.0, &x, scope.register_mut(&mut y)?))?;
        let mut pinned = PinnedBuffer::zeros(device, small.len())?;
        stream.copy(&small, &mut pinned)?;
        device.synchronize()?;
        let is_right = y.iter().zip(&numbers).all(|(y, x)| *y == 3.0 * x)
            && stream.to_vec(&x)? == numbers
            && pinned.read()?.iter().all(|&value| value == -1.0);
        drop((pinned, small, x));
        device.trim()?;
        if is_right { Ok(()) } else { Err("a result is wrong".into()) }
    };
    report(run())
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
