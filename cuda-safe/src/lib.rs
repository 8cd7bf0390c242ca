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

#[macro_use]
mod call;

mod background;
pub mod checker;
mod declare;
mod device;
mod error;
mod event;
mod exact;
mod exit;
mod graph;
pub mod interop;
mod kernel;
mod library;
mod memory;
mod order;
mod pipeline;
mod process;
pub mod profile;
pub mod report;
mod stream;
mod sync;
mod text;
mod transfer;
pub mod vector;

pub use bytemuck;
pub use declare::*;
#[cfg(feature = "half")]
pub use half;

pub use device::{ComputeMode, Device, DeviceProps, MemoryInfo, PciAddress, PoolStats, Sharing, Task, TextureLimits};
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use graph::Graph;
#[doc(hidden)]
pub use kernel::bridge as __bridge;
pub use kernel::{Dim3, Kernel, KernelAttributes, Launch, Symbol};
pub use memory::{
    Advice, DeviceBuffer, HostMut, HostRef, HostScope, ManagedBuffer, PinnedBuffer, PitchedBuffer, View, ViewMut,
    ensure_host_memory, host_vec,
};
pub use pipeline::{Chunk, Operands, Output, Pipeline, UninitOutput};
pub use stream::{Pending, Rectangle, Stream};
pub use transfer::{copy_threads, set_copy_threads};

/// Whether this program was built for the CPU simulator instead of a GPU.
pub const SIMULATED: bool = cuda_sys::SIMULATED;
