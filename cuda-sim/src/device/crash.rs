//! Names the kernel that was running when the process crashed.

use super::block::current;
use crate::memory::mapping::{MAX_PAGE, Mapping};
use std::ffi::{c_int, c_void};
use std::io::{Cursor, Write};
use std::sync::OnceLock;
use std::{mem, ptr};

const SIGNALS: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "SIGSEGV: it may have overflowed its stack or a local array, or called a bad pointer"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGABRT, "SIGABRT"),
];

/// The handlers that the program had, in the order of `SIGNALS`.
static PREVIOUS: OnceLock<[libc::sigaction; SIGNALS.len()]> = OnceLock::new();

thread_local! {
    /// The handler cannot run on a stack that has overflowed. A worker never ends, so this is never unmapped.
    static HANDLER_STACK: Option<Mapping> = Mapping::new(MAX_PAGE, false).inspect(|mapping| {
        let stack = libc::stack_t { ss_sp: mapping.range().start as _, ss_flags: 0, ss_size: MAX_PAGE };
        // SAFETY: the memory is this thread's own, and has no other use.
        unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
    });
}

/// Prepares the calling worker. The first call installs the handler.
pub fn watch() {
    HANDLER_STACK.with(|_| ());
    PREVIOUS.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the shape that `SA_SIGINFO` asks for.
        SIGNALS.map(|(signal, _)| unsafe {
            let (mut action, mut previous): (libc::sigaction, _) = (mem::zeroed(), mem::zeroed());
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, &mut previous);
            previous
        })
    });
}

/// Says which kernel crashed, if one did, and passes the signal on. It neither allocates nor locks.
unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|known| known.0 == signal).unwrap_or(0);
    if let Some(block) = current() {
        let (launch, mut text) = (&block.grid.launch, Cursor::new([0; 1024]));
        let _ = writeln!(
            text,
            "cuda-sim: error: kernel `{}`, block {}, thread {} crashed with {}",
            launch.kernel.name,
            launch.geometry.block_index(block.number.get()),
            launch.geometry.block.index(block.thread.get() as u64),
            SIGNALS[index].1
        );
        // SAFETY: that many bytes of the array have been written.
        unsafe { libc::write(libc::STDERR_FILENO, text.get_ref().as_ptr().cast(), text.position() as usize) };
    }
    let is_function = |action: &libc::sigaction| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction);
    // SAFETY: the program's own handler gets the arguments that its flags asked for. With none, the signal is delivered
    // again when this one returns, and ends the process.
    unsafe {
        match PREVIOUS.get().map(|previous| previous[index]).filter(is_function) {
            Some(action) if action.sa_flags & libc::SA_SIGINFO != 0 => {
                mem::transmute::<usize, extern "C" fn(c_int, _, _)>(action.sa_sigaction)(signal, info, context)
            }
            Some(action) => mem::transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}
