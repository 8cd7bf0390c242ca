//! The CUDA releases of the runtime and the driver.

use std::ffi::c_int;
use std::fmt;

use crate::base::{Attempt, fork};

/// A CUDA release, such as 13.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u32,
    /// The number after it.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}", self.major, self.minor))
    }
}

pub(crate) fn of_runtime() -> Option<Version> {
    // SAFETY: the pointer is valid for a write.
    ask(|number| unsafe { call!(cudaRuntimeGetVersion(number)) })
}

/// The newest release that the driver supports, or `None` if there is no driver.
pub(crate) fn of_driver() -> Option<Version> {
    // SAFETY: the pointer is valid for a write.
    ask(|number| unsafe { call!(cudaDriverGetVersion(number)) })
}

fn ask(query: impl FnOnce(&mut c_int) -> Attempt<()>) -> Option<Version> {
    let mut number = 0;
    fork::check().and_then(|()| query(&mut number)).ok()?;
    let number = number.cast_unsigned();
    (number > 0).then_some(Version { major: number / 1000, minor: number % 1000 / 10 })
}
