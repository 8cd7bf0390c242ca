//! Ordinary host memory: how much there is, and getting it in huge pages.

mod limits;
mod pages;

use std::alloc::{self, Layout};
use std::any::type_name;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

use bytemuck::Pod;

use crate::error::{Attempt, Bytes, Cause, ErrorKind, Result, attempt, refuse};
use crate::transfer::{Cursor, copy_threads, run_on_crew};
use limits::available;
use pages::PageSizes;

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
    attempt(
        || format!("allocate {len} elements of {} on the host", type_name::<T>()),
        || {
            ensure_host_memory(len.saturating_mul(size_of::<T>()))?;
            let mut vector = bytemuck::try_zeroed_vec::<T>(len).map_err(|()| allocator_refused())?;
            fault_in(bytemuck::cast_slice_mut(&mut vector))?;
            Ok(vector)
        },
    )
}

/// Checks that this process could fill `bytes` more of host memory, within what the machine has available and what its
/// cgroup (a Slurm job's `--mem`, a container's limit) allows.
///
/// Linux grants larger requests and kills the process when it uses them. Memory that is allocated and not yet written
/// does not count as used, so check the sum of several vectors before making them.
pub fn ensure_host_memory(bytes: usize) -> Result<()> {
    if bytes >= ALWAYS_GRANTED {
        // Dropped pinned buffers may not have been freed yet.
        super::deferred::make_room();
    }
    attempt(
        || format!("use {} of host memory", Bytes(bytes)),
        || match (bytes >= ALWAYS_GRANTED).then(|| available(Path::new("/"))).flatten() {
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
        },
    )
}

fn allocator_refused() -> Cause {
    Cause::new(ErrorKind::OutOfMemory, "out of host memory. Use a smaller size, or raise the limit of `ulimit -v`")
}

/// Gives zeroed memory its pages, a huge page to a thread. Threads that meet on one each clear a page, and all but one
/// throw theirs away.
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
    run_on_crew(copy_threads()?.min(bytes / unit), &|_| {
        while let Some(part) = cursor.take(unit) {
            for offset in (part.start.saturating_sub(lead)..part.end - lead).step_by(pages.base) {
                // SAFETY: the byte is within the memory and 0 already, and no other thread has this page.
                unsafe { start.load(Ordering::Relaxed).add(offset).write_volatile(0) };
            }
        }
    });
    Ok(())
}

/// Zeroed memory, in huge pages where they fit. Registering that is six times faster than `cudaHostAlloc`.
pub(crate) struct HugePages {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it is plain owned memory.
unsafe impl Send for HugePages {}

impl HugePages {
    pub(crate) fn new(bytes: usize) -> Attempt<Self> {
        let pages = PageSizes::ask();
        let layout = Layout::from_size_align(bytes.max(1), pages.unit(bytes)).map_err(|_| allocator_refused())?;
        // SAFETY: the size is not 0.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(allocator_refused)?;
        pages.ask_for_huge_pages(start.as_ptr(), bytes);
        // SAFETY: the memory is new, and has that size.
        unsafe { start.write_bytes(0, bytes) };
        Ok(Self { start, layout })
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        // Stale addresses are leaked, since the program could not copy a slice that got them next.
        if !super::registry::is_stale(self.start.as_ptr(), self.layout.size()) {
            // SAFETY: the memory was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}

/// Whether both ends of a host range are page-locked already, so that staging it would gain nothing. A device is selected.
pub(crate) fn is_pinned(start: *const u8, bytes: usize) -> bool {
    [0, bytes.saturating_sub(1)].into_iter().all(|offset| {
        let mut found = cuda_sys::cudaPointerAttributes::default();
        // SAFETY: the call only looks the address up, and the other pointer is valid for a write.
        unsafe { call!(cudaPointerGetAttributes(&mut found, start.wrapping_add(offset).cast())) }.is_ok()
            && found.type_ == cuda_sys::cudaMemoryType::cudaMemoryTypeHost
    })
}
