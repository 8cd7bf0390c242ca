//! The operating system. No other module names `libc`.

pub(crate) mod driver;
pub(crate) mod fork;
pub(crate) mod library;
pub(crate) mod memory_limits;
mod pages;

use std::{fs::File, io::Write, mem::ManuallyDrop, os::fd::FromRawFd, ptr};

pub(crate) use pages::PageSizes;

use super::from_c_array;

/// Has `handler` run when the process exits. Handlers run in reverse order.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and cannot unwind.
    unsafe { libc::atexit(handler) };
}

/// From an exit handler, runs the remaining handlers and ends the process with another status.
pub(crate) fn change_exit_status(status: i32) -> ! {
    // SAFETY: glibc lets a handler call `exit`.
    unsafe { libc::exit(status) }
}

/// Flushes C's output, and ends the process without its exit handlers.
pub(crate) fn exit_at_once(status: i32) -> ! {
    // SAFETY: a null stream means all of C's streams, and `_exit` has no preconditions.
    unsafe {
        libc::fflush(ptr::null_mut());
        libc::_exit(status)
    }
}

/// Prints in one write, so that the reports of several processes stay apart. Unlike `eprint!`, it never panics, and
/// never waits for a thread that has locked stderr.
pub(crate) fn say(text: &str) {
    // SAFETY: descriptor 2 is stderr, and the file is never closed.
    let _ = ManuallyDrop::new(unsafe { File::from_raw_fd(2) }).write_all(text.as_bytes());
}

pub(crate) fn host_name() -> String {
    let mut name = [0; 256];
    // SAFETY: the buffer has this length.
    unsafe { libc::gethostname(name.as_mut_ptr(), name.len()) };
    from_c_array(&name)
}

/// Asks the system, since `std::thread::current` can panic while a thread ends.
pub(crate) fn thread_name() -> String {
    let mut name = [0; 64];
    // SAFETY: the thread is live, and the buffer has this length.
    unsafe { libc::pthread_getname_np(libc::pthread_self(), name.as_mut_ptr(), name.len()) };
    from_c_array(&name)
}

/// The system's id for this thread.
pub(crate) fn thread_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// The user whose rights this process has.
pub(crate) fn user_id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}
