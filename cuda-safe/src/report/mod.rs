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
mod targets;
mod usage;

pub use environment::{Environment, VisibleDevice};
pub use layout::Report;
pub use usage::{Process, Reading, Unavailable, Usage};

pub use crate::base::{OutputFile, Version};
