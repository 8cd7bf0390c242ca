//! Which streams are using which bytes of one allocation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use spin::Yield;
use spin::mutex::SpinMutex;

use super::turns::{Request, Turns, Waiter};
use super::uses::{Use, Uses};
use super::{Span, Timeline};
use crate::base::{Attempt, ErrorKind, fork, refuse};

const EVERYTHING: Span = Span { start: 0, end: usize::MAX, writes: true };

/// A table that is set once and then read on many streams soon stops costing each launch an event.
const CROSSING_LASTS: u16 = 256;

#[derive(Default)]
pub(crate) struct Tracker {
    /// Each launch takes this lock for each buffer, and never holds it across a call that can block. A spin lock unlocks
    /// with a plain store, which halves that cost.
    state: SpinMutex<State, Yield>,
    /// The id of a timeline that has all the listed uses, or 0. It is set under the lock.
    only_timeline: AtomicU64,
    /// Whether a graph or a symbol has ever kept this memory, and so may use it without a borrow.
    is_held: AtomicBool,
}

#[derive(Default)]
struct State {
    uses: Uses,
    /// Above 0 if one of the last [`CROSSING_LASTS`] uses had to wait for another stream.
    crosses_streams: u16,
    turns: Turns,
    /// The host's live guards and loans, and how many there are of each.
    guards: BTreeMap<Span, usize>,
}

impl Tracker {
    /// Whether a borrower on `timeline` has nothing to wait for and no turn to take, and so need not [enter](Self::enter).
    ///
    /// This takes no lock. A conflicting use, and the capture of a graph that could make one, each needed a borrow that ended
    /// before the caller's began. So what they stored here is visible.
    #[inline(always)]
    pub(super) fn is_private_to(&self, timeline: &Timeline) -> bool {
        mutant!(self.only_timeline.load(Relaxed) == timeline.id(), true) && !mutant!(self.is_held.load(Relaxed), false)
    }

    pub(super) fn mark_held(&self) {
        self.is_held.store(true, Relaxed);
    }

    /// Makes `timeline` wait for the uses that conflict with the request. Returns false if the operation with this number
    /// must let another go first.
    #[inline(always)]
    pub(super) fn enter(&self, timeline: &Arc<Timeline>, request: Request, number: u64) -> Attempt<bool> {
        if request.borrowed
            && let Some(mut state) = self.state.try_lock()
            && state.turns.has_only_borrowers()
            && mutant!(state.uses.are_all_on(timeline), true)
        {
            state.turns.open(request);
            return Ok(true);
        }
        self.enter_among_others(timeline, request, number)
    }

    #[cold]
    #[inline(never)]
    fn enter_among_others(&self, timeline: &Arc<Timeline>, request: Request, number: u64) -> Attempt<bool> {
        let (mut state, span) = (self.state.lock(), request.span);
        if !request.borrowed && state.guards.keys().any(|guard| mutant!(guard.conflicts_with(span), false)) {
            let text = "the host has borrowed a buffer that it uses. Drop the guard from read() or write(), or end the \
                        Stream::lend, first";
            return refuse(ErrorKind::Borrowed, text);
        } else if !state.turns.allows(request, number) {
            return Ok(false);
        }
        let is_unordered = |earlier: &&Use| !timeline.follows(&earlier.timeline, earlier.ticket);
        let is_guarded = |earlier: &&Use| !earlier.is_on(timeline) && earlier.timeline.may_have_faults();
        let dependencies = |earlier: &Use| earlier.timeline.dependencies(earlier.ticket);
        let guarded: Vec<_> = state.uses.conflicting(span).filter(is_guarded).map(dependencies).collect();
        let earlier: Vec<_> = state.uses.conflicting(span).filter(is_unordered).cloned().collect();
        if !earlier.is_empty() {
            state.crosses_streams = CROSSING_LASTS;
        }
        // From here on no conflicting use can be listed. Queueing a wait blocks if the stream's queue is full.
        state.turns.open(request);
        drop(state);
        let waited = earlier.iter().try_for_each(|earlier| wait!(timeline.wait_for(&earlier.timeline, earlier.ticket)));
        waited.inspect_err(|_| _ = self.leave(timeline, None, request, true))?;
        guarded.iter().for_each(|earlier| mutant!(timeline.inherit(earlier), (), "guard_faults::"));
        Ok(true)
    }

    /// Ends the turn of a request that has entered, and lists the use if it has a ticket. Returns whether this memory crosses
    /// streams.
    #[inline(always)]
    pub(super) fn leave(
        &self,
        timeline: &Arc<Timeline>,
        ticket: Option<u64>,
        request: Request,
        has_entered: bool,
    ) -> bool {
        let state = &mut *self.state.lock();
        if has_entered {
            state.turns.close(request);
        }
        if let Some(ticket) = ticket
            && !state.uses.repeat(timeline, ticket, request.span)
        {
            self.add(state, timeline, ticket, request.span);
        }
        let left = state.crosses_streams;
        state.crosses_streams = left.saturating_sub(1);
        left > 0
    }

    #[cold]
    #[inline(never)]
    fn add(&self, state: &mut State, timeline: &Arc<Timeline>, ticket: u64, span: Span) {
        state.uses.add(timeline, ticket, span);
        self.only_timeline
            .store(if mutant!(state.uses.are_all_on(timeline), true) { timeline.id() } else { 0 }, Relaxed);
    }

    /// Lists the allocation itself, which has just been queued on `timeline`, as a write.
    pub(crate) fn list_allocation(&self, timeline: &Arc<Timeline>, bytes: usize) {
        self.add(&mut self.state.lock(), timeline, timeline.issue(), Span::new(0..bytes, true));
    }

    /// Keeps later operations that exclude this one out, for as long as the result lives.
    pub(super) fn join_line<'a>(&'a self, waiter: &'a Arc<Waiter>, request: Request) -> InLine<'a> {
        self.state.lock().turns.join(waiter, request);
        InLine { tracker: self, waiter, request }
    }

    /// Notes that the host holds a guard, which graphs must respect, and lets those that are being queued finish that.
    /// [`Self::wait_on_host`] comes next.
    pub(crate) fn host_enters(&self, span: Span) -> Attempt<()> {
        fork::check()?;
        let mut state = self.state.lock();
        *state.guards.entry(span).or_default() += 1;
        if !state.turns.has_only_borrowers() {
            drop(state);
            self.join_line(&Waiter::new(), Request { span, borrowed: true }).await_turn();
        }
        Ok(())
    }

    pub(crate) fn host_leaves(&self, span: Span) {
        if fork::is_forked() {
            return;
        }
        if let Entry::Occupied(mut count) = self.state.lock().guards.entry(span) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// Blocks until no use conflicts with `span`, and reports their guarded kernels' faults. After any other failure some
    /// may still be running.
    pub(crate) fn wait_on_host(&self, span: Span) -> Attempt<()> {
        let uses = self.last_uses(span)?;
        uses.iter().try_for_each(|earlier| wait!(earlier.timeline.wait_on_host(earlier.ticket)))?;
        report_faults(&uses)
    }

    /// Comes after [`Self::drain`], if that was for the program's sake.
    pub(crate) fn report_faults(&self) -> Attempt<()> {
        report_faults(&self.last_uses(EVERYTHING)?)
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
        let mut state = self.state.lock();
        let mut last: Vec<_> = state.uses.conflicting(span).cloned().collect();
        last.sort_by_key(|earlier| (earlier.timeline.id(), Reverse(earlier.ticket)));
        last.dedup_by_key(|earlier| earlier.timeline.id());
        // If the host would also have to wait for later work, record an event after each of the next uses.
        if last.iter().any(|earlier| !earlier.timeline.is_latest(earlier.ticket)) {
            state.crosses_streams = CROSSING_LASTS;
        }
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
        self.state.lock().uses.iter().filter(is_tainted).map(|entry| entry.span.start..entry.span.end).collect()
    }

    /// The one stream that can still be using the memory, or else the last of ours that used it.
    pub(crate) fn sole_user(&self) -> Option<Arc<Timeline>> {
        let state = self.state.lock();
        let mut pending = state.uses.iter().filter(|earlier| earlier.is_pending());
        let first = pending.next().or_else(|| state.uses.iter().rfind(|earlier| !earlier.timeline.is_borrowed()))?;
        pending.all(|other| other.is_on(&first.timeline)).then(|| first.timeline.clone())
    }

    /// Makes `timeline` wait for every use.
    pub(crate) fn order_before(&self, timeline: &Timeline) -> Attempt<()> {
        self.state
            .lock()
            .uses
            .iter()
            .try_for_each(|earlier| wait!(timeline.wait_for(&earlier.timeline, earlier.ticket)))
    }
}

fn report_faults(uses: &[Use]) -> Attempt<()> {
    let guarded = uses.iter().filter(|earlier| earlier.timeline.may_have_faults());
    super::Dependencies::report_all(&Vec::from_iter(
        guarded.map(|earlier| earlier.timeline.dependencies(earlier.ticket)),
    ))
}

/// A place in one allocation's line.
pub(super) struct InLine<'a> {
    tracker: &'a Tracker,
    waiter: &'a Waiter,
    request: Request,
}

impl InLine<'_> {
    pub(super) fn await_turn(&self) {
        while !self.tracker.state.lock().turns.allows(self.request, self.waiter.number) {
            self.waiter.sleep();
        }
    }
}

impl Drop for InLine<'_> {
    fn drop(&mut self) {
        self.tracker.state.lock().turns.leave_line(self.waiter);
    }
}
