//! A kernel in one context, as the runtime or the driver knows it.

use std::ffi::{c_int, c_void};

use cuda_sys::{cudaFuncAttribute, cudaFuncAttributes, cudaLaunchConfig_t};

use crate::base::Attempt;
use crate::base::os::driver;
use crate::runtime::Device;

/// Each method expects the kernel's device to be selected.
#[derive(Clone, Copy)]
pub(crate) enum Function {
    /// The host's address of a kernel that the runtime knows.
    Runtime(*const c_void),
    /// The `CUfunction` of a live module on this device. Early releases of the runtime do not take one.
    Driver(driver::Handle, Device),
}

// SAFETY: the address only names a function.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    pub(super) fn attributes(self) -> Attempt<cudaFuncAttributes> {
        let mut all = cudaFuncAttributes::default();
        let (function, device) = match self {
            // SAFETY: the address is a kernel's, and the pointer is valid for a write.
            Self::Runtime(address) => return unsafe { call!(cudaFuncGetAttributes(&mut all, address)) }.map(|()| all),
            Self::Driver(function, device) => (function, device),
        };
        device.make_current()?;
        let read = |attribute: c_int| {
            let mut value = 0;
            // SAFETY: the function is live, and the pointer is valid for a write.
            unsafe { call!("cuFuncGetAttribute", driver::cuFuncGetAttribute(&mut value, attribute, function)) }
                .map(|()| value)
        };
        // These are the numbers of `CUfunction_attribute`.
        (all.maxThreadsPerBlock, all.numRegs, all.maxDynamicSharedSizeBytes) = (read(0)?, read(4)?, read(8)?);
        [all.sharedSizeBytes, all.constSizeBytes, all.localSizeBytes] =
            [read(1)?, read(2)?, read(3)?].map(|bytes| bytes as usize);
        Ok(all)
    }

    /// The runtime and the driver give these attributes the same numbers.
    pub(super) fn set(self, attribute: cudaFuncAttribute, value: c_int) -> Attempt<()> {
        match self {
            // SAFETY: the address is a kernel's.
            Self::Runtime(address) => unsafe { call!(cudaFuncSetAttribute(address, attribute, value)) },
            Self::Driver(function, device) => {
                device.make_current()?;
                // SAFETY: the function is live.
                unsafe {
                    call!("cuFuncSetAttribute", driver::cuFuncSetAttribute(function, attribute.0.cast_signed(), value))
                }
            }
        }
    }

    pub(super) fn blocks_per_multiprocessor(self, threads: c_int, shared: usize) -> Attempt<u32> {
        use driver::cuOccupancyMaxActiveBlocksPerMultiprocessor as occupancy;
        let mut blocks = 0;
        // SAFETY: the function is live, and the pointer is valid for a write.
        unsafe {
            match self {
                Self::Runtime(address) => {
                    call!(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, address, threads, shared))
                }
                Self::Driver(function, device) => {
                    device.make_current()?;
                    call!(
                        "cuOccupancyMaxActiveBlocksPerMultiprocessor",
                        occupancy(&mut blocks, function, threads, shared)
                    )
                }
            }
        }?;
        Ok(blocks.cast_unsigned())
    }

    /// # Safety
    ///
    /// As for `cudaLaunchKernelExC`.
    #[inline(always)]
    pub(super) unsafe fn launch(self, config: &cudaLaunchConfig_t, args: *mut *mut c_void) -> Attempt<()> {
        match self {
            // SAFETY: the caller's promise.
            Self::Runtime(address) => unsafe { call!(cudaLaunchKernelExC(config, address, args)) },
            // SAFETY: the caller's promise.
            Self::Driver(function, device) => unsafe { launch_by_driver(function, device, config, args) },
        }
    }
}

/// # Safety
///
/// As for `cuLaunchKernelEx`.
#[inline(never)]
unsafe fn launch_by_driver(
    function: driver::Handle,
    device: Device,
    config: &cudaLaunchConfig_t,
    args: *mut *mut c_void,
) -> Attempt<()> {
    device.ensure_context()?;
    // SAFETY: the caller's promise.
    unsafe { call!("cuLaunchKernelEx", driver::cuLaunchKernelEx(config, function, args, std::ptr::null_mut())) }
}
