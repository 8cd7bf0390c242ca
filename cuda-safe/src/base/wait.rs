//! How the host waits for a stream or an event: it polls at first, and then sleeps.
//!
//! CUDA's own waits spin on a core for as long as the work takes. Its sleeping ones wake up to 0.15 ms late. So polling and
//! sleeping come first here, and may fail freely. CUDA's own wait follows, and finds the work done. It alone gives the
//! outcome, and it also prints what kernels have printed.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use cuda_sys::{cudaError, cudaEvent_t, cudaStream_t};

use super::call;

/// After this long, a poll offers its core to other threads.
const YIELD_AFTER: Duration = Duration::from_micros(50);

thread_local! {
    /// How long this thread polls. By default, waking late adds at most 1.5% to a wait.
    pub(crate) static POLL_FOR: Cell<Duration> = const { Cell::new(Duration::from_millis(10)) };
}

/// Returns false if it is time to sleep instead.
pub(crate) fn poll(mut is_done: impl FnMut() -> bool) -> bool {
    let mut start = None;
    while !is_done() {
        match start.get_or_insert_with(Instant::now).elapsed() {
            waited if waited >= POLL_FOR.get() => return false,
            waited if waited >= YIELD_AFTER => thread::yield_now(),
            _ => hint::spin_loop(),
        }
    }
    true
}

/// What is known of how long a stream's next wait will be. Polling adds a microsecond or two to a wait, so one that should
/// be short is left to CUDA. A wrong guess only costs time.
#[derive(Default)]
pub(crate) struct Pace {
    /// Whether it has had work since it was last seen idle. Allocations and blocking copies do not count.
    has_work: AtomicBool,
    /// How many waits for work in a row have been short.
    short_waits: AtomicU8,
}

impl Pace {
    const SHORT: Duration = Duration::from_micros(100);
    const TRUSTED_AFTER: u8 = 64;

    #[inline]
    pub(crate) fn note_work(&self) {
        self.has_work.store(true, Relaxed);
    }

    pub(crate) fn note_idle(&self, is_idle: bool) {
        self.has_work.store(!is_idle, Relaxed);
    }

    /// Makes a call that would spin until the stream's work so far has ended.
    ///
    /// # Safety
    ///
    /// The stream is live, and its device is selected.
    pub(crate) unsafe fn blocking<R>(&self, stream: cudaStream_t, call: impl FnOnce() -> R) -> R {
        if !self.has_work.load(Relaxed) {
            return call();
        }
        let (start, short_waits) = (Instant::now(), self.short_waits.load(Relaxed));
        if short_waits < Self::TRUSTED_AFTER {
            // SAFETY: the caller's promise.
            unsafe { poll_or("waiting for a stream", || cuda_sys::cudaStreamQuery(stream), || sleep_behind(stream)) };
            self.note_idle(true);
        }
        let value = call();
        self.short_waits.store(if start.elapsed() < Self::SHORT { short_waits.saturating_add(1) } else { 0 }, Relaxed);
        value
    }
}

/// Comes before CUDA's wait for an event.
///
/// # Safety
///
/// The event is live, and its device is selected.
pub(crate) unsafe fn for_event(event: cudaEvent_t) {
    // An event that can be slept on makes an interrupt each time that it is reached, so ours are not of that kind.
    // SAFETY: the caller's promise, and the new stream is used only once it is made.
    let sleep = || unsafe {
        let mut follower = ptr::null_mut();
        if succeeds(cuda_sys::cudaStreamCreateWithFlags(&mut follower, cuda_sys::cudaStreamNonBlocking)) {
            if succeeds(cuda_sys::cudaStreamWaitEvent(follower, event, 0)) {
                sleep_behind(follower);
            }
            succeeds(cuda_sys::cudaStreamDestroy(follower));
        }
    };
    // SAFETY: the caller's promise.
    poll_or("waiting for an event", || unsafe { cuda_sys::cudaEventQuery(event) }, sleep);
}

/// The profiler sees the whole as one call of this name.
fn poll_or(name: &'static str, query: impl Fn() -> cudaError, sleep: impl FnOnce()) {
    // The simulator's own waits sleep, and polling would take a core from its kernels.
    if cuda_sys::SIMULATED {
        return;
    }
    let timer = call::Timer::start();
    call::foreign(|| {
        let mut code = cudaError::cudaSuccess;
        let is_over = || {
            code = query();
            code != cudaError::cudaErrorNotReady
        };
        if poll(is_over) { _ = succeeds(code) } else { sleep() }
    });
    timer.stop(name);
}

unsafe fn sleep_behind(stream: cudaStream_t) {
    let (mut event, flags) = (ptr::null_mut(), cuda_sys::cudaEventBlockingSync | cuda_sys::cudaEventDisableTiming);
    // SAFETY: the stream is live, and the event is used only once it is made.
    unsafe {
        if succeeds(cuda_sys::cudaEventCreateWithFlags(&mut event, flags)) {
            let _ =
                succeeds(cuda_sys::cudaEventRecord(event, stream)) && succeeds(cuda_sys::cudaEventSynchronize(event));
            succeeds(cuda_sys::cudaEventDestroy(event));
        }
    }
}

/// Clears a failure, which other libraries would otherwise find.
fn succeeds(code: cudaError) -> bool {
    if code != cudaError::cudaSuccess {
        // SAFETY: the call has no preconditions.
        let _ = unsafe { cuda_sys::cudaGetLastError() };
    }
    code == cudaError::cudaSuccess
}
