//! Takes turns among the operations on one allocation that the borrow checker does not keep apart.
//!
//! Graphs and symbols use memory that they have not borrowed. While such an operation is being queued, it excludes every
//! borrower, and others of its kind whose bytes conflict. An operation that is excluded lets go of all its memory, and joins
//! the line of each allocation. Its number gives it the same place in all of them, so none starves and no two wait for each
//! other.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::Span;
use crate::base::{lock, this_thread};

/// The number of an operation that has not had to wait, and so goes after all that have.
pub(super) const NEWCOMER: u64 = u64::MAX;

/// What an operation asks of one allocation.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Request {
    pub(super) span: Span,
    pub(super) borrowed: bool,
}

impl Request {
    fn excludes(self, other: Self) -> bool {
        self.borrowed != other.borrowed || !self.borrowed && self.span.conflicts_with(other.span)
    }
}

/// An operation that is waiting.
pub(super) struct Waiter {
    pub(super) number: u64,
    is_woken: Mutex<bool>,
    woken: Condvar,
}

impl Waiter {
    pub(super) fn new() -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { number: NEXT.fetch_add(1, Ordering::Relaxed), is_woken: false.into(), woken: Condvar::new() })
    }

    /// Blocks until one of its lines has moved since the last call.
    pub(super) fn sleep(&self) {
        *self.woken.wait_while(lock(&self.is_woken), |is_woken| !*is_woken).unwrap_or_else(PoisonError::into_inner) =
            false;
    }
}

#[derive(Default)]
pub(super) struct Turns {
    /// How many open claims borrow the memory.
    borrowing: usize,
    /// The open claims that do not, each with its thread. One claim can use several parts of the memory.
    unborrowed: Vec<(usize, Request)>,
    line: Vec<(Arc<Waiter>, Request)>,
}

impl Turns {
    /// Whether a borrower has no one to give way to.
    #[inline(always)]
    pub(super) fn has_only_borrowers(&self) -> bool {
        mutant!(self.unborrowed.len(), 0) + self.line.len() == 0
    }

    /// Whether the operation with this number may go ahead.
    pub(super) fn allows(&self, request: Request, number: u64) -> bool {
        let is_excluded = |&(thread, open): &(usize, Request)| thread != this_thread() && open.excludes(request);
        mutant!(request.borrowed || self.borrowing == 0, true)
            && mutant!(!self.unborrowed.iter().any(is_excluded), true)
            && !self.line.iter().any(|(waiter, waiting)| waiter.number < number && waiting.excludes(request))
    }

    #[inline(always)]
    pub(super) fn open(&mut self, request: Request) {
        if request.borrowed { self.borrowing += 1 } else { self.unborrowed.push((this_thread(), request)) }
    }

    #[inline(always)]
    pub(super) fn close(&mut self, request: Request) {
        self.borrowing -= usize::from(request.borrowed);
        if !self.unborrowed.is_empty() || !self.line.is_empty() {
            self.close_among_others(request);
        }
    }

    #[cold]
    #[inline(never)]
    fn close_among_others(&mut self, request: Request) {
        if let Some(at) = self.unborrowed.iter().position(|&open| open == (this_thread(), request)) {
            self.unborrowed.swap_remove(at);
        }
        self.wake();
    }

    pub(super) fn join(&mut self, waiter: &Arc<Waiter>, request: Request) {
        self.line.push((waiter.clone(), request));
    }

    pub(super) fn leave_line(&mut self, waiter: &Waiter) {
        self.line.retain(|(other, _)| other.number != waiter.number);
        self.wake();
    }

    fn wake(&self) {
        for (waiter, _) in &self.line {
            *lock(&waiter.is_woken) = true;
            waiter.woken.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_share_and_newcomers_stand_behind_a_waiting_writer() {
        let request = |writes, borrowed| Request { span: Span::new(0..8, writes), borrowed };
        let (read, write, mut turns) = (request(false, false), request(true, false), Turns::default());
        turns.unborrowed.push((0, read));
        assert!(
            turns.allows(read, NEWCOMER) && !turns.allows(write, NEWCOMER) && !turns.allows(request(false, true), 0)
        );

        let writer = Waiter::new();
        turns.join(&writer, write);
        turns.unborrowed.clear();
        assert!(turns.allows(write, writer.number) && !turns.allows(read, NEWCOMER));
        turns.leave_line(&writer);
        assert!(turns.allows(read, NEWCOMER));
    }
}
