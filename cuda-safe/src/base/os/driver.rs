//! The few functions of the CUDA driver that the runtime has no counterpart of. Nothing links the driver.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::sync::LazyLock;

use cuda_sys::{cudaError, cudaLaunchConfig_t};
use libloading::os::unix::{Library, RTLD_LAZY};

/// A function of the driver, if the runtime has loaded that. It stays valid, since our handle is never closed.
///
/// # Safety
///
/// `F` is the type of a pointer to the function of that name.
pub(crate) unsafe fn function<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: this loads nothing, so no initialiser runs.
    let driver = ManuallyDrop::new(unsafe { Library::open(Some("libcuda.so.1"), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?);
    // SAFETY: the caller's promise.
    unsafe { driver.get::<F>(name) }.ok().map(|function| *function)
}

/// Defines a function for each of the driver's, which numbers its errors as the runtime does.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        /// # Safety
        ///
        /// As for the driver's function of this name.
        #[allow(non_snake_case)]
        #[inline]
        pub(crate) unsafe fn $name($($parameter: $type),*) -> cudaError {
            static FUNCTION: LazyLock<Option<unsafe extern "C" fn($($type),*) -> cudaError>> = LazyLock::new(|| {
                // SAFETY: this is the function's type.
                unsafe { function(CStr::from_bytes_until_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?) }
            });
            // SAFETY: the caller's promise.
            FUNCTION.map_or(cudaError::cudaErrorCallRequiresNewerDriver, |function| unsafe { function($($parameter),*) })
        }
    )*};
}

/// One of the driver's handles, such as a `CUcontext` or a `CUmodule`.
pub(crate) type Handle = *const c_void;

functions! {
    fn cuCtxGetCurrent(context: *mut Handle);
    fn cuCtxSetCurrent(context: Handle);
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int);
    fn cuDeviceGetDevResource(device: c_int, resource: *mut c_void, kind: c_int);
    fn cuDevResourceGenerateDesc(description: *mut Handle, resources: *mut c_void, count: c_uint);
    fn cuGreenCtxCreate(green: *mut Handle, description: Handle, device: c_int, flags: c_uint);
    fn cuCtxFromGreenCtx(context: *mut Handle, green: Handle);
    fn cuModuleLoadDataEx(module: *mut Handle, image: *const c_void, count: c_uint, options: *const c_int, values: *mut usize);
    fn cuModuleUnload(module: Handle);
    fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    fn cuModuleGetFunctionCount(count: *mut c_uint, module: Handle);
    fn cuModuleEnumerateFunctions(functions: *mut Handle, count: c_uint, module: Handle);
    fn cuModuleGetGlobal_v2(address: *mut *mut c_void, bytes: *mut usize, module: Handle, name: *const c_char);
    fn cuFuncGetName(name: *mut *const c_char, function: Handle);
    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: *mut usize, bytes: *mut usize);
    fn cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    fn cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: Handle, threads: c_int, shared: usize);
    // On a little-endian machine the runtime's configuration has the layout of the driver's.
    fn cuLaunchKernelEx(config: *const cudaLaunchConfig_t, function: Handle, arguments: *mut *mut c_void, extra: *mut *mut c_void);
}
