//! What the stream of a graph's capture keeps. Its clones can outlive the capture, and then take no more work.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::base::{Attempt, ErrorKind, lock, refuse};
use crate::runtime::Held;

#[derive(Default)]
pub(crate) struct Capture {
    state: Mutex<State>,
    loan_ended: Condvar,
}

#[derive(Default)]
pub(crate) struct State {
    /// The memory that the recorded work uses.
    pub(crate) memory: Vec<Held>,
    /// Whether the stream was given any work, even of no elements.
    pub(crate) was_used: bool,
    pub(crate) has_ended: bool,
    loans: usize,
}

impl Capture {
    /// Hold the result across the calls that record, since a capturing stream is not for several threads at once.
    pub(crate) fn record(&self) -> Attempt<MutexGuard<'_, State>> {
        let mut state = lock(&self.state);
        if state.has_ended {
            return Self::ended();
        }
        state.was_used = true;
        Ok(state)
    }

    /// Holds back the stream's work for as long as the result lives, unless other code has the raw stream.
    pub(crate) fn unless_lent(&self) -> Option<MutexGuard<'_, State>> {
        Some(lock(&self.state)).filter(|state| state.loans == 0)
    }

    pub(crate) fn has_ended(&self) -> bool {
        lock(&self.state).has_ended
    }

    pub(crate) fn ended<T>() -> Attempt<T> {
        refuse(
            ErrorKind::NotCapturable,
            "this is a clone of the stream of a capture that has ended. Use a stream of your own",
        )
    }

    /// Keeps the capture going for as long as the result lives, while other code has the raw stream.
    pub(crate) fn lend(&self) -> Attempt<Lent<'_>> {
        self.record()?.loans += 1;
        Ok(Lent(self))
    }

    /// Waits for other threads' loans, refuses all later work, and gives up the recorded memory. It must come before CUDA
    /// ends the capture, since work on the stream would then run, with no order.
    pub(crate) fn end(&self) -> (Vec<Held>, bool) {
        let waited = self.loan_ended.wait_while(lock(&self.state), |state| state.loans > 0);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.has_ended = true;
        (std::mem::take(&mut state.memory), state.was_used)
    }
}

pub(crate) struct Lent<'a>(&'a Capture);

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).loans -= 1;
        self.0.loan_ended.notify_all();
    }
}
