//! Ordinary host memory: how much there is, and getting it in huge pages.

use std::alloc::{self, Layout};
use std::any::type_name;
use std::fs;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

use bytemuck::Pod;

use crate::error::{Attempt, Bytes, Cause, ErrorKind, Result, attempt, refuse};
use crate::process;
use crate::transfer::{Cursor, copy_threads, run_on_crew};

const HUGE_PAGE: usize = 2 << 20;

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

/// The number after `key` in a file of `key value` lines.
fn field(file: &Path, key: &str) -> Option<usize> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// The least that the machine and each enclosing cgroup have left, by the files under `root`.
fn available(root: &Path) -> Option<usize> {
    let machine = field(&root.join("proc/meminfo"), "MemAvailable:").map(|kib| kib.saturating_mul(1024));
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let left_in_groups = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, limit, usage, prefix) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max", "memory.current", ""),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
            _ => return None,
        };
        let left = |group: &Path| {
            let folder = root.join(mount).join(group);
            let stat = |key| field(&folder.join("memory.stat"), &format!("{prefix}{key} ")).unwrap_or(0);
            let limit = field(&folder.join(limit), "")?;
            // The kernel drops cached files before it kills.
            let used = field(&folder.join(usage), "")?.saturating_sub(stat("inactive_file") + stat("active_file"));
            Some(limit.saturating_sub(used))
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(left).min()
    });
    left_in_groups.chain(machine).min()
}

/// Gives zeroed memory its pages, a huge page to a thread. Threads that meet on one each clear a page, and all but one
/// throw theirs away.
fn fault_in(memory: &mut [u8]) -> Attempt<()> {
    let (start, bytes) = (memory.as_mut_ptr(), memory.len());
    if bytes < 2 * HUGE_PAGE || process::is_forked() {
        return Ok(());
    }
    ask_for_huge_pages(start, bytes);
    let (lead, start) = (start.addr() % HUGE_PAGE, AtomicPtr::new(start));
    let cursor = Cursor::new(lead + bytes);
    run_on_crew(copy_threads()?.min(bytes / HUGE_PAGE), &|_| {
        while let Some(page) = cursor.take(HUGE_PAGE) {
            for offset in (page.start.saturating_sub(lead)..page.end - lead).step_by(4096) {
                // SAFETY: the byte is within the memory and 0 already, and no other thread has this page.
                unsafe { start.load(Ordering::Relaxed).add(offset).write_volatile(0) };
            }
        }
    });
    Ok(())
}

/// Covers the whole huge pages within the range. It is only a hint, so failure is ignored.
fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    let skipped = start.align_offset(HUGE_PAGE);
    let whole = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if whole > 0 {
        // SAFETY: this advice changes neither the contents nor the validity of any memory.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

/// Zeroed memory in whole huge pages. Registering that is six times faster than `cudaHostAlloc`.
pub(crate) struct HugePages {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it is plain owned memory.
unsafe impl Send for HugePages {}

impl HugePages {
    pub(crate) fn new(bytes: usize) -> Attempt<Self> {
        let layout = Layout::from_size_align(bytes.max(1), HUGE_PAGE).map_err(|_| allocator_refused())?;
        // SAFETY: the size is not 0.
        let start = NonNull::new(unsafe { alloc::alloc(layout) }).ok_or_else(allocator_refused)?;
        ask_for_huge_pages(start.as_ptr(), bytes);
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
        if !super::stale::is_stale(self.start.as_ptr(), self.layout.size()) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn available_with(files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [("proc/meminfo", "MemTotal: 900 kB\nMemAvailable: 800 kB\n")].iter().chain(files) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        available(root.path())
    }

    #[test]
    fn without_a_cgroup_the_machine_is_the_limit() {
        assert_eq!(available_with(&[]), Some(800 * 1024));
    }

    #[test]
    fn the_limit_of_an_enclosing_cgroup_counts_and_cached_files_do_not() {
        let files = [
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/step/memory.current", "100\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/memory.current", "3000\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 1800\ninactive_file 1000\nactive_file 200\n"),
        ];
        assert_eq!(available_with(&files), Some(3200));
    }

    #[test]
    fn a_version_1_cgroup_counts() {
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/job\n"),
            ("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n"),
            ("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "3000\n"),
            ("sys/fs/cgroup/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n"),
        ];
        assert_eq!(available_with(&files), Some(2500));
    }
}
