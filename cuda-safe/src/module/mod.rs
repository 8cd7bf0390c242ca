//! Kernels that are compiled or loaded at run time.
//!
//! A block of [`kernels!`](crate::kernels) with `#[module(Name)]` in place of a file becomes a struct. Its `compile` takes
//! a [`Source`], has the compiler prove the declarations, and guards the kernels. For an `unsafe` block it guards nothing
//! and is `unsafe`, and a `load` takes PTX, a cubin or a fatbin. Each kernel is a method, and each variable a field.
//!
//! ```no_run
//! use cuda_safe::module::Source;
//! use cuda_safe::{Device, DeviceBuffer, Launch, Stream};
//!
//! cuda_safe::kernels! {
//!     #[module(Counter)]
//!     extern "CUDA" {
//!         #[launch(Launch::over(out.len()))]
//!         fn count(out: &mut [i32], #[len(out)] n: i32);
//!     }
//! }
//!
//! # fn main() -> cuda_safe::Result<()> {
//! let text = "__global__ void count(int* out, int n) {
//!     const int i = blockIdx.x * blockDim.x + threadIdx.x;
//!     if (i < n) out[i] = STEP * i;
//! }";
//! let stream = Stream::new(Device::new(0)?)?;
//! let counter = Counter::compile(stream.device(), &Source::new(text).define("STEP", 5))?;
//! let mut out = DeviceBuffer::zeros(&stream, 3)?;
//! counter.count(&stream, &mut out)?;
//! assert_eq!(stream.to_vec(&out)?, [0, 5, 10]);
//! # Ok(())
//! # }
//! ```
//!
//! `docs/modules.md` in the repository has the rest.

pub(crate) mod bridge;
mod cache;
mod compile;
mod guard;
mod image;
mod loader;
mod macro_value;
mod nvrtc;
mod source;
mod symbols;

use std::fmt;
use std::sync::Arc;

pub use macro_value::MacroValue;
pub use source::Source;

use crate::kernel::Kernel;
use crate::runtime::{Allocation, Context, Device};

/// Code that is loaded on one device. The struct of a `#[module]` block dereferences to this.
///
/// Dropping it does not block. The code stays loaded for as long as queued work or a graph needs it.
#[doc(alias = "CUmodule", alias = "cudaLibrary_t")]
pub struct Module {
    context: &'static Context,
    kernels: Vec<Kernel>,
    variables: Vec<(&'static str, Arc<Allocation>)>,
    log: String,
    is_from_cache: bool,
}

impl Module {
    /// The device that its kernels run on.
    pub fn device(&self) -> Device {
        self.context.device
    }

    /// The compiler's warnings, or nothing.
    pub fn log(&self) -> &str {
        &self.log
    }

    /// Whether the code came from the cache on disk, with no compiler run.
    pub fn is_from_cache(&self) -> bool {
        self.is_from_cache
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("device", &self.device()).field("kernels", &self.kernels).finish_non_exhaustive()
    }
}
