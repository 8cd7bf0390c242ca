//! Keeps other threads out of the runtime while the process exits.
//!
//! At the exit the runtime frees its state under any thread that is inside a call, which then crashes.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::{CacheLine, Shards, lock, rarely, this_thread};

/// How many threads are inside a runtime call, and the bit [`CLOSED`].
static CALLS: Shards<AtomicUsize> = Shards([const { CacheLine(AtomicUsize::new(0)) }; 64]);
const CLOSED: usize = 1 << (usize::BITS - 1);

/// How long other threads' calls are held back once the exit has begun. The process has usually ended by then. If not,
/// an exit handler may be waiting for one of those threads, and the runtime has finished its shutdown and gives errors.
const HOLD: Duration = Duration::from_secs(5);
static HELD_UNTIL: OnceLock<Instant> = OnceLock::new();

/// The thread that has closed the gate.
static EXITING: Mutex<usize> = Mutex::new(0);
static CALL_ENDED: Condvar = Condvar::new();

/// A runtime call that is under way, and that the exit waits for.
pub(crate) struct InCall(&'static AtomicUsize);

impl InCall {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        let count = CALLS.own();
        if count.fetch_add(1, Ordering::Acquire) & CLOSED != 0 {
            hold_back(count);
        }
        Self(count)
    }
}

impl Drop for InCall {
    #[inline(always)]
    fn drop(&mut self) {
        leave(self.0);
    }
}

#[inline(always)]
fn leave(count: &AtomicUsize) {
    if count.fetch_sub(1, Ordering::Release) & CLOSED != 0 {
        rarely(|| {
            let _exiting = lock(&EXITING);
            CALL_ENDED.notify_one();
        });
    }
}

#[cold]
fn hold_back(count: &AtomicUsize) {
    if *lock(&EXITING) != this_thread() {
        leave(count);
        thread::sleep(HELD_UNTIL.wait().saturating_duration_since(Instant::now()));
        count.fetch_add(1, Ordering::Acquire);
    }
}

/// Holds back the next runtime call of every other thread, and waits for those that are under way.
pub(crate) fn stop_other_threads_calls() {
    let mut exiting = lock(&EXITING);
    *exiting = this_thread();
    CALLS.0.iter().for_each(|count| _ = count.fetch_or(CLOSED, Ordering::AcqRel));
    let is_busy = |_: &mut usize| CALLS.0.iter().any(|count| count.load(Ordering::Acquire) != CLOSED);
    drop(CALL_ENDED.wait_while(exiting, is_busy).unwrap_or_else(PoisonError::into_inner));
    HELD_UNTIL.get_or_init(|| Instant::now() + HOLD);
}
