//! What the machine has and does: `deviceQuery` and `nvidia-smi`, built in.
//!
//! [`Device::props`](crate::Device::props), [`Device::usage`](crate::Device::usage) and [`Environment::detect`] give
//! typed values. A [`Report`] lays them out as text or JSON. None of them creates a context on a device.
//!
//! ```
//! use cuda_safe::report::Report;
//!
//! // This one works with no GPU, and is what a bug report needs.
//! println!("{}", Report::environment());
//! ```

mod contents;
mod environment;
mod layout;
mod output_file;
mod targets;
mod usage;

pub(crate) use environment::driver_cuda_version;
pub use environment::{Environment, Version, VisibleDevice};
pub use layout::Report;
pub use output_file::OutputFile;
pub use usage::{Process, Reading, Unavailable, Usage};
