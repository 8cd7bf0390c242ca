//! Chooses who copies a plain slice: the driver, the caller through a staging ring, or several threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use super::{RawCopy, copy_threads};
use crate::base::{Attempt, Hook, Observer};
use crate::runtime::Location;
use crate::stream::Stream;

/// Up to this size the driver queues an upload without blocking, and a download is a tenth faster through a ring.
pub(super) const TINY: usize = 64 << 10;
/// The driver stages one slice at a time, so from this size a copy beside another does its own staging.
const STAGE_IN_COMPANY_FROM: usize = 256 << 10;
/// In a busy virtual machine, waking a thread takes the caller as long as copying a quarter of this.
const BYTES_PER_THREAD: usize = 1 << 20;

/// The copies under way that are not tiny.
static COPIES: AtomicUsize = AtomicUsize::new(0);

/// The sizes from which a copy that has the driver to itself is staged, in one direction.
pub(super) struct StageFrom {
    /// Under this, waking threads can cost more than they gain.
    pub(super) with_helpers: usize,
    pub(super) alone: usize,
}

/// A copy's part of the copy threads.
pub(super) struct Share {
    all_threads: usize,
    /// The most that the copy is worth.
    pub(super) threads: usize,
}

impl Share {
    /// It shrinks when other copies begin.
    pub(super) fn now(&self) -> usize {
        (self.all_threads / COPIES.load(Ordering::Relaxed)).clamp(1, self.threads)
    }

    pub(super) fn has_company(&self) -> bool {
        COPIES.load(Ordering::Relaxed) > 1
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        COPIES.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Copies to or from the plain slice at `host`, inside a submission to `stream` that waits. `by_driver` queues the copy.
/// `stage` runs once the stream's earlier work has ended, and does the whole copy on the rings' own streams, or returns
/// false and does nothing if no ring is free.
///
/// The observer gets a staged copy as one. Its chunks' times would give the bus's rate, and leave out the threads' work.
pub(super) fn copy_slice(
    stream: &Stream,
    (copy, host): (RawCopy, *const u8),
    from: StageFrom,
    stage: impl FnOnce(&Share) -> Attempt<bool>,
    by_driver: impl FnOnce() -> Attempt<()>,
) -> Attempt<()> {
    let (bytes, all_threads) = (copy.bytes, copy_threads()?);
    // Only once its earlier work has ended does this copy compete with others.
    stream.timeline().blocking(|_| {
        let threads = if bytes >= from.with_helpers { all_threads.min(bytes.div_ceil(BYTES_PER_THREAD)) } else { 1 };
        COPIES.fetch_add(1, Ordering::Relaxed);
        let share = Share { all_threads, threads };
        let gains = threads > 1 || bytes >= from.alone || (bytes >= STAGE_IN_COMPANY_FROM && share.has_company());
        if all_threads > 0 && gains && !Location::is_pinned(host, bytes) {
            wait!(stream.timeline().synchronize(), "copies::slices_of_every_size")?;
            let start = Instant::now();
            if stage(&share)? {
                if Hook::is_on() {
                    Hook::timed(stream.timeline().raw(), copy.work(), start..Instant::now());
                }
                return Ok(());
            }
        }
        by_driver()
    })
}
