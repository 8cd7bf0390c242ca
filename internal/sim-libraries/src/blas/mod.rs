//! cuBLAS.

mod handle;
mod matrices;
mod transfers;
mod typed;
mod vectors;

use std::ffi::{CStr, c_char};

pub use handle::*;
pub use matrices::*;
pub use vectors::*;

use crate::Result;
use crate::numbers::{Numbers, Type};

const NOT_INITIALIZED: u32 = 1;
const INVALID_VALUE: u32 = 7;
const MAPPING_ERROR: u32 = 11;
const EXECUTION_FAILED: u32 = 13;
const NOT_SUPPORTED: u32 = 15;

fn numbers(address: usize, ty: u32) -> Result<Numbers> {
    Ok(Numbers { address, ty: Type::from_code(ty).ok_or(NOT_SUPPORTED)? })
}

fn name_and_text(status: u32) -> (&'static CStr, &'static CStr) {
    match status {
        0 => (c"CUBLAS_STATUS_SUCCESS", c"success"),
        NOT_INITIALIZED => (c"CUBLAS_STATUS_NOT_INITIALIZED", c"there is no handle, or no device"),
        INVALID_VALUE => (c"CUBLAS_STATUS_INVALID_VALUE", c"an argument is out of range"),
        MAPPING_ERROR => (c"CUBLAS_STATUS_MAPPING_ERROR", c"a copy failed"),
        EXECUTION_FAILED => {
            (c"CUBLAS_STATUS_EXECUTION_FAILED", c"an operand is outside device memory, or the stream failed")
        }
        NOT_SUPPORTED => (c"CUBLAS_STATUS_NOT_SUPPORTED", c"the simulator lacks these types or this layout"),
        _ => (c"an unknown status", c"the simulator never gives this status"),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusName(status: u32) -> *const c_char {
    name_and_text(status).0.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cublasGetStatusString(status: u32) -> *const c_char {
    name_and_text(status).1.as_ptr()
}
