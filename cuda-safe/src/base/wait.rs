//! How the host waits for a stream or an event: it polls at first, and then sleeps.
//!
//! CUDA's own waits spin on a core for as long as the work takes. Its sleeping ones wake up to 0.15 ms late. So polling and
//! sleeping come first here, and may fail freely. CUDA's own wait follows, and finds the work done. It gives any
//! failure, and prints what kernels have printed. After a sleep it is left out where it would also wait for later work.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint, ptr, thread};

use cuda_sys::{cudaError, cudaEvent_t, cudaStream_t};

use super::call;

/// After this long, a poll offers its core to other threads.
const YIELD_AFTER: Duration = Duration::from_micros(50);

/// The profiler's name for the polling and sleeping before a wait for an event.
pub(crate) const FOR_EVENT: Option<&str> = Some("waiting for an event");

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

    /// Makes a call that would spin until the stream's work so far has ended, and tells it whether a sleep has seen that end.
    /// `has_more` says whether other threads have queued work since.
    ///
    /// # Safety
    ///
    /// The stream is live, and its device is selected.
    pub(crate) unsafe fn blocking<R>(
        &self,
        stream: cudaStream_t,
        has_more: impl Fn() -> bool,
        call: impl FnOnce(bool) -> R,
    ) -> R {
        if !self.has_work.load(Relaxed) {
            return call(false);
        }
        let (start, short_waits) = (Instant::now(), self.short_waits.load(Relaxed));
        let mut has_ended = false;
        if short_waits < Self::TRUSTED_AFTER {
            // A stream that others keep busy is never idle, so then CUDA waits for what it has now.
            let query = || {
                // SAFETY: the caller's promise.
                if has_more() { cudaError::cudaSuccess } else { unsafe { cuda_sys::cudaStreamQuery(stream) } }
            };
            // SAFETY: as above.
            has_ended = poll_or(Some("waiting for a stream"), query, || unsafe { sleep_behind(stream) });
            self.note_idle(!has_more());
        }
        let value = call(has_ended);
        self.short_waits.store(if start.elapsed() < Self::SHORT { short_waits.saturating_add(1) } else { 0 }, Relaxed);
        value
    }
}

/// Comes before CUDA's wait for an event. Returns whether a sleep has seen it reached. With a `name`, the profiler sees it.
///
/// # Safety
///
/// The event is live, and its device is selected.
pub(crate) unsafe fn for_event(name: Option<&'static str>, event: cudaEvent_t) -> bool {
    // An event that can be slept on makes an interrupt each time that it is reached, so ours are not of that kind.
    // SAFETY: the caller's promise, and the new stream is used only once it is made.
    let sleep = || unsafe {
        let mut follower = ptr::null_mut();
        succeeds(cuda_sys::cudaStreamCreateWithFlags(&mut follower, cuda_sys::cudaStreamNonBlocking)) && {
            let has_ended = succeeds(cuda_sys::cudaStreamWaitEvent(follower, event, 0)) && sleep_behind(follower);
            succeeds(cuda_sys::cudaStreamDestroy(follower)) && has_ended
        }
    };
    // SAFETY: the caller's promise.
    poll_or(name, || unsafe { cuda_sys::cudaEventQuery(event) }, sleep)
}

/// Returns whether it came to `sleep`, and that succeeded. The profiler sees the whole as one call of this name.
fn poll_or(name: Option<&'static str>, query: impl Fn() -> cudaError, sleep: impl FnOnce() -> bool) -> bool {
    // The simulator's own waits sleep, and polling would take a core from its kernels.
    if cuda_sys::SIMULATED {
        return false;
    }
    let timer = call::Timer::start();
    let is_over = || {
        let code = query();
        if code != cudaError::cudaErrorNotReady {
            succeeds(code);
        }
        code != cudaError::cudaErrorNotReady
    };
    let has_slept = call::foreign(|| !poll(is_over) && sleep());
    name.inspect(|name| timer.stop(name));
    has_slept
}

unsafe fn sleep_behind(stream: cudaStream_t) -> bool {
    let (mut event, flags) = (ptr::null_mut(), cuda_sys::cudaEventBlockingSync | cuda_sys::cudaEventDisableTiming);
    // SAFETY: the stream is live, and the event is used only once it is made.
    unsafe {
        succeeds(cuda_sys::cudaEventCreateWithFlags(&mut event, flags)) && {
            let has_ended =
                succeeds(cuda_sys::cudaEventRecord(event, stream)) && succeeds(cuda_sys::cudaEventSynchronize(event));
            succeeds(cuda_sys::cudaEventDestroy(event)) && has_ended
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
