//! Frees memory that is not from a pool, on a thread of its own.
//!
//! CUDA frees such memory only once every stream is idle, and stalls all threads' launches until then. So the thread that
//! drops a buffer only lists it here, and the free is made when our streams have nothing left to wait for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::base::{BackgroundTask, fork, lock};
use crate::runtime::started_contexts;

/// The most bytes that may wait for an idle moment, which a busy program never has.
const MAX_BACKLOG: usize = 256 << 20;

type Free = Box<dyn FnOnce() + Send>;

static FREES: Mutex<Vec<(usize, Free)>> = Mutex::new(Vec::new());
/// The bytes of the frees that are listed or under way.
static BACKLOG: AtomicUsize = AtomicUsize::new(0);
/// Held while freeing, and while asking whether streams are busy, so that a reset or the exit can wait for both.
static FREEING: Mutex<()> = Mutex::new(());
static FREER: BackgroundTask = BackgroundTask::new("cuda-safe-free", free_if_due);

pub(crate) fn add(bytes: usize, free: impl FnOnce() + Send + 'static) {
    // Even the smallest allocation takes about a page.
    let bytes = bytes.max(4096);
    BACKLOG.fetch_add(bytes, Ordering::Relaxed);
    lock(&FREES).push((bytes, Box::new(free)));
    if !FREER.start() {
        free_all();
    }
}

/// Comes before an allocation that the backlog could crowd out. It may select any device.
pub(crate) fn make_room() {
    if BACKLOG.load(Ordering::Relaxed) > MAX_BACKLOG && !fork::is_forked() {
        free_all();
    }
}

/// Blocks until every buffer dropped so far is freed. It may select any device.
pub(crate) fn free_all() {
    let _freeing = lock(&FREEING);
    free_listed();
}

fn free_if_due() -> bool {
    let _freeing = lock(&FREEING);
    match BACKLOG.load(Ordering::Relaxed) {
        0 => {}
        1..=MAX_BACKLOG if started_contexts().any(|context| context.is_busy()) => return true,
        1..=MAX_BACKLOG => free_listed(),
        _ => {
            // Unlike the free, this wait stalls no other thread.
            started_contexts().for_each(|context| _ = context.finish_own_streams()); // Not a mutant: each free waits too.
            free_listed();
        }
    }
    false
}

fn free_listed() {
    let frees = std::mem::take(&mut *lock(&FREES));
    for (bytes, free) in frees {
        free();
        BACKLOG.fetch_sub(bytes, Ordering::Relaxed);
    }
}
