//! Clean-up in the background. CUDA does not say when a free has run or a device has gone idle, so a thread polls.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(10);

/// A thread that exists only while its `step` has work left.
pub(crate) struct BackgroundTask {
    name: &'static str,
    /// Does what can be done now, and says whether anything is left.
    step: fn() -> bool,
    /// Counts the calls of [`Self::start`]. The thread ends, and sets it to 0, after a step during which it did not grow.
    requests: AtomicUsize,
}

impl BackgroundTask {
    pub(crate) const fn new(name: &'static str, step: fn() -> bool) -> Self {
        Self { name, step, requests: AtomicUsize::new(0) }
    }

    /// Makes sure that `step` runs at least once more. Returns false if the system gives no thread for that.
    pub(crate) fn start(&'static self) -> bool {
        let is_running = self.requests.fetch_add(1, SeqCst) > 0
            || thread::Builder::new().name(self.name.into()).spawn(|| self.run()).is_ok();
        if !is_running {
            self.requests.store(0, SeqCst);
        }
        is_running
    }

    fn run(&self) {
        loop {
            let requests = self.requests.load(SeqCst);
            let has_work_left = (self.step)();
            thread::sleep(PAUSE);
            if !has_work_left && self.requests.compare_exchange(requests, 0, SeqCst, SeqCst).is_ok() {
                return;
            }
        }
    }
}
