//! Keeps conflicting work on different streams in order.
//!
//! Each operation on a stream gets the next ticket of its [`Timeline`]. Each allocation's [`Tracker`] lists which bytes
//! were read or written under which tickets. Before an operation is queued, its stream waits for the tickets that
//! conflict with it; afterwards its own uses are listed.
//!
//! A [`Claim`] takes those two steps. Nothing is locked between them: the borrow checker already keeps conflicting
//! operations from being queued at the same time. Graphs and symbols use memory that they have not borrowed, and so take
//! turns, as `turns` explains.
//!
//! Locks are taken in this order: one tracker, then one timeline's marks or faults, or one waiter.

mod faults;
mod sources;
mod span_index;
mod timeline;
mod tracker;
mod turns;
mod uses;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use faults::Dependencies;
pub(crate) use sources::Sources;
pub(crate) use timeline::Timeline;
pub(crate) use tracker::Tracker;

use self::turns::{NEWCOMER, Request, Waiter};
use crate::base::{Attempt, rarely};
use crate::runtime::Allocation;

/// Which bytes of an allocation an operation uses, and how.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    start: usize,
    end: usize,
    writes: bool,
}

impl Span {
    pub(crate) fn new(bytes: Range<usize>, writes: bool) -> Self {
        Self { start: bytes.start, end: bytes.end, writes }
    }

    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        self.end - self.start
    }

    fn conflicts_with(self, other: Self) -> bool {
        mutant!(self.writes || other.writes, self.writes) && self.start < other.end && other.start < self.end
    }

    fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// One piece of memory that an operation reads or writes.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    allocation: Option<&'a Arc<Allocation>>,
    span: Span,
    borrowed: bool,
}

impl<'a> Access<'a> {
    /// No memory, as for an absent optional pointer.
    pub const NONE: Self = Self { allocation: None, span: Span { start: 0, end: 0, writes: false }, borrowed: true };

    /// The caller holds a borrow of the bytes, an exclusive one if it writes, until the operation is queued.
    #[inline]
    pub(crate) fn borrowed(allocation: &'a Arc<Allocation>, span: Span) -> Self {
        Self { allocation: (span.start < span.end).then_some(allocation), span, borrowed: true }
    }

    /// The same access to no more than its first `bytes`, which is above 0.
    pub(crate) fn first(self, bytes: usize) -> Self {
        Self { span: Span { end: self.span.end.min(self.span.start + bytes), ..self.span }, ..self }
    }

    pub(crate) fn allocation(&self) -> Option<&'a Arc<Allocation>> {
        self.allocation
    }

    pub(crate) fn span(&self) -> Span {
        self.span
    }

    #[inline(always)]
    fn request(&self) -> Request {
        Request { span: self.span, borrowed: self.borrowed }
    }

    pub(crate) fn hold(self) -> Option<Held> {
        Some(Held::new(self.allocation?.clone(), self.span))
    }
}

/// An access that keeps its memory alive instead of borrowing it.
pub(crate) struct Held {
    allocation: Arc<Allocation>,
    span: Span,
}

impl Held {
    pub(crate) fn new(allocation: Arc<Allocation>, span: Span) -> Self {
        allocation.tracker.mark_held();
        Self { allocation, span }
    }

    pub(crate) fn access(&self) -> Access<'_> {
        Access { borrowed: false, ..Access::borrowed(&self.allocation, self.span) }
    }

    /// Joins accesses of one kind that touch or overlap, so that a graph's launch costs by its buffers and not its nodes.
    pub(crate) fn merge(list: &mut Vec<Self>) {
        list.sort_by_key(|held| (Arc::as_ptr(&held.allocation), held.span.writes, held.span.start));
        list.dedup_by(|next, kept| {
            let joins = Arc::ptr_eq(&next.allocation, &kept.allocation)
                && next.span.writes == kept.span.writes
                && next.span.start <= kept.span.end;
            if joins {
                kept.span.end = kept.span.end.max(next.span.end);
            }
            joins
        });
    }
}

/// The accesses of one operation.
pub(crate) trait Accesses<'a>: Iterator<Item = Access<'a>> + Clone {}

impl<'a, I: Iterator<Item = Access<'a>> + Clone> Accesses<'a> for I {}

/// An operation whose waits are queued, and whose uses are not yet recorded. Dropping it records them, also after a
/// failure, which may have left part of the work queued.
pub(crate) struct Claim<'a, I: Accesses<'a>> {
    timeline: &'a Arc<Timeline>,
    memory: I,
    /// How many of the accesses have entered their trackers.
    entered: usize,
    /// Whether none needed to.
    is_private: bool,
    /// Whether work may be running when the claim ends.
    leaves_work: bool,
}

impl<'a, I: Accesses<'a>> Claim<'a, I> {
    /// Holds nothing until [`Self::begin`]. Returning a finished claim from one function would copy it on every launch.
    #[inline(always)]
    pub(crate) fn new(timeline: &'a Arc<Timeline>, memory: I) -> Self {
        Self { timeline, memory, entered: 0, is_private: false, leaves_work: false }
    }

    /// Makes the timeline wait for all that conflicts with the memory, and leaves its device selected.
    #[inline(always)]
    pub(crate) fn begin(&mut self) -> Attempt<()> {
        self.timeline.device().select()?;
        let mut allocations = self.memory.clone().filter_map(|access| access.allocation);
        if allocations.all(|allocation| allocation.tracker.is_private_to(self.timeline)) {
            (self.entered, self.is_private, self.leaves_work) = (usize::MAX, true, true);
            return Ok(());
        }
        self.begin_among_others()
    }

    #[cold]
    #[inline(never)]
    fn begin_among_others(&mut self) -> Attempt<()> {
        if self.try_begin(NEWCOMER)? { Ok(()) } else { self.begin_later() }
    }

    /// Gives false if another operation must go first.
    #[inline(always)]
    fn try_begin(&mut self, number: u64) -> Attempt<bool> {
        for access in self.memory.clone() {
            if let Some(allocation) = access.allocation
                && !allocation.tracker.enter(self.timeline, access.request(), number)?
            {
                return Ok(false);
            }
            self.entered += 1;
        }
        self.leaves_work = true;
        Ok(true)
    }

    /// Waits in the line of each allocation.
    #[cold]
    #[inline(never)]
    fn begin_later(&mut self) -> Attempt<()> {
        let waiter = Waiter::new();
        let join = |access: Access<'a>| Some(access.allocation?.tracker.join_line(&waiter, access.request()));
        let places: Vec<_> = self.memory.clone().filter_map(join).collect();
        loop {
            // Lets go of what the last try took.
            *self = Self::new(self.timeline, self.memory.clone());
            places.iter().for_each(|place| place.await_turn());
            // This fails only if an operation with an earlier number has joined a line since.
            if self.try_begin(waiter.number)? {
                return Ok(());
            }
        }
    }

    /// Says that the host has seen the operation end, so nothing need ever wait for it.
    pub(crate) fn completed(mut self) {
        self.leaves_work = false;
    }
}

impl<'a, I: Accesses<'a>> Drop for Claim<'a, I> {
    #[inline(always)]
    fn drop(&mut self) {
        let ticket = self.leaves_work.then(|| self.timeline.issue_to_work());
        let mut crosses_streams = false;
        for access in self.memory.clone().take(self.entered) {
            if let Some(allocation) = access.allocation {
                crosses_streams |= allocation.tracker.leave(self.timeline, ticket, access.request(), !self.is_private);
            }
        }
        // Memory that has crossed streams will do so again, so record the event for that now. One recorded only then
        // would also cover this stream's later work, and make the other stream wait too long. If this fails, that later
        // event still keeps the order.
        if let (Some(ticket), true) = (ticket, crosses_streams) {
            rarely(|| _ = self.timeline.mark(ticket));
        }
    }
}
