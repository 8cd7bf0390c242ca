//! What a kernel's thread may touch. Every load and store is looked up here, so recent answers are kept.

use super::block::Block;
use super::fibers::Stop;
use super::guard::Guard;
use super::kernel::Launch;
use super::shared;
use crate::base::{Line, Status};
use crate::check::report;
use crate::memory::region::{self, Kind, Region};
use crate::memory::shadow::Class;
use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Arc;

const WINDOWS: usize = 16;

/// A range of addresses that the host has mapped, so that touching it cannot crash the process.
#[derive(Clone, Copy, Default)]
struct Window {
    start: usize,
    len: usize,
    is_writable: bool,
    /// Whether it is a region, and not the program's constants, the arguments or the worker's own variables.
    is_region: bool,
    is_shared: bool,
}

impl Window {
    fn private(range: Range<usize>, is_writable: bool) -> Self {
        Self { start: range.start, len: range.len(), is_writable, ..Self::default() }
    }

    #[inline(always)]
    fn holds(&self, address: usize, size: usize) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset < self.len && size <= self.len - offset
    }
}

/// The running thread's stack, and the ranges that the block's latest accesses fell in.
#[derive(Default)]
pub struct AddressCache {
    stack: Cell<Window>,
    windows: [Cell<Window>; WINDOWS],
    /// Keeps each window's region mapped.
    regions: [RefCell<Option<Arc<Region>>>; WINDOWS],
    opened: Cell<usize>,
}

impl AddressCache {
    pub fn new(launch: &Launch) -> Self {
        shared::resize_dynamic(launch.shared);
        Self::default()
    }

    pub fn set_stack(&self, stack: Range<usize>) {
        self.stack.set(Window::private(stack, true));
    }

    pub fn is_on_stack(&self, address: usize) -> bool {
        self.stack.get().holds(address, 1)
    }

    fn open(&self, window: Window, region: Option<Arc<Region>>) -> usize {
        let slot = self.opened.replace(self.opened.get() + 1) % WINDOWS;
        self.windows[slot].set(window);
        self.regions[slot].replace(region);
        slot
    }
}

impl Block {
    /// Allows the running thread an access, or ends the kernel. Says whether the bytes are shared memory.
    #[inline(always)]
    pub fn access(&self, address: usize, size: usize, class: Class, line: Line) -> bool {
        let addresses = &self.addresses;
        if addresses.stack.get().holds(address, size) {
            return false;
        }
        let allows = |window: Window| window.holds(address, size) && (window.is_writable || !class.writes());
        let known = addresses.windows.iter().position(|window| allows(window.get()));
        let slot = known.unwrap_or_else(|| self.look_up(address, size, class, line));
        let window = addresses.windows[slot].get();
        let forbids = |guard: &Guard| {
            addresses.regions[slot]
                .borrow()
                .as_ref()
                .is_some_and(|region| !guard.allows(region, address..address + size, class))
        };
        if self.grid.launch.guard.as_ref().is_some_and(forbids) {
            self.stop_access(address, size, class, false, line);
        }
        if window.is_region && self.grid.task.op.is_some() {
            self.check(slot, address, size, class, line);
            if window.is_shared && class == Class::Read {
                self.check_arrival(address, size, line);
            }
        }
        window.is_shared
    }

    /// As [`access`](Self::access), for a volatile access.
    pub fn volatile_access(&self, address: usize, size: usize, class: Class, line: Line) {
        if self.addresses.stack.get().holds(address, size) {
            return;
        }
        // Code from before Volta expects a warp's lanes to move in step, so they take turns at volatile shared memory.
        if self.access(address, size, Class::Probe, line) {
            self.stop(Stop::Yielded);
        } else if !class.writes() {
            self.poll();
        }
        self.access(address, size, class, line);
    }

    fn check(&self, slot: usize, address: usize, size: usize, class: Class, line: Line) {
        if let (Some(region), Some(mut checker)) = (&*self.addresses.regions[slot].borrow(), self.checker())
            && class != Class::Probe
        {
            let is_allocated = !checker.op.finds_freed(region);
            let bytes = region.bytes();
            if !is_allocated || address < bytes.start || bytes.end < address + size {
                let kind = if is_allocated { report::OUT_OF_BOUNDS } else { report::FREED };
                return self.report(kind, Some(region), address, size, class, line);
            }
            let offset = address - region.start;
            let bounds = self.grid.launch.bounds.as_ref().filter(|_| !matches!(region.kind, Kind::Shared(_)));
            // SAFETY: the bytes have just been found to lie in the region, which is allocated.
            match bounds.and_then(|bounds| unsafe { bounds.judge(region, address..address + size, class) }) {
                Some((kind, place)) => self.report_at(kind, || place, size, class, line),
                None => checker.access(region, offset..offset + size, class, self.thread.get(), line),
            }
        }
    }

    #[cold]
    fn look_up(&self, address: usize, size: usize, class: Class, line: Line) -> usize {
        let region = shared::find(address).or_else(|| region::find(address));
        let window = match &region {
            Some(region) => {
                let is_shared = matches!(region.kind, Kind::Shared(_));
                Some(Window { is_region: true, is_shared, ..Window::private(region.reach(), !region.is_read_only()) })
            }
            None => Some(Window::private(self.grid.launch.arguments.range(), true))
                .filter(|arguments| arguments.holds(address, size))
                .or_else(|| program_window(address)),
        };
        let kind = match (&region, window) {
            (Some(region), _) if !region.is_mapped() => report::FREED,
            (Some(region), _) if !region.admits(self.grid.task.device.ordinal) => {
                "another device's pointer used in a kernel"
            }
            (_, Some(window)) if !window.holds(address, size) => report::OUT_OF_BOUNDS,
            (_, Some(window)) if class.writes() && !window.is_writable => report::READ_ONLY,
            (_, Some(window)) => return self.addresses.open(window, region),
            _ if address < 1 << 16 => "null pointer used in a kernel",
            _ if is_host_memory(address) => "host pointer used in a kernel",
            _ => report::OUT_OF_BOUNDS,
        };
        if self.grid.launch.guard.is_none() {
            self.report(kind, region.as_deref(), address, size, class, line);
        }
        drop(region);
        self.stop_access(address, size, class, false, line);
        self.fault(Status::ILLEGAL_ADDRESS)
    }

    /// Ends the kernel for an access that is not aligned as its type requires.
    pub fn misaligned(&self, address: usize, alignment: usize, class: Class, line: Line) -> ! {
        self.stop_access(address, alignment, class, true, line);
        let region = shared::find(address).or_else(|| region::find(address));
        self.report("misaligned access", region.as_deref(), address, alignment, class, line);
        drop(region);
        self.fault(Status::MISALIGNED_ADDRESS)
    }

    /// Without checking, a fault is only an error code, as on a GPU.
    fn report(&self, kind: &'static str, region: Option<&Region>, at: usize, size: usize, class: Class, line: Line) {
        let place = |region: &Region| report::place(region, at.wrapping_sub(region.start) as isize);
        if self.grid.task.op.is_some() {
            self.report_at(kind, || region.map_or_else(String::new, place), size, class, line);
        }
    }

    fn report_at(&self, kind: &'static str, place: impl FnOnce() -> String, size: usize, class: Class, line: Line) {
        report::error(kind, [Some(line), None], || {
            format!("{}\n  {} of {size} bytes at {line} by {}", place(), class.noun(), self.describe(self.thread.get()))
        });
    }
}

fn is_host_memory(address: usize) -> bool {
    // SAFETY: `sysconf` has no preconditions, and an asynchronous `msync` only asks whether a page is mapped.
    unsafe { libc::msync((address & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1)) as _, 1, libc::MS_ASYNC) == 0 }
}

/// The loaded program's constants around `address` (literals, tables, vtables), or this worker's thread-local data.
fn program_window(address: usize) -> Option<Window> {
    unsafe extern "C" fn visit(module: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid module with `dlpi_phnum` headers, and `search` is the pair below.
        let (module, headers, (address, found)) = unsafe {
            let headers = std::slice::from_raw_parts((*module).dlpi_phdr, (*module).dlpi_phnum.into());
            (&*module, headers, &mut *search.cast::<(usize, Option<Window>)>())
        };
        let mut windows = headers.iter().filter_map(|header| {
            let start = match header.p_type {
                libc::PT_TLS if !module.dlpi_tls_data.is_null() => module.dlpi_tls_data as usize,
                libc::PT_LOAD if header.p_flags & libc::PF_W != 0 => return None,
                libc::PT_LOAD | libc::PT_GNU_RELRO => (module.dlpi_addr + header.p_vaddr) as usize,
                _ => return None,
            };
            Some(Window::private(start..start + header.p_memsz as usize, header.p_type == libc::PT_TLS))
        });
        *found = windows.find(|window| window.holds(*address, 1));
        found.is_some().into()
    }
    let mut search = (address, None::<Window>);
    // SAFETY: `visit` expects exactly this pair, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
