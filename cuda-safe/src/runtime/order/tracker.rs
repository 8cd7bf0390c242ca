//! Which streams are using which bytes of one allocation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use spin::Yield;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::uses::{Use, Uses};
use super::{Span, Timeline, UNBORROWED};
use crate::base::{Attempt, ErrorKind, fork, lock, refuse};

const EVERYTHING: Span = Span { start: 0, end: usize::MAX, writes: true };

/// A launch takes this lock twice for each buffer, and never holds it while the host waits for work. A spin lock unlocks
/// with a plain store, which halves that cost.
#[derive(Default)]
pub(crate) struct Tracker(SpinMutex<State, Yield>);

#[derive(Default)]
struct State {
    uses: Uses,
    /// Whether some use has had to wait for another stream.
    crosses_streams: bool,
    /// How many open claims borrow this memory, and how many use it without a borrow. One of the two is always 0.
    borrowing: usize,
    unborrowed: usize,
    /// Operations with no borrow that are waiting for the borrowers to leave. No new one enters meanwhile.
    wanted: usize,
    /// The host's live guards and loans, and how many there are of each.
    guards: BTreeMap<Span, usize>,
}

impl Tracker {
    /// Locks the state for a holder of a borrow, once no graph is being launched on this memory.
    #[inline]
    fn lock_borrowed(&self) -> SpinMutexGuard<'_, State, Yield> {
        loop {
            let state = self.0.lock();
            if mutant!(state.unborrowed == 0, true) {
                return state;
            }
            drop(state);
            drop(lock(&UNBORROWED));
        }
    }

    /// Makes `timeline` wait for the uses that conflict with `span`. Returns false if the caller must let another
    /// operation go first.
    #[inline(always)]
    pub(super) fn enter(&self, timeline: &Arc<Timeline>, span: Span, borrowed: bool) -> Attempt<bool> {
        if borrowed
            && let Some(mut state) = self.0.try_lock()
            && state.is_only_used_by(timeline)
        {
            state.borrowing += 1;
            return Ok(true);
        }
        self.enter_among_others(timeline, span, borrowed)
    }

    #[cold]
    #[inline(never)]
    fn enter_among_others(&self, timeline: &Arc<Timeline>, span: Span, borrowed: bool) -> Attempt<bool> {
        let state = &mut *if borrowed { self.lock_borrowed() } else { self.0.lock() };
        if !borrowed {
            if state.guards.keys().any(|guard| mutant!(guard.conflicts_with(span), false)) {
                let text = "the host has borrowed a buffer that it uses. Drop the guard from read() or write(), or end \
                            the Stream::lend, first";
                return refuse(ErrorKind::Borrowed, text);
            }
            if mutant!(state.borrowing > 0, false) {
                return Ok(false);
            }
        } else if state.wanted > 0 {
            return Ok(false);
        }
        for earlier in state.uses.conflicting(span).filter(|earlier| !earlier.is_on(timeline)) {
            state.crosses_streams = true;
            wait!(timeline.wait_for(&earlier.timeline, earlier.ticket))?;
        }
        *if borrowed { &mut state.borrowing } else { &mut state.unborrowed } += 1;
        Ok(true)
    }

    /// Ends what [`Self::enter`] began, and lists the use if it has a ticket. Returns whether this memory crosses streams.
    #[inline(always)]
    pub(super) fn leave(&self, timeline: &Arc<Timeline>, ticket: Option<u64>, span: Span, borrowed: bool) -> bool {
        let state = &mut *self.0.lock();
        *if borrowed { &mut state.borrowing } else { &mut state.unborrowed } -= 1;
        if let Some(ticket) = ticket {
            state.uses.add(timeline, ticket, span);
        }
        state.crosses_streams
    }

    /// Lists the allocation itself, which has just been queued on `timeline`, as a write.
    pub(crate) fn list_allocation(&self, timeline: &Arc<Timeline>, bytes: usize) {
        self.0.lock().uses.add(timeline, timeline.issue(), Span::new(0..bytes, true));
    }

    /// Keeps new borrowers out for as long as the result lives.
    pub(super) fn want(&self) -> Want<'_> {
        self.0.lock().wanted += 1;
        Want(self)
    }

    /// Notes that the host holds a guard, which graphs must respect. [`Self::wait_on_host`] comes next.
    pub(crate) fn host_enters(&self, span: Span) -> Attempt<()> {
        fork::check()?;
        *self.lock_borrowed().guards.entry(span).or_default() += 1;
        Ok(())
    }

    pub(crate) fn host_leaves(&self, span: Span) {
        if fork::is_forked() {
            return;
        }
        if let Entry::Occupied(mut count) = self.0.lock().guards.entry(span) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// Blocks until no use conflicts with `span`. After a failure some may still be running.
    pub(crate) fn wait_on_host(&self, span: Span) -> Attempt<()> {
        self.last_uses(span)?.iter().try_for_each(|earlier| wait!(earlier.timeline.wait_on_host(earlier.ticket)))
    }

    /// Blocks until nothing is using the memory, even if it reports a failure.
    pub(crate) fn drain(&self) -> Attempt<()> {
        // A fault on one device does not stop the work of another, so each stream is waited for.
        let drain = |earlier: &Use| wait!(earlier.timeline.drain_to(earlier.ticket));
        self.last_uses(EVERYTHING)?.iter().map(drain).fold(Ok(()), Attempt::and)
    }

    /// Each stream's last unfinished use that conflicts with `span`, for the host to wait for.
    fn last_uses(&self, span: Span) -> Attempt<Vec<Use>> {
        fork::check()?;
        let mut state = self.0.lock();
        let mut last: Vec<_> = state.uses.conflicting(span).cloned().collect();
        last.sort_by_key(|earlier| (earlier.timeline.id(), Reverse(earlier.ticket)));
        last.dedup_by_key(|earlier| earlier.timeline.id());
        // If the host would also have to wait for later work, record an event after each use from now on.
        state.crosses_streams |= last.iter().any(|earlier| !earlier.timeline.is_latest(earlier.ticket));
        Ok(last)
    }

    /// Records the events that a later [`Self::drain`] waits for, so that it need not touch a borrowed stream.
    pub(crate) fn mark_uses(&self) {
        for earlier in self.last_uses(EVERYTHING).unwrap_or_default() {
            let _ = earlier.timeline.mark(earlier.ticket);
        }
    }

    /// The bytes written by unfinished work that depends on another device. If that device has faulted, the work ran on
    /// input that nothing had set, so these bytes may hold a freed buffer's data.
    pub(crate) fn tainted_bytes(&self) -> Vec<Range<usize>> {
        let is_tainted =
            |entry: &&Use| entry.span.writes && entry.is_pending() && entry.timeline.sources().has_others();
        self.0.lock().uses.iter().filter(is_tainted).map(|entry| entry.span.start..entry.span.end).collect()
    }

    /// The one stream that can still be using the memory, or else the last of ours that used it.
    pub(crate) fn sole_user(&self) -> Option<Arc<Timeline>> {
        let state = self.0.lock();
        let mut pending = state.uses.iter().filter(|earlier| earlier.is_pending());
        let first = pending.next().or_else(|| state.uses.iter().rfind(|earlier| !earlier.timeline.is_borrowed()))?;
        pending.all(|other| other.is_on(&first.timeline)).then(|| first.timeline.clone())
    }

    /// Makes `timeline` wait for every use.
    pub(crate) fn order_before(&self, timeline: &Timeline) -> Attempt<()> {
        self.0.lock().uses.iter().try_for_each(|earlier| wait!(timeline.wait_for(&earlier.timeline, earlier.ticket)))
    }
}

pub(super) struct Want<'a>(&'a Tracker);

impl Drop for Want<'_> {
    fn drop(&mut self) {
        self.0.0.lock().wanted -= 1;
    }
}

impl State {
    /// Whether a borrower on `timeline` has nothing to wait for, and no one to give way to.
    #[inline(always)]
    fn is_only_used_by(&self, timeline: &Arc<Timeline>) -> bool {
        mutant!(self.unborrowed, 0) + self.wanted == 0 && mutant!(self.uses.are_all_on(timeline), true)
    }
}
