//! Sound, fast use of CUDA C++ kernels from Rust, testable with no GPU.
//!
//! ```no_run
//! use cuda_safe::{Device, DeviceBuffer, Stream};
//!
//! let device = Device::new(0)?;
//! let (first, second) = (Stream::new(device)?, Stream::new(device)?);
//! let mut numbers = DeviceBuffer::from_slice(&first, &[1, 2, 3, 4])?;
//! first.fill(numbers.slice_mut(2..)?, 7)?;
//! // The second stream waits for the first by itself.
//! assert_eq!(second.to_vec(&numbers)?, [1, 2, 7, 7]);
//! # Ok::<(), cuda_safe::Error>(())
//! ```
//!
//! Declare kernels with [`kernels!`], and run an element-wise one over host slices with a [`Pipeline`].
//!
//! # The rules this crate keeps
//!
//! 1. Elements are [`Pod`], so any bits that a kernel writes are a valid value. Safe code never reads unset memory.
//! 2. Each allocation knows which streams use which of its bytes. Work on one stream costs no extra call; work on
//!    another first waits for whatever conflicts with it. Readers do not wait for readers, nor disjoint parts for each
//!    other.
//! 3. Freeing comes after every use, on every stream. Host access to pinned or managed memory waits for its users.
//! 4. Borrowed host memory is touched only inside a blocking call or a scope, which waits even on a panic.
//! 5. No guard's `Drop` carries safety: [`std::mem::forget`] may leak and nothing more.
//! 6. Handles carry their device and work from any thread. Like `cudaSetDevice`, a call leaves its device selected on
//!    the calling thread, and no context appears on a device that the program did not use.
//! 7. `Drop` never panics, and a handled [`Error`] never comes back from a later call.
//!
//! Each function says when it fails. [`Error`] has the failures that any call can give.

// The layers, lowest first. Each imports only from those declared before it; `docs/architecture.md` has the map.
pub mod vector;

#[macro_use]
mod base;

mod runtime;

#[macro_use]
mod view;

mod stream;

mod transfer;

mod buffer;

mod kernel;

pub mod module;

mod graph;

mod pipeline;

pub mod interop;

pub mod profile;

pub mod report;

pub use base::{Error, ErrorKind, Result, checker};
pub use buffer::{
    Advice, AtomicWord, BoolBuffer, DeviceBuffer, HostMut, HostRef, HostScope, ManagedBuffer, PinnedBuffer,
    PitchedBuffer, Word,
};
pub use bytemuck;
#[doc(hidden)]
pub use cuda_safe_macros::kernels as __kernels;
// These hide bytemuck's derives, which work only in a crate that depends on bytemuck itself. Its traits come through.
pub use cuda_safe_macros::{Pod, Zeroable};
pub use graph::Graph;
#[cfg(feature = "half")]
pub use half;
pub use kernel::{Dim3, Element, InPlace, Input, Kernel, KernelAttributes, Launch, Symbol};
#[cfg(feature = "num-complex")]
pub use num_complex;
pub use pipeline::{Chunk, Operands, Output, Pipeline, UninitOutput};
pub use runtime::{ComputeMode, Device, DeviceProps, MemoryInfo, PciAddress, PoolStats, Sharing, Task, TextureLimits};
pub use stream::{Event, Pending, Stream};
pub use traits::*;
pub use transfer::{Rectangle, copy_threads, ensure_host_memory, host_vec, set_copy_threads};
pub use view::{View, ViewMut};

/// What the code that `kernels!` generates calls. It is no part of the public interface, and can change in any release.
#[doc(hidden)]
pub mod __bridge {
    pub use crate::kernel::bridge::*;
    pub use crate::module::bridge::*;
}

mod traits {
    pub use bytemuck::{Pod, Zeroable};
}

/// Whether this program was built for the CPU simulator instead of a GPU.
pub const SIMULATED: bool = cuda_sys::SIMULATED;

/// Declares CUDA C++ kernels, each of which becomes a typed Rust function.
///
/// The package's build script must name the file that holds the declarations, as in
/// `cuda_build::Build::new().bridge("src/main.rs").compile()`. The C++ compiler then proves each one.
///
/// ```text
/// cuda_safe::kernels! {
///     #[source = "kernels/saxpy.cu"]
///     extern "CUDA" {
///         pub fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[len(x, y)] n: usize);
///     }
/// }
///
/// saxpy(&stream, Launch::over(y.len()), 2.0, &x, &mut y)?;
/// ```
///
/// | in a block | means |
/// |---|---|
/// | `fn` | A guarded kernel. If it tries to leave its arguments, the next wait gives an [`ErrorKind::GuardFault`]. |
/// | `safe fn` | In an `unsafe extern "CUDA"` block: an unguarded kernel that, given its `requires`, stays inside its arguments and has no data race. |
/// | `unsafe fn` | A kernel whose caller makes that promise. It may take raw pointers. |
/// | `static X: T`, `static mut X: T` | A variable on the device that kernels only read, or also write. |
/// | `struct`, `enum` | A type that C++ also defines. Its layout is checked. A struct's fields may be slices. |
///
/// | attribute | means |
/// |---|---|
/// | `#[source = "file.cu"]` | The block's file, relative to the package's folder. |
/// | `#[module(pub Name)]` | In place of a file: the struct for code that is [compiled at run time](module). |
/// | `#[name = "ns::f<float>"]` | The name in C++, if it differs. |
/// | `#[requires(condition)]` | Checked before each launch, over the parameters and `launch`. An inexact result breaks it. |
/// | `#[launch(shape)]` | The kernel's [`Launch`], worked out from the parameters, so callers leave it out. |
/// | `#[instances(T = [f32, f64])]` | The instances of a generic kernel. Callers' generic code needs `T:` [`Element`]. |
/// | `#[host]` | A host function that launches kernels. `#[stream]` marks its `cudaStream_t`. |
/// | `#[len(x, y)]` | This parameter is the length of these slices, so callers leave it out. |
/// | `#[lens(list)]` | This parameter is a table of the lengths of a `&[&[T]]`. |
/// | `#[width(x)]`, `#[height(x)]`, `#[pitch(x)]`, `#[pitch_bytes(x)]` | This parameter is that dimension of a [`PitchedBuffer`]. |
/// | `#[in_place(out)]` | For this input the caller may pass [`InPlace`], and it is then `out`. |
/// | `#[handle = NAME]` | Also declares `static NAME: Kernel`, for queries about the kernel. |
/// | `#[gpu_only]` | The simulator leaves this item, or this block's file, out. |
/// | `#[padding]` | This field fills a gap, and C++ does not have it. |
///
/// `docs/kernels.md` in the repository is the full reference.
#[macro_export]
macro_rules! kernels {
    ($($declarations:tt)*) => {
        $crate::__kernels! { $crate $($declarations)* }
    };
}
