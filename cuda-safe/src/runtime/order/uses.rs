//! The list of the work that may still be using one allocation.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::span_index::{Key, candidates};
use super::{Span, Timeline};

/// The recent uses are compacted when there are more than this.
const COMPACT_AT: usize = 32;

#[derive(Clone)]
pub(super) struct Use {
    pub(super) span: Span,
    pub(super) timeline: Arc<Timeline>,
    pub(super) ticket: u64,
}

impl Use {
    pub(super) fn is_pending(&self) -> bool {
        !self.timeline.has_completed(self.ticket)
    }

    pub(super) fn is_on(&self, timeline: &Arc<Timeline>) -> bool {
        Arc::ptr_eq(&self.timeline, timeline)
    }

    /// Unlike [`Self::is_pending`], this asks CUDA.
    fn may_be_running(&self) -> bool {
        self.is_pending() && (self.timeline.is_idle().is_err() || self.is_pending())
    }

    /// Takes in another use of the same stream and kind. That can add waits, and never drops one.
    fn absorb(&mut self, other: &Self) {
        self.span.start = self.span.start.min(other.span.start);
        self.span.end = mutant!(self.span.end.max(other.span.end), self.span.end);
        self.ticket = mutant!(self.ticket.max(other.ticket), self.ticket.min(other.ticket));
    }

    /// Whether this must stay listed beside a new use.
    ///
    /// The new use replaces those within it that it is ordered after and at least as strict as. Two threads can list their
    /// reads on one stream out of order, hence the comparison of tickets. It never stands in for another device's use,
    /// since a fault would end the wait for it while that one still runs.
    fn outlasts(&self, timeline: &Arc<Timeline>, ticket: u64, span: Span) -> bool {
        let follows = match self.is_on(timeline) {
            true => span.writes || (!self.span.writes && self.ticket <= ticket),
            false => span.writes && self.timeline.device() == timeline.device(),
        };
        self.is_pending() && !(follows && span.contains(self.span))
    }
}

/// Every unfinished use is covered by an entry here, or is ordered before an entry of its device that writes its bytes.
#[derive(Default)]
pub(super) struct Uses {
    /// Few enough to search one by one.
    recent: Vec<Use>,
    /// Empty unless many streams use the memory at once.
    indexed: BTreeMap<Key, Use>,
    /// How many of those were still running when CUDA was last asked.
    last_running: usize,
}

impl Uses {
    /// The most recent comes last.
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &Use> {
        self.indexed.values().chain(&self.recent)
    }

    /// The unfinished uses that conflict with `span`.
    pub(super) fn conflicting(&mut self, span: Span) -> impl Iterator<Item = &Use> {
        // This empties the index once its work is known to have ended, so that launches take the fast path again.
        while let Some(ended) = self.indexed.first_entry().filter(|first| !first.get().is_pending()) {
            ended.remove();
        }
        let near = candidates(&self.indexed, span).map(|(_, earlier)| earlier).chain(&self.recent);
        near.filter(move |earlier| earlier.span.conflicts_with(span) && earlier.is_pending())
    }

    #[inline(always)]
    pub(super) fn are_all_on(&self, timeline: &Arc<Timeline>) -> bool {
        self.indexed.is_empty() && self.recent.iter().all(|earlier| earlier.is_on(timeline))
    }

    /// The fast path: a loop on one stream repeats a use that is listed, so only its ticket changes. Returns false, and does
    /// nothing, for any other use.
    #[inline(always)]
    pub(super) fn repeat(&mut self, timeline: &Arc<Timeline>, ticket: u64, span: Span) -> bool {
        let again = match &mut self.recent[..] {
            [only] => Some(only),
            [one, other] if one.is_on(&other.timeline) => Some(if one.span == span { one } else { other }),
            _ => None,
        };
        let same = again.filter(|same| mutant!(same.is_on(timeline), true) && mutant!(same.span == span, true));
        same.map(|same| same.ticket = mutant!(same.ticket.max(ticket), same.ticket)).is_some()
    }

    pub(super) fn add(&mut self, timeline: &Arc<Timeline>, ticket: u64, span: Span) {
        let replaced = candidates(&self.indexed, span).filter(|(_, earlier)| !earlier.outlasts(timeline, ticket, span));
        for key in replaced.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.indexed.remove(&key);
        }
        let mut updated = false;
        self.recent.retain_mut(|earlier| {
            if earlier.is_on(timeline) && earlier.span == span {
                earlier.ticket = earlier.ticket.max(ticket);
                updated = true;
                return true;
            }
            earlier.outlasts(timeline, ticket, span)
        });
        if !updated {
            self.recent.push(Use { span, timeline: timeline.clone(), ticket });
            if self.recent.len() > COMPACT_AT {
                self.compact();
            }
        }
    }

    /// Leaves one read and one write for each busy stream, and moves them to the index if they are still many.
    #[cold]
    fn compact(&mut self) {
        self.recent.sort_by_key(|entry| (entry.timeline.id(), entry.span.writes));
        self.recent.dedup_by(|next, kept| {
            let joins = next.is_on(&kept.timeline) && next.span.writes == kept.span.writes;
            if joins {
                kept.absorb(next);
            }
            joins
        });
        if self.recent.len() <= COMPACT_AT / 2 {
            return;
        }
        for entry in self.recent.drain(..) {
            let key = Key::new(entry.span, entry.timeline.id());
            self.indexed.entry(key).and_modify(|same| same.absorb(&entry)).or_insert(entry);
        }
        if self.indexed.len() > COMPACT_AT + 2 * self.last_running {
            self.indexed.retain(|_, entry| entry.may_be_running());
            self.last_running = self.indexed.len();
        }
    }
}
