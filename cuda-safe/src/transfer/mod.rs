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
mod segments;
mod staging_ring;
mod stores;
mod streaming;
mod upload;

use std::any::type_name;
use std::time::Instant;

pub(crate) use copy_pool::{Cursor, run_on_pool, try_on_pool};
pub use copy_pool::{copy_threads, set_copy_threads};
pub use host::{ensure_host_memory, host_vec};
pub(crate) use raw::RawCopy;
pub use rectangle::Rectangle;
pub(crate) use staging_ring::{LeasedRing, RING_BYTES};
pub(crate) use streaming::{copy_past_cache, zero_past_cache};

use crate::base::{Attempt, ErrorKind, Hook, Observer, refuse};
use crate::stream::Stream;

/// Under this size, waking threads can cost more than they gain.
const STAGE_FROM: usize = 4 << 20;
/// In a busy virtual machine, waking a thread takes the caller as long as copying a quarter of this.
const BYTES_PER_THREAD: usize = 1 << 20;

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

/// Runs `stage` once the earlier work of `stream` has ended, and gives it the number of threads that `copy` is worth.
/// `stage` does the whole copy on the rings' own streams, or returns false and does nothing if no ring is free.
///
/// The observer gets the whole as one copy. Its chunks' times would give the bus's rate, and leave out the threads' work.
fn staged(stream: &Stream, copy: RawCopy, threads: usize, stage: impl FnOnce(usize) -> Attempt<bool>) -> Attempt<bool> {
    wait!(stream.timeline().synchronize(), "copies::slices_of_every_size")?;
    let start = Instant::now();
    let is_done = stage(threads.min(copy.bytes.div_ceil(BYTES_PER_THREAD)))?;
    if is_done && Hook::is_on() {
        Hook::timed(stream.timeline().raw(), copy.work(), start..Instant::now());
    }
    Ok(is_done)
}
