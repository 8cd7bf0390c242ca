//! When checking, one worker runs at a time, in the order in which the work was enqueued, so that every run gives the
//! same reports. A kernel that waits for something lets the others run first.

use crate::base::{Seq, lock};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::{self, Thread};

/// A place in the queue of workers. Its holder must call `wait`, or those behind it never run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    /// 0 for new work, which goes first and in the order of `seq`. Work that has yielded counts up from 1.
    round: u64,
    seq: Seq,
}

struct Queue {
    is_taken: bool,
    rounds: u64,
    waiting: BTreeMap<Ticket, Option<Thread>>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { is_taken: false, rounds: 0, waiting: BTreeMap::new() });

impl Ticket {
    pub fn in_order(seq: Seq) -> Self {
        let ticket = Self { round: 0, seq };
        lock(&QUEUE).waiting.insert(ticket, None);
        ticket
    }

    pub fn last() -> Self {
        let mut queue = lock(&QUEUE);
        queue.rounds += 1;
        let ticket = Self { round: queue.rounds, seq: 0 };
        queue.waiting.insert(ticket, None);
        ticket
    }

    pub fn wait(self) {
        loop {
            let mut queue = lock(&QUEUE);
            if !queue.is_taken && queue.waiting.keys().next() == Some(&self) {
                queue.waiting.remove(&self);
                queue.is_taken = true;
                return;
            }
            queue.waiting.insert(self, Some(thread::current()));
            drop(queue);
            thread::park();
        }
    }
}

/// Ends the calling worker's turn.
pub fn release() {
    let mut queue = lock(&QUEUE);
    queue.is_taken = false;
    if let Some(Some(next)) = queue.waiting.values().next() {
        next.unpark();
    }
}

/// Gives up the turn, runs `meanwhile`, and waits at the back of the queue.
pub fn pass(meanwhile: impl FnOnce()) {
    let ticket = Ticket::last();
    release();
    meanwhile();
    ticket.wait();
}
