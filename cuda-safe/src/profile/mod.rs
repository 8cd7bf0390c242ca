//! Where the time goes: what `nvprof` showed, built in.
//!
//! Run any program with `CUDA_SAFE_PROFILE=1` for tables on stderr at its exit, or with `CUDA_SAFE_PROFILE=FILE.json` for
//! a timeline as well. A [`Profiler`] gives the same data for a part of a program, and [`range`] names a part.
//!
//! ```no_run
//! use cuda_safe::profile::{Profiler, range};
//! use cuda_safe::{Device, DeviceBuffer, Stream};
//!
//! let stream = Stream::new(Device::new(0)?)?;
//! let profiler = Profiler::start()?;
//! {
//!     let _setting_up = range("set up");
//!     DeviceBuffer::from_slice(&stream, &[1.0f32; 1000])?;
//! }
//! let profile = profiler.finish()?;
//! assert_eq!(profile.activities()[0].name, "[memcpy HtoD]");
//! eprintln!("{profile}");
//! # Ok::<(), cuda_safe::Error>(())
//! ```
//!
//! Only work that goes through this crate, or through a [named loan](crate::interop::Loan::named), is seen.
//! With no profiler running, a call pays one atomic load.

mod advice;
mod at_exit;
mod busy;
mod data;
mod ledger;
mod nvtx;
mod observer;
mod range;
mod sessions;
mod table;
mod timing;
mod trace;

pub use data::{Direction, Kind, Profile, Row, Span, Track};
pub use range::{Range, range};

use crate::base::{Result, attempt};

/// Records the whole process's use of this crate, on every thread, until it is finished or dropped.
///
/// Several can run at once, and beside `CUDA_SAFE_PROFILE`. Each keeps a bounded amount, however long it runs.
#[derive(Debug)]
#[must_use = "dropping a profiler discards what it recorded"]
#[doc(alias = "nvprof", alias = "cudaProfilerStart")]
pub struct Profiler {
    session: u64,
}

impl Profiler {
    /// Starts recording. Work that is already queued is left out. It fails only in a forked child.
    pub fn start() -> Result<Self> {
        attempt(doing!("start a profiler"), || sessions::check_process().map(|()| Self { session: sessions::open() }))
    }

    /// Waits for the work queued so far, and returns what was recorded. It fails only in a forked child.
    ///
    /// A kernel's fault is no error here: the work that it cut short is counted by [`Profile::untimed`].
    #[doc(alias = "cudaProfilerStop")]
    pub fn finish(self) -> Result<Profile> {
        attempt(doing!("finish a profile"), sessions::check_process)?;
        timing::settle(None);
        Ok(sessions::close(self.session).unwrap_or_default())
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        if sessions::check_process().is_ok() {
            sessions::close(self.session);
        }
    }
}
