//! Loads compiled code on a device, finds its declared items, and unloads it after its last use.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use cuda_sys::{SIMULATED, cudaError, simulated_modules};

use super::Module;
use super::compile::{Entry, Interface};
use super::symbols::{check_parameters, check_variable, find_mangled, variable_symbol};
use crate::base::os::driver::{self, Handle};
use crate::base::{Attempt, Cause, ErrorKind, fork};
use crate::kernel::{Function, Getter, Guard, Kernel, Sites};
use crate::runtime::{Allocation, Context, Held, Source, Span, deferred};

/// `symbols` has the symbol of each kernel and variable, if the compiler gave those. `sites` has each kernel's table,
/// if the guard has rewritten the code. On the simulator, an image that is rewritten or has no symbols was translated from PTX.
///
/// # Safety
///
/// `image` is whole compiled code for this backend, and its items have the declared types.
pub(super) unsafe fn load(
    context: &'static Context,
    image: &[u8],
    interface: &'static Interface,
    symbols: Option<&[String]>,
    sites: Option<&[String]>,
) -> Attempt<Module> {
    let entries = interface.kernels.iter().chain(interface.variables);
    let names: Vec<_> = symbols
        .map_or_else(|| entries.map(|entry| entry.name).collect(), |all| all.iter().map(String::as_str).collect());
    // SAFETY: the caller's promise.
    let (owner, functions, addresses) = unsafe {
        match (SIMULATED, symbols.is_some() && sites.is_none()) {
            (true, true) => simulated(image, interface, &names),
            (true, false) => translated(image, interface, &names),
            (false, _) => real(context, image, interface, &names),
        }
    }?;
    // SAFETY: each variable has its declared size, and lives as long as the module.
    let keep = |address, bytes| unsafe { Allocation::new(context, Source::Module(owner.clone()), address, bytes) };
    let variables: Vec<_> = interface
        .variables
        .iter()
        .zip(addresses)
        .map(|(entry, address)| (entry.label, keep(address, entry.sizes[0])))
        .collect();
    let code = keep(ptr::null_mut(), 0);
    let kernel = |(index, (entry, function)): (usize, (&'static Entry, _))| {
        let sites = sites.map_or(Sites::Simulated { package: "" }, |all| Sites::Text(all[index].clone()));
        let hold = |(entry, (_, memory)): (&Entry, &(_, Arc<Allocation>))| {
            Held::new(memory.clone(), Span::new(0..memory.bytes(), entry.is_written))
        };
        Kernel::of_module(
            entry.label,
            context,
            function,
            interface.variables.iter().zip(&variables).map(hold).collect(),
            code.clone(),
            interface.is_guarded.then(|| Guard::new(entry.pointers, sites)),
        )
    };
    let kernels = interface.kernels.iter().zip(functions).enumerate().map(kernel).collect::<Attempt<_>>()?;
    Ok(Module { context, kernels, variables, log: String::new(), is_from_cache: false })
}

/// What keeps a module loaded, its kernels, and the addresses of its variables.
type Loaded = (Arc<dyn std::any::Any + Send + Sync>, Vec<Function>, Vec<*mut c_void>);

unsafe fn simulated(image: &[u8], interface: &Interface, getters: &[&str]) -> Attempt<Loaded> {
    // SAFETY: the caller's promise.
    let getters =
        unsafe { simulated_modules::load(image, getters) }.map_err(|why| Cause::new(ErrorKind::Compilation, why))?;
    // SAFETY: each is a getter, which has no preconditions.
    let mut found = getters.into_iter().map(|getter| unsafe { std::mem::transmute::<*const c_void, Getter>(getter)() });
    let functions = found.by_ref().take(interface.kernels.len()).map(Function::Runtime).collect();
    Ok((Arc::new(()), functions, found.map(address_of).collect::<Attempt<_>>()?))
}

unsafe fn translated(image: &[u8], interface: &Interface, names: &[&str]) -> Attempt<Loaded> {
    // SAFETY: the caller's promise.
    let [kernels, variables] =
        unsafe { simulated_modules::load_translation(image) }.map_err(|why| Cause::new(ErrorKind::Compilation, why))?;
    let symbols: Vec<_> = kernels.iter().map(|kernel| kernel.symbol.clone()).collect();
    let function = |(entry, name): (&Entry, &&str)| {
        let exact = symbols.iter().position(|symbol| symbol == name);
        let kernel = &kernels[exact.map_or_else(|| find_mangled(&symbols, name), Ok)?];
        check_parameters(entry, interface, &kernel.sizes).map(|()| Function::Runtime(kernel.handle))
    };
    let address = |(entry, name): (&Entry, &&str)| {
        let found = variables.iter().find(|variable| variable.symbol == variable_symbol(name));
        check_variable(entry, found.map(|found| found.sizes[0]))?;
        address_of(found.map_or(ptr::null(), |found| found.handle))
    };
    let functions = interface.kernels.iter().zip(names).map(function).collect::<Attempt<_>>()?;
    let variables = interface.variables.iter().zip(&names[interface.kernels.len()..]);
    Ok((Arc::new(()), functions, variables.map(address).collect::<Attempt<_>>()?))
}

/// Where the current device has one of the simulator's variables.
fn address_of(symbol: *const c_void) -> Attempt<*mut c_void> {
    let mut address = ptr::null_mut();
    // SAFETY: the pointer is valid for a write, and `symbol` is only compared.
    unsafe { call!(cudaGetSymbolAddress(&mut address, symbol)) }.map(|()| address)
}

unsafe fn real(context: &'static Context, image: &[u8], interface: &Interface, names: &[&str]) -> Attempt<Loaded> {
    context.device.make_current()?;
    // SAFETY: the caller's promise.
    let module = unsafe { RawModule::load(context, image) }?;
    let (kernels, variables) = names.split_at(interface.kernels.len());
    let function = |(entry, name): (&Entry, &&str)| {
        module.function(name, entry, interface).map(|raw| Function::Driver(raw, context.device))
    };
    let functions = interface.kernels.iter().zip(kernels).map(function).collect::<Attempt<_>>()?;
    let addresses = interface
        .variables
        .iter()
        .zip(variables)
        .map(|(entry, name)| module.variable(name, entry))
        .collect::<Attempt<_>>()?;
    Ok((Arc::new(module), functions, addresses))
}

/// A `CUmodule`. Its methods expect its context to be current.
struct RawModule {
    raw: Handle,
    context: &'static Context,
    bytes: usize,
}

// SAFETY: a module may be used from any thread.
unsafe impl Send for RawModule {}
// SAFETY: as above.
unsafe impl Sync for RawModule {}

impl RawModule {
    /// # Safety
    ///
    /// `image` is whole compiled code.
    unsafe fn load(context: &'static Context, image: &[u8]) -> Attempt<Self> {
        // The driver reads binary code as aligned structs, and PTX up to a zero byte.
        let mut aligned = vec![0u128; image.len() / 16 + 1];
        bytemuck::cast_slice_mut(&mut aligned)[..image.len()].copy_from_slice(image);
        // These options are `CU_JIT_ERROR_LOG_BUFFER` and its size.
        let (mut raw, mut log, options) = (ptr::null(), vec![0u8; 16 << 10], [5, 6]);
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len() - 1];
        // SAFETY: the caller's promise, both lists have two elements, and the log has the size stated.
        let loaded = unsafe {
            call!(
                "cuModuleLoadDataEx",
                driver::cuModuleLoadDataEx(&mut raw, aligned.as_ptr().cast(), 2, options.as_ptr(), values.as_mut_ptr())
            )
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        loaded.map(|()| Self { raw, context, bytes: image.len() }).map_err(|cause| match cause.kind() {
            ErrorKind::NoKernelImage => cause.reworded(
                ErrorKind::NoKernelImage,
                "it has no code for this GPU. Compile it for this compute capability, or to PTX",
            ),
            ErrorKind::DriverMismatch => cause.reworded(
                ErrorKind::DriverMismatch,
                "its PTX is newer than the driver. Compile it to a cubin, or update the driver",
            ),
            ErrorKind::Other if !log.is_empty() => {
                cause.reworded(ErrorKind::Compilation, format!("the driver's compiler says:\n{}", log.trim_end()))
            }
            _ => cause,
        })
    }

    fn function(&self, name: &str, entry: &Entry, interface: &Interface) -> Attempt<Handle> {
        let find = |name: &str| {
            let (mut function, name) = (ptr::null(), CString::new(name).unwrap_or_default());
            // SAFETY: the module is live, the name is a C string, and the pointer is valid for a write.
            unsafe { call!("cuModuleGetFunction", driver::cuModuleGetFunction(&mut function, self.raw, name.as_ptr())) }
                .map(|()| function)
        };
        let function = match find(name) {
            Err(cause) if cause.is(cudaError::cudaErrorSymbolNotFound) => {
                let all = self.kernel_names().unwrap_or_default();
                find(&all[find_mangled(&all, name)?])
            }
            found => found,
        }?;
        let size = |index| {
            let (mut offset, mut bytes) = (0, 0);
            // SAFETY: the function is live, and both pointers are valid for a write.
            unsafe {
                call!(@once "cuFuncGetParamInfo", driver::cuFuncGetParamInfo(function, index, &mut offset, &mut bytes))
            }
            .map(|()| bytes)
        };
        // Drivers before CUDA 12.4 cannot tell.
        let sizes: Vec<_> = (0..).map_while(|index| size(index).ok()).collect();
        if !size(0).is_err_and(|cause| cause.is(cudaError::cudaErrorCallRequiresNewerDriver)) {
            check_parameters(entry, interface, &sizes)?;
        }
        Ok(function)
    }

    fn kernel_names(&self) -> Attempt<Vec<String>> {
        let mut count = 0;
        // SAFETY: the module is live, each pointer is valid for its writes, and the driver gives a name as a C string.
        unsafe {
            call!("cuModuleGetFunctionCount", driver::cuModuleGetFunctionCount(&mut count, self.raw))?;
            let mut functions = vec![ptr::null(); count as usize];
            call!(
                "cuModuleEnumerateFunctions",
                driver::cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.raw)
            )?;
            let name = |function| {
                let mut name = ptr::null();
                call!("cuFuncGetName", driver::cuFuncGetName(&mut name, function))?;
                Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
            };
            functions.into_iter().map(name).collect()
        }
    }

    fn variable(&self, name: &str, entry: &Entry) -> Attempt<*mut c_void> {
        let (mut address, mut bytes) = (ptr::null_mut(), 0);
        let symbol = CString::new(variable_symbol(name)).unwrap_or_default();
        // SAFETY: the module is live, the name is a C string, and both pointers are valid for a write.
        match unsafe {
            call!(
                "cuModuleGetGlobal",
                driver::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.raw, symbol.as_ptr())
            )
        } {
            Err(cause) if cause.is(cudaError::cudaErrorSymbolNotFound) => check_variable(entry, None),
            found => found.and_then(|()| check_variable(entry, Some(bytes))),
        }?;
        Ok(address)
    }
}

impl Drop for RawModule {
    fn drop(&mut self) {
        if fork::is_forked() {
            return;
        }
        let (raw, context) = (self.raw.expose_provenance(), self.context);
        // Launches do not list the code that they run, so the whole device is waited for.
        deferred::add(self.bytes, move || {
            if context.stop() && context.device.make_current().is_ok() {
                // SAFETY: the module is ours, no graph holds it, and its kernels have ended.
                let _ = unsafe { call!("cuModuleUnload", driver::cuModuleUnload(ptr::with_exposed_provenance(raw))) };
            }
        });
    }
}
