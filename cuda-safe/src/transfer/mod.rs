//! Copies and fills.
//!
//! The bus can only reach page-locked memory, so the driver first copies a plain slice there, on one thread, at a fifth
//! of the bus's speed or less. For large slices several threads do that here instead, through pinned
//! [staging rings](staging_ring).

mod copy;
mod copy_pool;
mod download;
mod element;
mod fill;
mod host;
mod huge_pages;
mod raw;
mod rectangle;
mod route;
mod segments;
mod staging_ring;
mod stores;
mod streaming;
mod upload;

use std::any::type_name;

pub(crate) use copy_pool::{Cursor, run_on_pool, try_on_pool};
pub use copy_pool::{copy_threads, set_copy_threads};
pub use host::{ensure_host_memory, host_vec};
pub(crate) use raw::RawCopy;
pub use rectangle::Rectangle;
pub(crate) use staging_ring::{LeasedRing, RING_BYTES};
pub(crate) use stores::{StoreRates, Stores};
pub(crate) use streaming::{copy_past_cache, zero_past_cache};

use crate::base::{Attempt, ErrorKind, refuse};
use crate::stream::Stream;

fn describe<T>(verb: &str, len: usize, stream: &Stream) -> impl FnOnce() -> String {
    move || format!("{verb} {len} elements of {} on {}", type_name::<T>(), stream.device())
}

fn same_length(from: usize, to: usize) -> Attempt<()> {
    if from == to {
        return Ok(());
    }
    let text = format!("the source has {from} elements and the destination has {to}. Slice them to the same length");
    refuse(ErrorKind::InvalidInput, text)
}
