//! A second context on a device, for calls of a library that wait for their whole context.
//!
//! Such a wait ruins every graph capture in that context. A green context shares the primary one's memory and modules, and
//! has streams of its own, so a wait in it touches no capture. Drivers have them from CUDA 12.4.

use std::ptr;

use cuda_sys::cudaError;

use crate::base::OnceMap;
use crate::base::os::driver::{self, Handle};
use crate::runtime::Context;

const SUCCESS: cudaError = cudaError::cudaSuccess;

/// By the primary context's id: the address, or 0 where there can be none. They are never destroyed, since a library's objects
/// name the context that made them.
static GREEN: OnceMap<usize> = OnceMap::new();

/// Runs `call` in the green context, if there is one. The primary context is current, and is so afterwards.
pub(super) fn in_green_context<R>(primary: &Context, call: impl FnOnce() -> R) -> R {
    let green = GREEN.get_or_make(primary.id, || Ok(create(primary).map_or(0, Handle::expose_provenance)));
    let mut before = ptr::null();
    // SAFETY: both contexts are live, and the pointer is valid for a write.
    let is_entered = green.is_ok_and(|&green| unsafe {
        green != 0
            && driver::cuCtxGetCurrent(&mut before) == SUCCESS
            && driver::cuCtxSetCurrent(ptr::with_exposed_provenance(green)) == SUCCESS
    });
    let value = call();
    if is_entered {
        // SAFETY: as above.
        let _ = unsafe { driver::cuCtxSetCurrent(before) };
    }
    value
}

/// It has all the multiprocessors.
fn create(primary: &Context) -> Option<Handle> {
    const MULTIPROCESSORS: i32 = 1;
    const WITH_DEFAULT_STREAM: u32 = 1;
    // Room for a `CUdevResource`, which has 144 bytes.
    let mut resource = [0u64; 64];
    let (resource, mut device, [mut description, mut green, mut context]) =
        (resource.as_mut_ptr().cast(), 0, [ptr::null(); 3]);
    // SAFETY: each pointer is valid for a write, and each handle is used only once it is made.
    let is_made = unsafe {
        !cuda_sys::SIMULATED
            && driver::cuDeviceGet(&mut device, primary.device.raw()) == SUCCESS
            && driver::cuDeviceGetDevResource(device, resource, MULTIPROCESSORS) == SUCCESS
            && driver::cuDevResourceGenerateDesc(&mut description, resource, 1) == SUCCESS
            && driver::cuGreenCtxCreate(&mut green, description, device, WITH_DEFAULT_STREAM) == SUCCESS
            && driver::cuCtxFromGreenCtx(&mut context, green) == SUCCESS
    };
    is_made.then_some(context)
}
