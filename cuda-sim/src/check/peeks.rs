//! Plain reads that only save an atomic: `if (!seen[v] && !atomicExch(&seen[v], 1))`.
//!
//! Such a read meets other threads' atomics, and a stale value does no harm. Most threads that make it go no further, so
//! it is known by its line: some thread read a word there, and then let an atomic on that word decide. That may happen
//! late, so the verdict waits for the kernel's end.

use super::race::Race;
use crate::memory::shadow::Class;
use std::collections::{BTreeMap, BTreeSet};

/// One kernel's peeks.
#[derive(Default)]
pub struct Peeks {
    lines: BTreeSet<u16>,
    /// By the line of the read, and that of the atomic.
    doubts: BTreeMap<[u16; 2], Race>,
}

impl Peeks {
    pub fn accept(&mut self, line: u16) {
        self.lines.insert(line);
    }

    /// Notes a race between a plain read and an atomic.
    pub fn doubt(&mut self, race: Race) {
        let mut lines = race.sides.each_ref().map(|side| side.access.line);
        if race.sides[0].class != Class::Read {
            lines.reverse();
        }
        self.doubts.entry(lines).or_insert(race);
    }

    /// Reports the races whose reads were no peeks.
    pub fn settle(self) {
        self.doubts.into_iter().filter(|([read, _], _)| !self.lines.contains(read)).for_each(|(_, race)| race.report());
    }
}
