//! Which host thread queued some work. Each test runs on a thread of its own, and must get only its own reports.

use crate::base::thread_number;
use std::cell::Cell;

/// The host thread that gets some work's reports.
#[derive(Clone, Copy)]
pub struct Caller {
    pub(crate) thread: u64,
    /// It is inside `expect_report`, which returns the reports, so they are not printed.
    pub(crate) expects_report: bool,
}

thread_local! {
    static ACTING_AS: Cell<Option<Caller>> = const { Cell::new(None) };
}

impl Caller {
    /// The calling thread, or the one that it works for.
    pub fn current() -> Self {
        ACTING_AS.get().unwrap_or_else(|| Self { thread: thread_number(), expects_report: false })
    }

    /// Runs `body`, whose work counts as this caller's.
    pub fn act<R>(self, body: impl FnOnce() -> R) -> R {
        struct Restore(Option<Caller>);
        impl Drop for Restore {
            fn drop(&mut self) {
                ACTING_AS.set(self.0);
            }
        }
        let _restore = Restore(ACTING_AS.replace(Some(self)));
        body()
    }
}
