//! bindgen's declarations of the functions that this crate uses. Each library is a struct of function pointers.
#![allow(dead_code, nonstandard_style, unsafe_op_in_unsafe_fn, clippy::all, clippy::undocumented_unsafe_blocks)]

use std::sync::OnceLock;

use cuda_safe::Result;

include!("../bindings/types.rs");

#[cfg(feature = "blas")]
pub(crate) mod cublas {
    pub use cuda_sys::cudaStream_t;

    pub use super::cudaDataType;
    include!("../bindings/cublas.rs");
}

#[cfg(feature = "fft")]
pub(crate) mod cufft {
    pub use cuda_sys::cudaStream_t;

    pub use super::cudaDataType;
    include!("../bindings/cufft.rs");
}

/// The library in `loaded`, which is opened on first use. `names` has its file's name in CUDA 12 and in CUDA 13.
pub(crate) fn load<T>(
    loaded: &'static OnceLock<T>,
    names: [&str; 2],
    open: impl FnOnce(&std::path::Path) -> Result<T, libloading::Error>,
) -> Result<&'static T> {
    if let Some(library) = loaded.get() {
        return Ok(library);
    }
    let fix = "Install it with `cargo xtask toolkit --libraries` or `cuda-safe toolkit --libraries`";
    cuda_safe::interop::open_library(names, fix, open).map(|library| loaded.get_or_init(|| library))
}
