//! One signature for each call whose name or parameters differ between CUDA 12 and 13.

use core::ffi::{c_int, c_void};

use crate::{cudaDeviceProp, cudaError, cudaMemoryAdvise, cudaStream_t};

/// Describes `device`.
///
/// # Safety
///
/// `properties` must be valid for a write.
#[doc(alias = "cudaGetDeviceProperties")]
pub unsafe fn get_device_properties(properties: *mut cudaDeviceProp, device: c_int) -> cudaError {
    #[cfg(not(cuda_12))]
    use crate::cudaGetDeviceProperties as query;
    #[cfg(cuda_12)]
    use crate::cudaGetDeviceProperties_v2 as query;
    // SAFETY: the caller vouches for the pointer.
    unsafe { query(properties, device) }
}

/// Moves managed memory to `device`, or to the host if that is -1.
///
/// # Safety
///
/// The range must be managed memory, and `stream` a live stream.
#[doc(alias = "cudaMemPrefetchAsync")]
pub unsafe fn mem_prefetch_async(ptr: *const c_void, bytes: usize, device: c_int, stream: cudaStream_t) -> cudaError {
    // SAFETY: the caller vouches for the range and the stream.
    unsafe {
        #[cfg(cuda_12)]
        return crate::cudaMemPrefetchAsync(ptr, bytes, location(device), stream);
        #[cfg(not(cuda_12))]
        return crate::cudaMemPrefetchAsync(ptr, bytes, location(device), 0, stream);
    }
}

/// Says how `device`, or the host if that is -1, will use managed memory.
///
/// # Safety
///
/// The range must be managed memory.
#[doc(alias = "cudaMemAdvise")]
pub unsafe fn mem_advise(ptr: *const c_void, bytes: usize, advice: cudaMemoryAdvise, device: c_int) -> cudaError {
    // SAFETY: the caller vouches for the range.
    unsafe { crate::cudaMemAdvise(ptr, bytes, advice, location(device)) }
}

#[cfg(cuda_12)]
fn location(device: c_int) -> c_int {
    device
}

#[cfg(not(cuda_12))]
fn location(device: c_int) -> crate::cudaMemLocation {
    use crate::cudaMemLocationType as Kind;
    let (kind, id) = match device {
        crate::cudaCpuDeviceId => (Kind::cudaMemLocationTypeHost, 0),
        _ => (Kind::cudaMemLocationTypeDevice, device),
    };
    // SAFETY: the struct is these two 32-bit integers in every release; later ones wrap the second in a union, which
    // rules out naming it.
    unsafe { core::mem::transmute([kind.0.cast_signed(), id]) }
}
