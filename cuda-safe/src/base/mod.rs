//! What every layer uses: errors, the one checked call of the runtime, the observer's hook, locks, and the system.

#[macro_use]
mod mutation;
#[macro_use]
mod error;
#[macro_use]
pub(crate) mod call;

mod background;
pub mod checker;
pub(crate) mod exit_gate;
mod observer;
pub(crate) mod os;
mod output_file;
mod sync;
mod text;
pub(crate) mod version;
pub(crate) mod wait;

pub(crate) use background::BackgroundTask;
pub(crate) use call::{finished, retry_once, selected_device};
pub(crate) use error::{Attempt, Bytes, Cause, attempt, rarely, refuse};
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "__mutants")]
pub(crate) use mutation::is_chosen_mutant;
pub(crate) use observer::{Hook, Observer, Work, observe};
pub(crate) use os::fork;
pub use output_file::OutputFile;
pub(crate) use sync::{CacheLine, OnceMap, Shards, lock, read, this_thread, write};
pub(crate) use text::{Printable, from_c_array};
pub use version::Version;
