//! What a forked child cannot use.
//!
//! CUDA's state does not survive a fork, the child has none of its parent's other threads, and a lock that one of those
//! held stays held. So whatever had started before the fork is lost to the child.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};

use crate::base::{Attempt, ErrorKind, refuse};

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Cuda = 1,
    Profiler = 2,
    CopyPool = 4,
}

/// Sets of [`Part`]s.
static STARTED: AtomicU8 = AtomicU8::new(0);
static LOST: AtomicU8 = AtomicU8::new(0);
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Call this before `part` starts.
pub(crate) fn watch(part: Part) {
    extern "C" fn in_child() {
        LOST.store(STARTED.load(Relaxed), Relaxed);
        FORKS.fetch_add(1, Relaxed);
    }
    // A `Once` could be half done at a fork. Threads that race here add the handler twice, which is harmless.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    STARTED.fetch_or(part as u8, Relaxed);
    if !IS_WATCHING.load(Relaxed) {
        // SAFETY: the handler only uses atomics, which is allowed between a fork and an exec.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        IS_WATCHING.store(true, Relaxed);
    }
}

#[inline]
pub(crate) fn has_lost(part: Part) -> bool {
    LOST.load(Relaxed) & part as u8 != 0
}

/// A number that differs between a process and each of its forked descendants.
pub(crate) fn generation() -> u32 {
    FORKS.load(Relaxed)
}

/// Whether this process was forked after CUDA had started.
#[inline]
pub(crate) fn is_forked() -> bool {
    has_lost(Part::Cuda)
}

/// Refuses to go on in such a process. Call it before any lock or runtime call.
#[inline]
pub(crate) fn check() -> Attempt<()> {
    if is_forked() {
        return refuse(
            ErrorKind::Forked,
            "this process was forked after its parent started CUDA, whose state does not survive a fork. \
             Fork before the first CUDA call, or start a new program with std::process::Command",
        );
    }
    Ok(())
}
