//! Keeps other threads out of the runtime while the process exits.
//!
//! At the exit the runtime frees its state under any thread that is inside a call, which then crashes.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{ptr, thread};

/// How many threads are inside a runtime call, and the bit [`CLOSED`]. Threads are spread over many such counts, each in a
/// cache line of its own, so that they do not slow each other.
#[repr(align(128))]
struct CallCount(AtomicUsize);

static CALLS: [CallCount; 64] = [const { CallCount(AtomicUsize::new(0)) }; 64];
const CLOSED: usize = 1 << (usize::BITS - 1);

/// How long other threads' calls are held back once the exit has begun. The process has usually ended by then. If not,
/// an exit handler may be waiting for one of those threads, and the runtime has finished its shutdown and gives errors.
const HOLD: Duration = Duration::from_secs(5);
static HELD_UNTIL: OnceLock<Instant> = OnceLock::new();

thread_local!(static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) });

/// A runtime call that is under way, and that the exit waits for.
pub(crate) struct InCall(&'static CallCount);

impl InCall {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        // A thread-local's address tells threads apart, and the multiplication mixes it into the top six bits.
        let thread = IS_EXITING_THREAD.with(|flag| ptr::from_ref(flag).addr()) as u64;
        let count = &CALLS[(thread.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58) as usize];
        if count.0.fetch_add(1, Ordering::Acquire) & CLOSED != 0 {
            hold_back(count);
        }
        Self(count)
    }
}

impl Drop for InCall {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Release);
    }
}

#[cold]
fn hold_back(count: &CallCount) {
    if !IS_EXITING_THREAD.get() {
        count.0.fetch_sub(1, Ordering::Release);
        thread::sleep(HELD_UNTIL.wait().saturating_duration_since(Instant::now()));
        count.0.fetch_add(1, Ordering::Acquire);
    }
}

/// Holds back the next runtime call of every other thread, and waits for those that are under way.
pub(crate) fn stop_other_threads_calls() {
    IS_EXITING_THREAD.set(true);
    CALLS.iter().for_each(|count| _ = count.0.fetch_or(CLOSED, Ordering::AcqRel));
    while CALLS.iter().any(|count| count.0.load(Ordering::Acquire) != CLOSED) {
        thread::sleep(Duration::from_micros(100));
    }
    HELD_UNTIL.get_or_init(|| Instant::now() + HOLD);
}
