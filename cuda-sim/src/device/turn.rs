//! When checking, one worker runs at a time, in the order in which the work was enqueued, so that every run gives the
//! same reports. A kernel that waits for something lets the others run first.

use crate::base::{Seq, lock};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::{self, Thread};

/// A place in the line. It must be waited for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    /// 0 for work that has not started.
    round: u64,
    seq: Seq,
}

struct Line {
    is_taken: bool,
    rounds: u64,
    waiting: BTreeMap<Ticket, Option<Thread>>,
}

static LINE: Mutex<Line> = Mutex::new(Line { is_taken: false, rounds: 0, waiting: BTreeMap::new() });

impl Ticket {
    pub fn in_order(seq: Seq) -> Self {
        let ticket = Self { round: 0, seq };
        lock(&LINE).waiting.insert(ticket, None);
        ticket
    }

    pub fn last() -> Self {
        let mut line = lock(&LINE);
        line.rounds += 1;
        let ticket = Self { round: line.rounds, seq: 0 };
        line.waiting.insert(ticket, None);
        ticket
    }

    pub fn wait(self) {
        loop {
            let mut line = lock(&LINE);
            if !line.is_taken && line.waiting.keys().next() == Some(&self) {
                line.waiting.remove(&self);
                line.is_taken = true;
                return;
            }
            line.waiting.insert(self, Some(thread::current()));
            drop(line);
            thread::park();
        }
    }
}

pub fn release() {
    let mut line = lock(&LINE);
    line.is_taken = false;
    if let Some(Some(next)) = line.waiting.values().next() {
        next.unpark();
    }
}

/// Lets everyone in the line go first, and does `meanwhile` out of turn.
pub fn pass(meanwhile: impl FnOnce()) {
    let ticket = Ticket::last();
    release();
    meanwhile();
    ticket.wait();
}
