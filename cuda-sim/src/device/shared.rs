//! Shared memory. Each worker has its own copy of every `__shared__` variable, for whichever block it is running.

use super::block::current;
use super::workers;
use crate::base::fatal;
use crate::base::limits::BLOCK_SHARED_OPT_IN;
use crate::memory::region::{Kind, Region};
use std::cell::{OnceCell, RefCell};
use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

thread_local! {
    static VARIABLES: RefCell<Vec<Arc<Region>>> = const { RefCell::new(Vec::new()) };
    static DYNAMIC: OnceCell<Arc<Region>> = const { OnceCell::new() };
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
