//! Checks that host code in a `.cu` file keeps out of device memory, where on a GPU it would crash.

use super::report;
use crate::base::Line;
use crate::memory::region::{self, Kind};
use crate::memory::shadow::Class;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Set by the first call to the runtime, before which there is no device memory.
pub static IS_ON: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Ranges known to hold no device memory, each with `region::version` at the time. The newest is first.
    static CLEAR: Cell<[(usize, usize, u64); 4]> = const { Cell::new([(0, 0, 0); 4]) };
}

#[inline(always)]
pub fn access(address: usize, class: Class, line: Line) {
    if IS_ON.load(Relaxed) {
        check(address, class, line);
    }
}

fn check(address: usize, class: Class, line: Line) {
    let (version, known) = (region::version(), CLEAR.get());
    if known.iter().any(|&(start, end, then)| (start..end).contains(&address) && then == version) {
        return;
    }
    let clear = match region::find(address) {
        None => region::gap(address),
        Some(region) if region.kind.is_host() || region.kind == Kind::Managed => region.reach(),
        Some(region) => {
            let place = || report::place(&region, address.wrapping_sub(region.start) as isize);
            let details = || format!("{}\n  {} at {line}", place(), class.noun());
            return report::error("device pointer used on the host", [Some(line), None], details);
        }
    };
    CLEAR.set([(clear.start, clear.end, version), known[0], known[1], known[2]]);
}
