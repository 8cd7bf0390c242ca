//! What every layer needs: configuration, status codes, limits, plain value types, and messages.

pub mod config;
mod debug_info;
mod error;
mod geometry;
pub mod limits;
mod line;

pub use config::CONFIG;
pub use error::{Result, Status, require};
pub use geometry::{Geometry, Scope, Shape};
pub use line::Line;

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs::File, io::Write, mem::ManuallyDrop, os::fd::FromRawFd};

/// A stream, event, pool or graph. None is ever given out twice, so a stale one is recognised.
pub type Handle = usize;

/// A piece of work's position among all the work that was ever enqueued, from 1.
pub type Seq = u64;

/// Locks `mutex`, ignoring poison: a panic under a lock is inside a C function, and so aborts the process.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number for the calling thread. Unlike `std::thread::current`, it works while the thread is ending.
pub fn thread_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(LAST.fetch_add(1, Relaxed) + 1);
    }
    NUMBER.get()
}

pub fn log(message: &str) {
    write_stderr(&format!("cuda-sim: {message}\n"));
}

/// Writes in one piece, past a test harness's capture. It ignores Rust's lock, whose holder may be waiting for a kernel.
pub fn write_stderr(text: &str) {
    // SAFETY: descriptor 2 is stderr, and the file is never closed.
    let _ = ManuallyDrop::new(unsafe { File::from_raw_fd(2) }).write_all(text.as_bytes());
}

/// Ends the process with a message, when the host refuses a resource that the simulator needs.
pub fn fatal(reason: &str) -> ! {
    log(reason);
    exit_now(1)
}

/// Flushes C's streams and exits without running exit handlers, so that an exit handler may call it.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: a null stream means all streams, and `_exit` has no preconditions.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}
