//! PTX's numbered barriers, at which only some of a block's warps meet.

use super::barriers::Tally;
use super::block::{Block, current};
use super::fibers::Stop;
use super::warp::{Collective, Request};
use crate::base::limits::WARP;
use crate::base::{Line, Scope};

pub const BARRIERS: usize = 16;

#[derive(Default)]
pub struct PartialBarrier {
    /// Counts 32 for each warp, however many of its lanes live.
    arrived: u32,
    tally: Tally,
    last_tally: Tally,
    /// The threads that wait, with their lines.
    pub waiting: Vec<(usize, Line)>,
}

impl Block {
    fn partial_barrier(&self, number: usize, threads: u32, vote: bool, waits: bool, line: Line) -> Tally {
        if number >= BARRIERS || threads == 0 || !threads.is_multiple_of(WARP as u32) {
            self.trap("a barrier needs a number below 16, and a count of threads that is a multiple of 32", line);
        }
        // A warp arrives as one, so that no lane can get a whole round ahead.
        let thread = self.thread.get();
        let live = self.collective(Request { kind: Collective::Ballot, mask: !0, value: 1, source: 0, line }) as u32;
        if let Some(mut checker) = self.checker() {
            checker.fence(thread, Scope::Block);
        }
        let mut all = self.partial_barriers.borrow_mut();
        let barrier = &mut all[number];
        barrier.arrived += 1 + if live.trailing_zeros() as usize == thread % WARP { live.count_zeros() } else { 0 };
        barrier.tally.threads += 1;
        barrier.tally.votes += u32::from(vote);
        barrier.waiting.extend(waits.then_some((thread, line)));
        if barrier.arrived >= threads {
            self.waits.borrow_mut().woken.extend(barrier.waiting.iter().map(|waiter| waiter.0));
            *barrier = PartialBarrier { last_tally: barrier.tally, ..PartialBarrier::default() };
        }
        drop(all);
        if waits {
            self.stop(Stop::Blocked);
            if let Some(mut checker) = self.checker() {
                checker.acquire(thread);
            }
        }
        self.partial_barriers.borrow()[number].last_tally
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimPartialBarrier(number: u32, threads: u32, vote: bool, waits: bool, line: Line) -> Tally {
    current().map_or_else(Tally::default, |block| block.partial_barrier(number as usize, threads, vote, waits, line))
}
