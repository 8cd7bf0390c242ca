//! What each of the runtime's codes means for the user, and the fix.

use std::ffi::{CStr, c_char};

use cuda_sys::{build_info, cudaError};

use super::{ErrorKind, setting};
use crate::base::version;

/// CUDA documents both for a kernel with no code for the GPU. The second has no other cause here, since the C++ compiler
/// supplies each kernel's address.
const NO_CODE: cudaError = cudaError::cudaErrorNoKernelImageForDevice;
const NO_FUNCTION: cudaError = cudaError::cudaErrorInvalidDeviceFunction;

pub(super) fn kind(code: cudaError) -> ErrorKind {
    match code {
        cudaError::cudaErrorStubLibrary => ErrorKind::NoDriver,
        cudaError::cudaErrorInsufficientDriver if version::of_driver().is_none() => ErrorKind::NoDriver,
        cudaError::cudaErrorInsufficientDriver
        | cudaError::cudaErrorCallRequiresNewerDriver
        | cudaError::cudaErrorUnsupportedPtxVersion
        | cudaError::cudaErrorSystemDriverMismatch
        | cudaError::cudaErrorCompatNotSupportedOnDevice => ErrorKind::DriverMismatch,
        cudaError::cudaErrorNoDevice | cudaError::cudaErrorInvalidDevice => ErrorKind::NoDevice,
        NO_CODE | NO_FUNCTION => ErrorKind::NoKernelImage,
        cudaError::cudaErrorMemoryAllocation => ErrorKind::OutOfMemory,
        cudaError::cudaErrorInvalidConfiguration
        | cudaError::cudaErrorLaunchOutOfResources
        | cudaError::cudaErrorCooperativeLaunchTooLarge
        | cudaError::cudaErrorInvalidClusterSize => ErrorKind::InvalidLaunch,
        cudaError::cudaErrorNotSupported | cudaError::cudaErrorPeerAccessUnsupported => ErrorKind::Unsupported,
        cudaError::cudaErrorCudartUnloading
        | cudaError::cudaErrorECCUncorrectable
        | cudaError::cudaErrorNvlinkUncorrectable
        | cudaError::cudaErrorIllegalAddress
        | cudaError::cudaErrorLaunchTimeout
        | cudaError::cudaErrorContextIsDestroyed
        | cudaError::cudaErrorAssert
        | cudaError::cudaErrorHardwareStackError
        | cudaError::cudaErrorIllegalInstruction
        | cudaError::cudaErrorMisalignedAddress
        | cudaError::cudaErrorInvalidAddressSpace
        | cudaError::cudaErrorInvalidPc
        | cudaError::cudaErrorLaunchFailure
        | cudaError::cudaErrorMpsClientTerminated
        // A contained error, a tensor memory leak and an external device's error, which CUDA 12.0 has no names for.
        | cudaError(226 | 721 | 911) => ErrorKind::Fault,
        _ => ErrorKind::Other,
    }
}

pub(super) fn text(function: &str, code: cudaError) -> String {
    // SAFETY: both calls take any code and return a static string or null.
    let (name, summary) =
        unsafe { (owned(cuda_sys::cudaGetErrorName(code)), owned(cuda_sys::cudaGetErrorString(code))) };
    format!("{} [{function}: {name}, code {}]", advice(code, summary), code.0)
}

fn advice(code: cudaError, summary: String) -> String {
    let toolkit = build_info::TOOLKIT_VERSION;
    match code {
        cudaError::cudaErrorStubLibrary => "the libcuda.so that was loaded is the toolkit's stub, which is only for \
            linking. Take the `stubs` folder out of LD_LIBRARY_PATH, and run on a machine with an NVIDIA driver"
            .into(),
        cudaError::cudaErrorInsufficientDriver | cudaError::cudaErrorCallRequiresNewerDriver => {
            match version::of_driver() {
                None => format!("this machine has no NVIDIA driver. {}", setting::how_to_get_a_driver()),
                Some(driver) => format!(
                    "the NVIDIA driver supports CUDA {driver}, and this program was built with CUDA {toolkit}. \
                     Update the driver, or rebuild with a toolkit no newer than {driver}"
                ),
            }
        }
        cudaError::cudaErrorUnsupportedPtxVersion => format!(
            "this GPU needs the program's PTX, which is from CUDA {toolkit} and newer than the driver can compile. \
             Rebuild with machine code for this GPU (CUDAARCHS=native on this machine), or update the driver"
        ),
        NO_CODE | NO_FUNCTION => format!(
            "the program has no code for this GPU: it was built for [{}]. Rebuild with this GPU's compute capability \
             in CUDAARCHS (CUDAARCHS=native on this machine)",
            build_info::TARGETS
        ),
        cudaError::cudaErrorSystemDriverMismatch | cudaError::cudaErrorCompatNotSupportedOnDevice => {
            "the driver's library and its kernel module are of different versions. Reboot if the driver was just \
             updated, and take any `compat` folder out of LD_LIBRARY_PATH"
                .into()
        }
        cudaError::cudaErrorNoDevice => setting::why_no_device(),
        cudaError::cudaErrorInvalidDevice => setting::why_invalid_device().unwrap_or(summary),
        cudaError::cudaErrorDevicesUnavailable => {
            format!("{summary}. Another process may hold the GPU in exclusive mode: nvidia-smi lists it")
        }
        cudaError::cudaErrorCooperativeLaunchTooLarge => "a cooperative grid must fit on the device all at once. \
            Launch no more blocks than Kernel::blocks_per_multiprocessor times the number of multiprocessors"
            .into(),
        _ if kind(code) == ErrorKind::Fault => format!(
            "{summary}, in this or any earlier work on the device. The error is unrecoverable: restart the process. \
             To find the faulty line, run under compute-sanitizer, or on the simulator with CUDA_SIM_CHECK=1"
        ),
        _ => summary,
    }
}

/// # Safety
///
/// `text` is null or a C string.
unsafe fn owned(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { "unknown error".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}
