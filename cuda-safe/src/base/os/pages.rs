//! The sizes of the system's pages: 4 KiB and 2 MiB on x86-64, but 64 KiB and 512 MiB on Grace.

use std::fs;

#[derive(Clone, Copy)]
pub(crate) struct PageSizes {
    pub(crate) base: usize,
    /// Of a transparent huge page, if the kernel has them.
    huge: Option<usize>,
}

impl PageSizes {
    /// It keeps nothing, so that a fork cannot catch it half done. Callers are about to clear megabytes.
    pub(crate) fn ask() -> Self {
        // SAFETY: the call has no preconditions, and cannot fail for this name.
        let base = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let huge = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size").ok();
        Self { base, huge: huge.and_then(|text| text.trim().parse().ok()) }
    }

    /// The unit in which memory of this size is aligned and faulted in: a huge page if two fit, and else enough base
    /// pages to be worth waking a thread for.
    pub(crate) fn unit(self, bytes: usize) -> usize {
        const WORTH_A_THREAD: usize = 2 << 20;
        self.huge.filter(|&huge| huge <= bytes / 2).unwrap_or(WORTH_A_THREAD).max(self.base)
    }

    /// Covers the whole units within the range. It is only a hint, so failure is ignored.
    pub(crate) fn ask_for_huge_pages(self, start: *mut u8, bytes: usize) {
        let unit = self.unit(bytes);
        let skipped = start.addr().next_multiple_of(unit) - start.addr();
        let whole = bytes.saturating_sub(skipped) / unit * unit;
        if whole > 0 {
            // SAFETY: this advice changes neither the contents nor the validity of any memory.
            unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unit_is_a_huge_page_only_where_those_fit() {
        let grace = PageSizes { base: 64 << 10, huge: Some(512 << 20) };
        assert_eq!([8 << 20, 1 << 30].map(|bytes| grace.unit(bytes)), [2 << 20, 512 << 20]);
        assert_eq!(PageSizes { base: 16 << 10, huge: Some(32 << 20) }.unit(100 << 20), 32 << 20);
        assert_eq!(PageSizes { base: 4 << 10, huge: None }.unit(1 << 30), 2 << 20);
    }
}
