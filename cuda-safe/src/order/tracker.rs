//! Which streams are using which bytes of one allocation.

use std::sync::Arc;

use spin::Yield;
use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::{Span, Timeline, UNBORROWED};
use crate::call::insist;
use crate::error::{Attempt, ErrorKind, refuse};
use crate::process;
use crate::sync::lock;

/// The list of uses is compacted when it grows past this, or past twice what the last compaction left.
const COMPACT_AT: usize = 32;

/// A launch takes this lock twice for each buffer, and never holds it while the host waits for work. A spin lock unlocks
/// with a plain store, which halves that cost.
#[derive(Default)]
pub(crate) struct Tracker(SpinMutex<State, Yield>);

#[derive(Default)]
struct State {
    /// Every unfinished use is covered by an entry here, or is ordered before an entry of its device that writes its bytes.
    uses: Vec<Use>,
    compacted_len: usize,
    /// Whether some use has had to wait for another stream.
    travels: bool,
    /// Operations between their two steps that borrow this memory, and those that do not. Never both.
    borrowing: usize,
    unborrowed: usize,
    /// Operations with no borrow that are waiting for the borrowers to leave. No new one enters meanwhile.
    wanted: usize,
    /// The host's live guards and loans.
    guards: Vec<Span>,
}

#[derive(Clone)]
struct Use {
    span: Span,
    timeline: Arc<Timeline>,
    ticket: u64,
}

impl Use {
    fn is_pending(&self) -> bool {
        !self.timeline.has_completed(self.ticket)
    }

    fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }
}

impl Tracker {
    /// Locks the state for a holder of a borrow, once no graph is being launched on this memory.
    #[inline]
    fn lock_borrowed(&self) -> SpinMutexGuard<'_, State, Yield> {
        loop {
            let state = self.0.lock();
            if state.unborrowed == 0 {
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
            if state.guards.iter().any(|guard| guard.conflicts_with(span)) {
                let text = "the host has borrowed a buffer that it uses. Drop the guard from read() or write(), or end \
                            the Stream::lend, first";
                return refuse(ErrorKind::Borrowed, text);
            }
            if state.borrowing > 0 {
                return Ok(false);
            }
        } else if state.wanted > 0 {
            return Ok(false);
        }
        for earlier in &state.uses {
            if !earlier.is_on(timeline) && earlier.span.conflicts_with(span) && earlier.is_pending() {
                state.travels = true;
                timeline.wait_for(&earlier.timeline, earlier.ticket)?;
            }
        }
        *if borrowed { &mut state.borrowing } else { &mut state.unborrowed } += 1;
        Ok(true)
    }

    /// Ends what [`Self::enter`] began, and lists the use if it has a ticket. Returns whether this memory changes streams.
    #[inline(always)]
    pub(super) fn leave(&self, timeline: &Arc<Timeline>, ticket: Option<u64>, span: Span, borrowed: bool) -> bool {
        let state = &mut *self.0.lock();
        *if borrowed { &mut state.borrowing } else { &mut state.unborrowed } -= 1;
        if let Some(ticket) = ticket {
            state.list(timeline, ticket, span);
        }
        state.travels
    }

    /// Lists the allocation itself, which has just been queued on `timeline`, as a write.
    pub(crate) fn list_allocation(&self, timeline: &Arc<Timeline>, bytes: usize) {
        self.0.lock().list(timeline, timeline.issue(), Span::new(0..bytes, true));
    }

    /// Keeps new borrowers out for as long as the result lives.
    pub(super) fn want(&self) -> Want<'_> {
        self.0.lock().wanted += 1;
        Want(self)
    }

    /// Notes that the host holds a guard, which graphs must respect. [`Self::wait_on_host`] comes next.
    pub(crate) fn host_enters(&self, span: Span) -> Attempt<()> {
        process::check()?;
        self.lock_borrowed().guards.push(span);
        Ok(())
    }

    pub(crate) fn host_leaves(&self, span: Span) {
        if process::is_forked() {
            return;
        }
        let guards = &mut self.0.lock().guards;
        if let Some(place) = guards.iter().rposition(|&guard| guard == span) {
            guards.swap_remove(place);
        }
    }

    /// Blocks until no use conflicts with `span`, even if it reports a failure.
    pub(crate) fn wait_on_host(&self, span: Span) -> Attempt<()> {
        process::check()?;
        let mut state = self.0.lock();
        let conflicts: Vec<_> = state
            .uses
            .iter()
            .filter(|earlier| earlier.span.conflicts_with(span) && earlier.is_pending())
            .cloned()
            .collect();
        // The host is to this memory what another stream is, if its wait would take in later work.
        let is_behind = |earlier: &Use| {
            !conflicts.iter().any(|other| other.is_on(&earlier.timeline) && other.timeline.is_latest(other.ticket))
        };
        state.travels |= conflicts.iter().any(is_behind);
        drop(state);
        let mut latest_first = conflicts;
        latest_first.sort_by_key(|earlier| std::cmp::Reverse(earlier.ticket));
        // A fault on one device does not stop the work of another, so each use is waited for, and tried again, by itself.
        let wait = |earlier: &Use| insist(|| earlier.timeline.wait_on_host(earlier.ticket));
        latest_first.iter().map(wait).fold(Ok(()), Attempt::and)
    }

    /// Blocks until nothing is using the memory, even if it reports a failure.
    pub(crate) fn drain(&self) -> Attempt<()> {
        self.wait_on_host(Span::new(0..usize::MAX, true))
    }

    /// The one stream that can still be using the memory, or else the one that used it last.
    pub(crate) fn sole_user(&self) -> Option<Arc<Timeline>> {
        let state = self.0.lock();
        let mut pending = state.uses.iter().filter(|earlier| earlier.is_pending());
        let first = pending.next().or(state.uses.last())?;
        pending.all(|other| other.is_on(&first.timeline)).then(|| first.timeline.clone())
    }

    /// Makes `timeline` wait for every use.
    pub(crate) fn order_before(&self, timeline: &Timeline) -> Attempt<()> {
        self.0.lock().uses.iter().try_for_each(|earlier| timeline.wait_for(&earlier.timeline, earlier.ticket))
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
        self.unborrowed + self.wanted == 0 && self.uses.iter().all(|earlier| earlier.is_on(timeline))
    }

    #[inline(always)]
    fn list(&mut self, timeline: &Arc<Timeline>, ticket: u64, span: Span) {
        // A loop on one stream has a write and a read of the same bytes, and nothing else to tidy away.
        let again = match &mut self.uses[..] {
            [only] => Some(only),
            [one, other] if one.is_on(&other.timeline) => Some(if one.span == span { one } else { other }),
            _ => None,
        };
        match again.filter(|same| same.is_on(timeline) && same.span == span) {
            Some(same) => same.ticket = same.ticket.max(ticket),
            None => self.list_among_others(timeline, ticket, span),
        }
    }

    #[cold]
    #[inline(never)]
    fn list_among_others(&mut self, timeline: &Arc<Timeline>, ticket: u64, span: Span) {
        // The new use replaces those within it that it is ordered after and at least as strict as. Two threads can list
        // their reads on one stream out of order, hence the comparison of tickets. It never stands in for another
        // device's use, since a fault would end the wait for it while that one still runs.
        let mut updated = false;
        self.uses.retain_mut(|earlier| {
            let same_stream = earlier.is_on(timeline);
            if same_stream && earlier.span == span {
                earlier.ticket = earlier.ticket.max(ticket);
                updated = true;
                return true;
            }
            let follows = match same_stream {
                true => span.writes || (!earlier.span.writes && earlier.ticket <= ticket),
                false => span.writes && earlier.timeline.device() == timeline.device(),
            };
            earlier.is_pending() && !(follows && span.contains(earlier.span))
        });
        if !updated {
            self.uses.push(Use { span, timeline: timeline.clone(), ticket });
            if self.uses.len() > COMPACT_AT.max(2 * self.compacted_len) {
                self.compact();
            }
        }
    }

    /// Leaves one read and one write for each busy stream. That can add waits, and never drops one.
    #[cold]
    fn compact(&mut self) {
        self.uses.sort_by_key(|entry| (Arc::as_ptr(&entry.timeline), entry.span.writes));
        self.uses.dedup_by(|next, kept| {
            let joins = next.is_on(&kept.timeline) && next.span.writes == kept.span.writes;
            if joins {
                kept.span.start = kept.span.start.min(next.span.start);
                kept.span.end = kept.span.end.max(next.span.end);
                kept.ticket = kept.ticket.max(next.ticket);
            }
            joins
        });
        if self.uses.len() > COMPACT_AT / 2 {
            self.uses.retain(|entry| !matches!(entry.timeline.is_idle(), Ok(true)));
        }
        self.compacted_len = self.uses.len();
    }
}
