//! Notices a fork. CUDA's state does not survive one, and a lock held by another thread would stay held in the child.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Attempt, ErrorKind, refuse};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Call this before the first use of the runtime.
pub(crate) fn watch_for_forks() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler only stores to an atomic, which is allowed between a fork and an exec.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

#[inline]
pub(crate) fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

/// Comes before any lock or runtime call.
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
