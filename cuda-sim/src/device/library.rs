//! The device's side of the C library: `assert`, `malloc`, traps and the clock.

use super::block::{Block, current};
use super::guard;
use super::shared;
use super::workers;
use crate::base::{Line, Status, write_stderr};
use crate::check::report;
use crate::memory::region::{self, Kind, Region};
use crate::memory::variables;
use cuda_guard::Action;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimVariable(image: usize, size: usize, name: *const c_char, is_managed: bool) -> usize {
    // SAFETY: the headers pass a static variable with its size, and a C string.
    unsafe { variables::bind(image, size, &CStr::from_ptr(name).to_string_lossy(), is_managed, workers::device()) }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimTrap() -> ! {
    current().map_or_else(|| std::process::abort(), |block| block.fault(Status::LAUNCH_FAILURE))
}

/// A trap that knows its line.
#[unsafe(no_mangle)]
extern "C" fn cudaSimTrapAt(line: Line) -> ! {
    current().inspect(|block| block.stop_guarded(|| guard::at(line.place(), Action::Trap)));
    cudaSimTrap()
}

/// Ends the calling kernel, as a trap does, and says why. Host code goes on.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimRefuse(reason: *const c_char, line: Line) {
    let Some(block) = current() else { return };
    // SAFETY: the headers and the rewriter pass a string literal.
    block.trap(&unsafe { CStr::from_ptr(reason) }.to_string_lossy(), line)
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimIsShared(address: usize) -> bool {
    shared::find(address).is_some()
}

unsafe extern "C" {
    fn __assert_fail(condition: *const c_char, file: *const c_char, line: u32, function: *const c_char) -> !;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimAssertFail(
    condition: *const c_char,
    file: *const c_char,
    line: u32,
    function: *const c_char,
) -> ! {
    // SAFETY: these are the arguments of the program's own call.
    let Some(block) = current() else { unsafe { __assert_fail(condition, file, line, function) } };
    // SAFETY: `assert` passes string literals.
    let [condition, file, function] =
        [condition, file, function].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    block.stop_guarded(|| guard::at((file.to_string(), line), Action::Assert));
    if block.grid.contains_faults() {
        let thread = block.describe(block.thread.get());
        report::fault(format!("failed assertion `{condition}`\n  at {file}:{line} in {thread}"));
    } else if block.grid.fault(Status::ASSERT) {
        let launch = &block.grid.launch;
        let [[bx, by, bz], [x, y, z]] = [
            launch.geometry.block_index(block.number.get()).0,
            launch.geometry.block.index(block.thread.get() as u64).0,
        ];
        write_stderr(&format!(
            "{file}:{line}: {function}: block: [{bx},{by},{bz}], thread: [{x},{y},{z}] Assertion `{condition}` failed.\n"
        ));
    }
    block.fault(Status::ASSERT)
}

fn nanoseconds() -> i64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as i64
}

/// Ticks once a nanosecond of real time.
#[unsafe(no_mangle)]
extern "C" fn cudaSimClock() -> i64 {
    current().map(Block::poll);
    nanoseconds()
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimSleep(duration: u32) {
    const LONGEST: u32 = 1_000_000;
    let end = nanoseconds() + i64::from(duration.min(LONGEST));
    while cudaSimClock() < end {}
}

/// `malloc` or `new`. Outside a kernel it is `on_host`, which may throw.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cudaSimAllocate(
    size: usize,
    _: usize,
    _: usize,
    on_host: unsafe extern "C-unwind" fn(usize) -> usize,
) -> usize {
    // SAFETY: this is the program's own call.
    let Some(block) = current() else { return unsafe { on_host(size) } };
    let device = &block.grid.task.device;
    if device.malloc_room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(size as u64)).is_err() {
        return 0;
    }
    Region::new(Kind::Malloc, device.ordinal, size, Some(Arc::new(AtomicU64::new(0))))
        .map_or(0, |region| region.publish().start)
}

/// `free` or `delete`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimRelease(
    address: usize,
    size: usize,
    _: usize,
    on_host: unsafe extern "C" fn(usize, usize),
    line: Line,
) {
    // SAFETY: this is the program's own call. A function that takes no size ignores it.
    let Some(block) = current() else { return unsafe { on_host(address, size) } };
    let is_live = |region: &Arc<Region>| region.kind == Kind::Malloc && region.start == address && region.is_mapped();
    if let Some(region) = region::find(address).filter(is_live) {
        block.grid.task.device.malloc_room.fetch_add(region.capacity as u64, Relaxed);
        region.retire();
    } else if address != 0 {
        block.trap("a kernel freed what no kernel had allocated", line);
    }
}
