//! A peek is a plain read that only serves to skip an atomic: `if (!seen[v] && !atomicExch(&seen[v], 1))`.
//!
//! It races with other threads' atomics, but a stale value does no harm. Most threads that peek never reach the atomic,
//! so a peek is recognised by its source line: some thread read a word there, and then used the result of an atomic on
//! that word. That may happen late, so these races are decided at the kernel's end.

use super::race::Race;
use crate::memory::shadow::Class;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// One kernel's peeks.
#[derive(Default)]
pub struct Peeks {
    lines: FxHashSet<u16>,
    /// By the line of the read, and that of the atomic.
    deferred: BTreeMap<[u16; 2], Race>,
}

impl Peeks {
    pub fn accept(&mut self, line: u16) {
        self.lines.insert(line);
    }

    /// Notes a race between a plain read and an atomic.
    pub fn defer(&mut self, race: Race) {
        let mut lines = race.sides.each_ref().map(|side| side.access.line);
        if race.sides[0].class != Class::Read {
            lines.reverse();
        }
        self.deferred.entry(lines).or_insert(race);
    }

    /// Reports the races whose reads were not peeks.
    pub fn settle(self) {
        self.deferred
            .into_iter()
            .filter(|([read, _], _)| !self.lines.contains(read))
            .for_each(|(_, race)| race.report());
    }
}
