//! The memory of a staging ring.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::host::allocator_refused;
use crate::base::Attempt;
use crate::base::os::PageSizes;
use crate::runtime::registry;

/// Zeroed memory, in huge pages where they fit. Registering that is six times faster than `cudaHostAlloc`.
pub(super) struct HugePages {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it is plain owned memory.
unsafe impl Send for HugePages {}

impl HugePages {
    pub(super) fn new(bytes: usize) -> Attempt<Self> {
        let pages = PageSizes::ask();
        let layout = Layout::from_size_align(bytes.max(1), pages.unit(bytes)).map_err(|_| allocator_refused())?;
        // SAFETY: the size is not 0.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(allocator_refused)?;
        pages.ask_for_huge_pages(start.as_ptr(), bytes);
        // SAFETY: the memory is new, and has that size.
        unsafe { start.write_bytes(0, bytes) };
        Ok(Self { start, layout })
    }

    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        // Stale addresses are leaked, since the program could not copy a slice that got them next.
        if !registry::is_stale(self.start.as_ptr(), self.layout.size()) {
            // SAFETY: the memory was allocated with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}
