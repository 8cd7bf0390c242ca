//! Takes turns between queueing a copy of some host bytes and changing their registration.
//!
//! A copy stands only in its own thread's line, so that copies share no lock. A change stands in every line.

use std::ops::Range;
use std::slice;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::{CacheLine, Shards, lock, this_thread};

struct Line {
    /// The turns that are held or waited for, in the order of asking.
    turns: Mutex<Vec<Request>>,
    moved: Condvar,
}

#[derive(Clone, PartialEq)]
struct Request {
    thread: usize,
    bytes: Range<usize>,
    is_change: bool,
}

impl Request {
    fn excludes(&self, other: &Self) -> bool {
        (self.is_change || other.is_change) && overlap(&self.bytes, &other.bytes)
    }
}

static LINES: Shards<Line> =
    Shards([const { CacheLine(Line { turns: Mutex::new(Vec::new()), moved: Condvar::new() }) }; 64]);
/// Held while a change joins the lines, so that changes have the same order in all of them.
static JOINING: Mutex<()> = Mutex::new(());

pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// The right to queue a copy of some bytes, or to change their registration.
pub(super) struct Turn {
    request: Request,
    lines: &'static [CacheLine<Line>],
}

impl Turn {
    /// Waits for the earlier turns that conflict with this one.
    pub(super) fn take(bytes: &Range<usize>, is_change: bool) -> Self {
        let request = Request { thread: this_thread(), bytes: bytes.clone(), is_change };
        let (lines, joining) =
            if is_change { (&LINES.0[..], Some(lock(&JOINING))) } else { (slice::from_ref(LINES.own()), None) };
        lines.iter().for_each(|line| lock(&line.turns).push(request.clone()));
        drop(joining);
        let is_behind = |turns: &mut Vec<Request>| {
            turns.iter().take_while(|&other| *other != request).any(|other| other.excludes(&request))
        };
        for line in lines {
            drop(line.moved.wait_while(lock(&line.turns), is_behind).unwrap_or_else(PoisonError::into_inner));
        }
        Self { request, lines }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        for line in self.lines {
            let mut turns = lock(&line.turns);
            turns.retain(|other| *other != self.request);
            if turns.iter().any(|other| other.excludes(&self.request)) {
                line.moved.notify_all();
            }
        }
    }
}
