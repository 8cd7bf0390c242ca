//! Shared memory. Each worker has its own copy of every `__shared__` variable, for whichever block it is running.
//!
//! PTX also has 32-bit addresses for shared memory. There a worker's `n`th variable lies in the slot `n + 1`, with its margins.

use super::block::current;
use super::workers;
use crate::base::fatal;
use crate::base::limits::BLOCK_SHARED_OPT_IN;
use crate::memory::region::{Kind, Region};
use std::cell::{OnceCell, RefCell};
use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

const SLOT: usize = 1 << 20;

/// Where in its slot a variable starts. No shared variable has a wider margin.
const SLOT_MARGIN: usize = SLOT / 4;

thread_local! {
    static VARIABLES: RefCell<Vec<Arc<Region>>> = const { RefCell::new(Vec::new()) };
    static DYNAMIC: OnceCell<Arc<Region>> = const { OnceCell::new() };
    static RESERVED: OnceCell<usize> = const { OnceCell::new() };
}

fn add(name: Option<Arc<str>>, size: usize) -> Arc<Region> {
    let region = Region::new(Kind::Shared(name), workers::device().unwrap_or(0), size, None);
    let region = Arc::new(region.unwrap_or_else(|| fatal("out of memory for a block's shared variables")));
    VARIABLES.with_borrow_mut(|variables| variables.push(region.clone()));
    region
}

/// This worker's variable whose bytes or margins hold `address`.
pub fn find(address: usize) -> Option<Arc<Region>> {
    VARIABLES.with_borrow(|variables| variables.iter().find(|region| region.reach().contains(&address)).cloned())
}

/// Gives the next launch on this worker `size` bytes of dynamic shared memory.
pub fn resize_dynamic(size: usize) {
    DYNAMIC.with(|dynamic| dynamic.get().map(|region| region.size.store(size, Relaxed)));
}

/// Called once for each variable on each host thread that reaches its declaration.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimShared(size: usize, name: *const c_char) -> usize {
    // SAFETY: the rewriter passes a string literal.
    add(Some(unsafe { CStr::from_ptr(name) }.to_string_lossy().into()), size).start
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimDynamicShared() -> usize {
    let start = DYNAMIC.with(|dynamic| dynamic.get_or_init(|| add(None, BLOCK_SHARED_OPT_IN)).start);
    resize_dynamic(current().map_or(0, |block| block.grid.launch.shared));
    start
}

/// The shared address of a generic one, or else 0, which is in no variable's slot.
#[unsafe(no_mangle)]
extern "C" fn cudaSimToShared(address: usize) -> u32 {
    VARIABLES.with_borrow(|variables| {
        let Some(index) = variables.iter().position(|region| region.reach().contains(&address)) else { return 0 };
        let shared = (index + 1) * SLOT + SLOT_MARGIN + address - variables[index].start;
        shared.try_into().unwrap_or_else(|_| fatal("the kernels of one process may use at most 4,095 shared variables"))
    })
}

/// The generic address of a shared one, unless that is outside every variable's margins.
#[inline(always)]
pub fn to_generic(address: u32) -> Option<usize> {
    VARIABLES.with_borrow(|variables| {
        let region = variables.get((address as usize / SLOT).wrapping_sub(1))?;
        Some(region.start + address as usize % SLOT - SLOT_MARGIN).filter(|generic| region.reach().contains(generic))
    })
}

/// An address that is in no variable's slot becomes one that no kernel may touch.
#[unsafe(no_mangle)]
extern "C" fn cudaSimFromShared(address: u32) -> usize {
    to_generic(address).unwrap_or(1 << 62 | address as usize)
}

/// The shared address of a new variable, or with no name that of the dynamic shared memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimSharedVariable(size: usize, name: *const c_char) -> u32 {
    // SAFETY: a translation passes a string literal.
    cudaSimToShared(if name.is_null() { cudaSimDynamicShared() } else { unsafe { cudaSimShared(size, name) } })
}

/// The shared address of the memory that a GPU sets aside in each block. Cooperative groups count on its being zeros.
#[unsafe(no_mangle)]
extern "C" fn cudaSimReservedShared() -> u32 {
    const SIZE: usize = 1024;
    let start = RESERVED.with(|reserved| *reserved.get_or_init(|| add(Some("reserved".into()), SIZE).start));
    if current().is_some_and(|block| !block.has_reserved_shared.replace(true)) {
        // SAFETY: the variable is this worker's, and has this size.
        unsafe { (start as *mut u8).write_bytes(0, SIZE) };
    }
    cudaSimToShared(start)
}
