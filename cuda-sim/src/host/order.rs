//! Which work the program has ordered before which, by vector clocks.
//!
//! What any host thread has waited for counts as known to every later call, because threads pass that knowledge
//! through locks that the simulator cannot see. Work is *known* once the host has seen it finish, and only
//! streams with unknown work are tracked.

use crate::base::{Handle, Seq};
use crate::check;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A place in a stream.
#[derive(Clone, Default)]
pub struct Point {
    /// The work that ends here, or 0 for none.
    pub seq: Seq,
    /// For each stream, its latest work that is ordered before this point.
    pub(super) clock: Vec<(Handle, Seq)>,
}

impl Point {
    fn latest(&self, stream: Handle) -> Seq {
        self.clock.iter().find(|entry| entry.0 == stream).map_or(0, |entry| entry.1)
    }

    fn raise(&mut self, stream: Handle, seq: Seq) {
        match self.clock.iter_mut().find(|entry| entry.0 == stream) {
            Some(entry) => entry.1 = entry.1.max(seq),
            None => self.clock.push((stream, seq)),
        }
    }

    /// Puts this point after `other` too.
    pub fn follow(&mut self, other: &Point) {
        for &(stream, seq) in &other.clock {
            self.raise(stream, seq);
        }
    }
}

#[derive(Default)]
pub struct Order {
    last: Seq,
    /// Each stream's work that the host does not know to be finished, oldest first. Never empty.
    unknown: FxHashMap<Handle, VecDeque<Seq>>,
    /// Known work that the checker still needs, each with the last work that was enqueued while it was unknown.
    retiring: VecDeque<(Seq, Seq)>,
}

impl Order {
    /// Moves `tail` past a new piece of work on `stream`.
    pub fn issue(&mut self, stream: Handle, tail: &mut Point) {
        self.last += 1;
        self.unknown.entry(stream).or_default().push_back(self.last);
        tail.seq = self.last;
        tail.raise(stream, self.last);
        tail.clock.retain(|&(stream, seq)| !self.knows(stream, seq));
    }

    /// The latest work that has been enqueued.
    pub fn last(&self) -> Seq {
        self.last
    }

    pub fn knows(&self, stream: Handle, seq: Seq) -> bool {
        self.unknown.get(&stream).is_none_or(|unknown| seq < unknown[0])
    }

    /// Whether work enqueued after `point` comes after the work `seq` of `stream`.
    pub fn precedes(&self, stream: Handle, seq: Seq, point: &Point) -> bool {
        self.knows(stream, seq) || seq <= point.latest(stream)
    }

    /// For each stream with work that is not ordered before `point`, the latest of its work that is.
    pub fn concurrent(&self, point: &Point) -> Vec<(Handle, Seq)> {
        let bound = |(&stream, unknown): (&Handle, &VecDeque<Seq>)| {
            let ordered = point.latest(stream).max(unknown[0] - 1);
            (unknown.back() > Some(&ordered)).then_some((stream, ordered))
        };
        self.unknown.iter().filter_map(bound).collect()
    }

    /// Notes that the host has seen everything before `point` finish.
    pub fn learn(&mut self, point: &Point) {
        for &(stream, seq) in &point.clock {
            self.learn_stream(stream, seq);
        }
    }

    pub fn learn_stream(&mut self, stream: Handle, seq: Seq) {
        let Some(unknown) = self.unknown.get_mut(&stream) else { return };
        let known = unknown.partition_point(|&work| work <= seq);
        self.retiring.extend(unknown.drain(..known).map(|work| (work, self.last)));
        if unknown.is_empty() {
            self.unknown.remove(&stream);
        }
    }

    /// Lets the checker forget the work that nothing from `oldest_unfinished` on can race with.
    pub fn retire(&mut self, oldest_unfinished: Seq) {
        let count = self.retiring.partition_point(|&(_, last_concurrent)| last_concurrent < oldest_unfinished);
        check::op::forget(self.retiring.drain(..count).map(|(work, _)| work));
    }
}
