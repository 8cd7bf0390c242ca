//! `cp.async`: copies into shared memory that a thread starts, and later waits for.
//!
//! The bytes arrive as late as a GPU may deliver them, at the wait. The checker sees a write both then and at the start,
//! since a GPU may deliver them at any time between.

use super::block::{Block, current};
use crate::base::Line;
use crate::check::report;
use crate::memory::shadow::Class;
use std::collections::VecDeque;
use std::ops::Range;

struct Copy {
    to: usize,
    bytes: [u8; 16],
    size: usize,
    /// How many groups its thread had committed when it started.
    group: i64,
    line: Line,
}

/// One thread's unfinished copies, oldest first.
#[derive(Default)]
pub struct AsyncCopies {
    pending: VecDeque<Copy>,
    committed: i64,
}

impl Block {
    fn with_copies<R>(&self, body: impl FnOnce(&mut AsyncCopies) -> R) -> R {
        let mut all = self.async_copies.borrow_mut();
        all.resize_with(self.size, AsyncCopies::default);
        body(&mut all[self.thread.get()])
    }

    /// Reports a read of shared memory that a copy has yet to write. That copy's thread may never wait for it.
    pub fn check_arrival(&self, address: usize, size: usize, line: Line) {
        let awaited = self.awaited_words.borrow();
        if !awaited.is_empty()
            && let Some(&(thread, start)) = words(address, size).find_map(|word| awaited.get(&word))
        {
            report::error(report::SHARED_RACE, [Some(start), Some(line)], || {
                let [copier, reader] = [thread, self.thread.get()].map(|thread| self.describe(thread));
                format!(
                    ", with no wait for a copy\n  asynchronous copy at {start} by {copier}\n  read at {line} by {reader}"
                )
            });
        }
    }
}

fn words(address: usize, size: usize) -> Range<usize> {
    address / 4..(address + size).div_ceil(4)
}

/// Reads `bytes_read` bytes, and fills the rest of `size` with zeros.
#[unsafe(no_mangle)]
extern "C" fn cudaSimCopyAsync(to: u32, from: usize, size: u32, bytes_read: u32, line: Line) {
    let Some(block) = current() else { return };
    let (to, size, bytes_read, mut bytes) =
        (block.locate_shared(to, line), size as usize, bytes_read as usize, [0; 16]);
    if bytes_read > size || size > bytes.len() {
        block.trap("an asynchronous copy reads more bytes than it writes", line);
    }
    if bytes_read > 0 {
        super::hooks::require_aligned(from, size, Class::Read, line);
        block.access(from, bytes_read, Class::Read, line);
        // SAFETY: the source has just been checked, and `bytes` is long enough.
        unsafe { bytes.as_mut_ptr().copy_from(from as *const u8, bytes_read) };
    }
    block.aligned_access(to, size, Class::Write, line);
    if block.checker().is_some() {
        block.awaited_words.borrow_mut().extend(words(to, size).map(|word| (word, (block.thread.get(), line))));
    }
    block.with_copies(|copies| copies.pending.push_back(Copy { to, bytes, size, group: copies.committed, line }));
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimCommitCopies() {
    if let Some(block) = current() {
        block.with_copies(|copies| copies.committed += 1);
    }
}

/// Finishes all of the thread's committed groups but the latest `groups_left`. -1 also finishes what it has not committed.
#[unsafe(no_mangle)]
extern "C" fn cudaSimAwaitCopies(groups_left: i32) {
    let Some(block) = current() else { return };
    let next = |copies: &mut AsyncCopies| {
        let is_due = copies.pending.front()?.group + i64::from(groups_left) < copies.committed;
        if is_due { copies.pending.pop_front() } else { None }
    };
    while let Some(Copy { to, bytes, size, line, .. }) = block.with_copies(next) {
        words(to, size).for_each(|word| _ = block.awaited_words.borrow_mut().remove(&word));
        block.access(to, size, Class::Write, line);
        // SAFETY: the target has just been checked, and `size` is at most the length of `bytes`.
        unsafe { (to as *mut u8).copy_from(bytes.as_ptr(), size) };
    }
}
