//! Raw bindings to the CUDA runtime API. For a safe interface, use `cuda-safe`.
//!
//! The build links one of two runtimes: the toolkit's static `cudart`, or the simulator, which has the interface of
//! CUDA 13. The declarations are those of release 12.0 or 13.0, whichever shares the toolkit's major version; the feature
//! `bindgen` generates them from the toolkit's own headers instead. [`compat`] hides the differences between the two.
//!
//! A C enum is an integer newtype with a constant for each name, so a value from a newer driver is never undefined
//! behaviour. NVIDIA's *CUDA Runtime API* manual documents each item.

#[cfg(cuda_sim)]
extern crate cuda_sim;

#[doc(hidden)]
pub mod checker;
pub mod compat;

#[cfg(cuda_sim)]
#[doc(hidden)]
pub use cuda_sim::modules as simulated_modules;

/// Stand-ins for the simulator's modules, which a build for a GPU never calls.
#[cfg(not(cuda_sim))]
#[doc(hidden)]
#[allow(clippy::missing_safety_doc)]
pub mod simulated_modules {
    pub fn compile(_: &[(&str, &str)], _: &[&str], _: &[&str]) -> Result<(Vec<u8>, String), String> {
        Err("this is a build for a GPU".into())
    }

    pub fn translate(_: &str) -> Result<Vec<u8>, String> {
        Err("this is a build for a GPU".into())
    }

    pub struct Item {
        pub symbol: String,
        pub handle: *const core::ffi::c_void,
        pub sizes: Vec<usize>,
    }

    pub unsafe fn load_translation(_: &[u8]) -> Result<[Vec<Item>; 2], String> {
        Err("this is a build for a GPU".into())
    }

    pub unsafe fn load(_: &[u8], _: &[&str]) -> Result<Vec<*const core::ffi::c_void>, String> {
        Err("this is a build for a GPU".into())
    }
}

#[allow(missing_docs, nonstandard_style, unpredictable_function_pointer_comparisons, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
mod bindings {
    #[cfg(cuda_generated)]
    include!(concat!(env!("OUT_DIR"), "/bindings.rs"));
    #[cfg(all(cuda_12, not(cuda_generated)))]
    include!("../bindings/cuda12.rs");
    #[cfg(not(any(cuda_12, cuda_generated)))]
    include!("../bindings/cuda13.rs");

    // Macros that hold a cast, which bindgen leaves out.
    pub const cudaCpuDeviceId: core::ffi::c_int = -1;
    pub const cudaInvalidDeviceId: core::ffi::c_int = -2;
    pub const cudaStreamLegacy: cudaStream_t = core::ptr::without_provenance_mut(1);
    pub const cudaStreamPerThread: cudaStream_t = core::ptr::without_provenance_mut(2);
}

pub use bindings::*;

/// Whether this build runs kernels on the CPU simulator.
pub const SIMULATED: bool = cfg!(cuda_sim);

/// What this build was made with.
pub mod build_info {
    /// The toolkit's release, such as `12.9`. For the simulator, the release whose interface it has.
    pub const TOOLKIT_VERSION: &str = env!("CUDA_SYS_VERSION");
    /// The toolkit's folder on the machine that built this program. Empty for the simulator.
    pub const TOOLKIT_ROOT: &str = env!("CUDA_SYS_ROOT");
    /// The folder of that toolkit's libraries. Empty for the simulator.
    pub const TOOLKIT_LIBRARIES: &str = env!("CUDA_SYS_LIB");
    /// The folder of the libraries of the toolkit that the simulator's PTX front end uses, if it uses one.
    pub const SIMULATOR_LIBRARIES: Option<&str> = option_env!("CUDA_SYS_PTX_LIB");
    /// The machine codes and PTX that kernels are compiled to, such as `sm_80,sm_90,compute_90`. Empty for the simulator.
    pub const TARGETS: &str = env!("CUDA_SYS_TARGETS");
}
