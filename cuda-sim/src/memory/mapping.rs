//! Pages from the operating system.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// At least the size of a page, on every system that the simulator runs on.
pub const MAX_PAGE: usize = 64 << 10;

/// How many more bytes the process may map, if its address space has a limit.
pub fn address_space_left() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a local, and `sysconf` has no preconditions.
    let (_, page) = unsafe { (libc::getrlimit(libc::RLIMIT_AS, &mut limit), libc::sysconf(libc::_SC_PAGESIZE)) };
    let limit = Some(limit.rlim_cur).filter(|&limit| limit != libc::RLIM_INFINITY)?;
    let pages: usize = std::fs::read_to_string("/proc/self/statm").ok()?.split(' ').next()?.parse().ok()?;
    Some((limit as usize).saturating_sub(pages * page as usize))
}

/// The likely reason that [`Mapping::new`] has just failed, and what to do.
pub fn why_refused() -> String {
    match address_space_left() {
        Some(left) => format!("its limit on address space leaves {left} bytes. Raise it with `ulimit -v unlimited`"),
        None => "it allows no more mappings or overcommitted memory. See `vm.max_map_count` and `vm.overcommit_memory`"
            .into(),
    }
}

/// Zeroed memory that costs nothing until it is touched.
pub struct Mapping(Range<usize>);

impl Mapping {
    /// `is_backed` lets the system refuse more than it could ever provide.
    pub fn new(size: usize, is_backed: bool) -> Option<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | if is_backed { 0 } else { libc::MAP_NORESERVE };
        // SAFETY: a new anonymous mapping aliases nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self(start as usize..start as usize + size))
    }

    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }

    /// Asks for huge pages, which make the first touch several times cheaper.
    pub fn prefer_huge_pages(&self) {
        // SAFETY: this advice changes no contents.
        unsafe { libc::madvise(self.0.start as _, self.0.len(), libc::MADV_HUGEPAGE) };
    }

    /// Gives the pages back, but keeps their addresses, which a faulty kernel may still be writing to.
    pub fn discard(&self) {
        // SAFETY: the range is this mapping's own, and Rust holds no reference into it.
        unsafe { libc::madvise(self.0.start as _, self.0.len(), libc::MADV_DONTNEED) };
    }

    /// Makes the lowest pages fault, to catch a stack that overflows.
    pub fn guard(&self) {
        // SAFETY: the range is this mapping's own, and nothing is stored there.
        unsafe { libc::mprotect(self.0.start as _, MAX_PAGE.min(self.0.len()), libc::PROT_NONE) };
    }

    /// Shows `file` at `part`, in place of what was there.
    pub fn share(&self, part: Range<usize>, file: &File) -> bool {
        assert!(self.0.start <= part.start && part.end <= self.0.end);
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: only this mapping's own pages are replaced, and Rust holds no reference into them.
        unsafe { libc::mmap(part.start as _, part.len(), protection, flags, file.as_raw_fd(), 0) != libc::MAP_FAILED }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping's own, and whatever uses it holds its owner.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}
