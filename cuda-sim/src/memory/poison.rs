//! Fills new memory with a known byte, to confirm that what the shadow takes for unset really is.
//!
//! Some stores have no hook: a structure that a call returns straight to memory, and those inside the C library. So
//! memory is reported as unset only while it still holds that byte.

use super::region::Region;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Makes an unlikely integer, a huge float and an invalid pointer.
const POISON: u8 = 0xFB;

/// Larger allocations are left as zeros, so that their untouched pages cost nothing.
const MAX_POISONED: usize = 16 << 20;

/// Set once a device has faulted. Its work was cut short, so reading what it left unset is not reported.
pub static IS_UNSET_EXPECTED: AtomicBool = AtomicBool::new(false);

/// Makes a region's contents look unset.
///
/// # Safety
/// Nothing else may be using the region's memory.
pub unsafe fn fill(region: &Region) {
    let bytes = region.bytes();
    if bytes.len() <= MAX_POISONED {
        // SAFETY: the region keeps its addresses mapped, and the caller's promise.
        unsafe { (bytes.start as *mut u8).write_bytes(POISON, bytes.len()) };
    }
}

/// Whether the bytes at these offsets are as [`fill`] left them. After a fault the answer is always no.
#[cold]
pub fn is_intact(region: &Region, offsets: Range<usize>) -> bool {
    let blank = if region.bytes().len() <= MAX_POISONED { POISON } else { 0 };
    // SAFETY: the byte lies in the region, which keeps its addresses mapped. No other work runs in this turn.
    let read = |offset: usize| unsafe { ((region.start + offset) as *const u8).read_volatile() };
    !IS_UNSET_EXPECTED.load(Relaxed)
        && (offsets.start..offsets.end.min(region.capacity)).all(|offset| read(offset) == blank)
}
