//! What the struct of a `#[module]` block calls.

use bytemuck::{CheckedBitPattern, NoUninit};
use cuda_sys::{SIMULATED, cudaDeviceAttr};

pub use super::compile::{Entry, Interface};
use super::{Module, Source, compile, guard, image, loader};
use crate::base::{ErrorKind, Result, attempt, refuse};
use crate::kernel::{Kernel, Symbol};
use crate::runtime::Device;

/// Compiles and loads. Only the generated methods can launch the result's kernels.
pub fn compile(device: Device, source: &Source, interface: &'static Interface) -> Result<Module> {
    attempt(doing!("compile {} for {device}", source.name()), || {
        let major = device.attribute(cudaDeviceAttr::cudaDevAttrComputeCapabilityMajor)?;
        let minor = device.attribute(cudaDeviceAttr::cudaDevAttrComputeCapabilityMinor)?;
        let (compiled, is_from_cache) = compile::compile(source, interface, (major, minor))?;
        let (symbols, sites) = (Some(&*compiled.symbols), compiled.sites.as_deref());
        // SAFETY: the code is the compiler's, which proved the declarations.
        let load = |image: &[u8]| unsafe { loader::load(device.context()?, image, interface, symbols, sites) };
        let module = match sites {
            None => load(&compiled.image),
            Some(_) if SIMULATED => load(&compile::translate(&compiled.image)?.0),
            Some(_) => load(&compiled.image).or_else(|cause| {
                if cause.kind() != ErrorKind::DriverMismatch {
                    return Err(cause);
                }
                let text = "NVRTC is newer than the driver, which must compile its PTX. Update the driver, or name the \
                            folder of an older NVRTC in CUDA_SAFE_LIBRARY_PATH";
                let older = guard::for_older_driver(&compiled.image).and_then(|image| load(&image).ok());
                older.ok_or_else(|| cause.reworded(ErrorKind::DriverMismatch, text))
            }),
        }?;
        Ok(Module { log: compiled.log, is_from_cache, ..module })
    })
}

/// Compiles with no device.
pub fn precompile((major, minor): (u32, u32), source: &Source, interface: &'static Interface) -> Result<Vec<u8>> {
    attempt(doing!("compile {} for compute capability {major}.{minor}", source.name()), || {
        Ok(compile::compile(source, interface, (major, minor))?.0.image)
    })
}

/// # Safety
///
/// `code` is a compiler's output, perhaps cut short, and its items have the declared types.
pub unsafe fn load(device: Device, code: &[u8], interface: &'static Interface) -> Result<Module> {
    attempt(doing!("load {} bytes of compiled code on {device}", code.len()), || {
        if !SIMULATED {
            // SAFETY: the caller's promise, and the code is whole.
            return unsafe { loader::load(device.context()?, image::whole(code)?, interface, None, None) };
        }
        if image::is_binary(code) {
            let text = "the simulator cannot run a cubin or a fatbin. Load PTX, compile the CUDA C++ text, or build with \
                        CUDA_SAFE_BACKEND=gpu";
            return refuse(ErrorKind::Unsupported, text);
        }
        let (translation, is_from_cache) = compile::translate(image::whole(code)?)?;
        // SAFETY: the caller's promise.
        Ok(Module { is_from_cache, ..unsafe { loader::load(device.context()?, &translation, interface, None, None) }? })
    })
}

/// An instance of the kernel whose first instance has the place `first`.
#[inline]
pub fn kernel_of(module: &Module, first: usize, instance: usize) -> &Kernel {
    &module.kernels[first + instance]
}

/// # Safety
///
/// The variable at this place holds a `T`.
pub unsafe fn symbol_of<T: NoUninit + CheckedBitPattern>(module: &Module, index: usize) -> Symbol<T> {
    let (name, memory) = &module.variables[index];
    // SAFETY: the caller's promise.
    unsafe { Symbol::of_module(name, module.context, memory.clone()) }
}
