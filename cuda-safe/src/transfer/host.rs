//! Ordinary host memory: how much there is, and getting it in huge pages.

use std::any::type_name;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering};

use bytemuck::Pod;

use super::{Cursor, copy_threads, run_on_pool};
use crate::base::os::PageSizes;
use crate::base::{Attempt, Bytes, Cause, ErrorKind, Result, attempt, os, refuse};
use crate::runtime::deferred;

/// Less than this is left to be faulted in by its first write.
const FAULT_IN_FROM: usize = 4 << 20;

/// Requests under this are not worth reading the system's files for.
const ALWAYS_GRANTED: usize = 64 << 20;

/// A vector of `len` elements whose bytes are all 0, made to receive results.
///
/// Unlike `vec![0; len]` it asks for huge pages and has the [copy threads](crate::copy_threads) fault them in, which is
/// several times faster than the first write doing so. A size that [does not fit](ensure_host_memory) is an error instead
/// of an abort.
pub fn host_vec<T: Pod>(len: usize) -> Result<Vec<T>> {
    attempt(doing!("allocate {len} elements of {} on the host", type_name::<T>()), || {
        ensure_host_memory(len.saturating_mul(size_of::<T>()))?;
        let mut vector = bytemuck::try_zeroed_vec::<T>(len).map_err(|()| allocator_refused())?;
        fault_in(bytemuck::cast_slice_mut(&mut vector))?;
        Ok(vector)
    })
}

/// Checks that this process could fill `bytes` more of host memory, within what the machine has available and what its
/// cgroup (a Slurm job's `--mem`, a container's limit) allows. It fails if it could not.
///
/// Linux grants larger requests and kills the process when it uses them. Memory that is allocated and not yet written
/// does not count as used, so check the sum of several vectors before making them.
pub fn ensure_host_memory(bytes: usize) -> Result<()> {
    if bytes >= ALWAYS_GRANTED {
        // Dropped pinned buffers may not have been freed yet.
        deferred::make_room();
    }
    attempt(doing!("use {} of host memory", Bytes(bytes)), || {
        match (bytes >= ALWAYS_GRANTED).then(|| os::memory_limits::available(Path::new("/"))).flatten() {
            Some(available) if available < bytes => refuse(
                ErrorKind::OutOfMemory,
                format!(
                    "out of host memory: {} asked, and {} available. Use a smaller size, or ask for more memory \
                     (--mem in a Slurm job)",
                    Bytes(bytes),
                    Bytes(available)
                ),
            ),
            _ => Ok(()),
        }
    })
}

pub(super) fn allocator_refused() -> Cause {
    Cause::new(ErrorKind::OutOfMemory, "out of host memory. Use a smaller size, or raise the limit of `ulimit -v`")
}

/// Touches each page of zeroed memory, so that the kernel maps it. Each huge page goes to one thread: if two touched it at
/// once, the kernel would clear a page for each and keep only one.
fn fault_in(memory: &mut [u8]) -> Attempt<()> {
    let (start, bytes) = (memory.as_mut_ptr(), memory.len());
    if bytes < FAULT_IN_FROM {
        return Ok(());
    }
    let pages = PageSizes::ask();
    pages.ask_for_huge_pages(start, bytes);
    let unit = pages.unit(bytes);
    let (lead, start) = (start.addr() % unit, AtomicPtr::new(start));
    let cursor = Cursor::new(lead + bytes);
    run_on_pool(copy_threads()?.min(bytes / unit), &|_| {
        while let Some(part) = cursor.take(unit) {
            for offset in (part.start.saturating_sub(lead)..part.end - lead).step_by(pages.base) {
                // SAFETY: the byte is within the memory and 0 already, and no other thread has this page.
                unsafe { start.load(Ordering::Relaxed).add(offset).write_volatile(0) };
            }
        }
    });
    Ok(())
}
