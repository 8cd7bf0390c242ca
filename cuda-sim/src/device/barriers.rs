//! Where a block's threads wait for each other: at barriers, and in the functions of a warp.

use super::block::{Block, current};
use super::fibers::Stop;
use super::warp::{Collective, Request, Warp, lanes};
use crate::base::limits::WARP;
use crate::base::{Line, Scope, Shape, Status};
use crate::check::report;
use std::collections::VecDeque;

/// How many threads met at a barrier, and how many voted yes.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tally {
    pub threads: u32,
    pub votes: u32,
}

/// Which of a block's threads wait, and for what.
#[derive(Default)]
pub struct Waits {
    /// Threads that can go on.
    pub woken: VecDeque<usize>,
    size: usize,
    live: usize,
    warps: Vec<Warp>,
    at_barrier: Vec<usize>,
    /// The barrier as its first thread called it.
    barrier: Option<(Scope, Line)>,
    votes: u32,
    last_tally: Tally,
    /// A thread that ran to the end of the kernel.
    finisher: Option<usize>,
}

impl Waits {
    pub fn new(size: usize) -> Self {
        Self { size, warps: (0..size.div_ceil(WARP)).map(|_| Warp::default()).collect(), ..Self::default() }
    }

    pub fn reset(&mut self) {
        (self.live, self.finisher) = (self.size, None);
        for (index, warp) in self.warps.iter_mut().enumerate() {
            warp.live = u32::MAX >> WARP.saturating_sub(self.size - index * WARP);
        }
    }
}

impl Block {
    fn barrier(&self, scope: Scope, vote: bool, line: Line) -> Tally {
        let (thread, launch) = (self.thread.get(), &self.grid.launch);
        if scope == Scope::Grid && !launch.is_cooperative {
            self.trap("a grid's barrier needs a cooperative launch", line);
        }
        let mut waits = self.waits.borrow_mut();
        let first = waits.barrier.get_or_insert((scope, line)).1;
        if !first.is_same(line) && self.checker().is_some() {
            let other = format!("{} waits at {line}", self.describe(thread));
            self.report_divergence(waits.at_barrier[0], first, &other, Some(line));
        }
        waits.at_barrier.push(thread);
        waits.votes += u32::from(vote);
        drop(waits);
        self.stop(Stop::Blocked);
        self.waits.borrow().last_tally
    }

    fn report_divergence(&self, waiter: usize, line: Line, other: &str, other_line: Option<Line>) {
        report::error("divergent barrier", [Some(line), other_line], || {
            format!("\n  {} waits at {line}\n  {other}", self.describe(waiter))
        });
    }

    /// Called when no thread can run. Lets the threads at the barrier go on, and says whether there were any.
    pub fn resolve_waits(&self) -> bool {
        let waits = &mut *self.waits.borrow_mut();
        if waits.live == 0 || self.grid.has_faulted() {
            return false;
        }
        let in_warp = waits.warps.iter().enumerate().find_map(|(n, warp)| {
            let (lane, Request { mask, line, .. }) = warp.waiter()?;
            Some((n * WARP + lane, line, format!("some lanes of its mask {mask:#010x} never get there")))
        });
        let at_partial_barrier = || {
            let (thread, line) = *self.partial_barriers.borrow().iter().find_map(|barrier| barrier.waiting.first())?;
            Some((thread, line, "too few threads get to its barrier".into()))
        };
        if let Some((thread, line, other)) = in_warp.or_else(at_partial_barrier) {
            match self.checker() {
                Some(_) => self.report_divergence(thread, line, &other, None),
                None => report::fault(format!("deadlock\n  {} waits at {line}\n  {other}", self.describe(thread))),
            }
            self.grid.fault(Status::LAUNCH_FAILURE);
            return false;
        }
        let Some((scope, line)) = waits.barrier.take() else { return false };
        let is_wide = scope == Scope::Grid || scope == Scope::Cluster && self.grid.launch.geometry.cluster.volume() > 1;
        if is_wide {
            self.grid.meet(scope, self.number.get());
        }
        if let Some(mut checker) = self.checker() {
            checker.barrier(scope);
            if let Some(finisher) = waits.finisher {
                let other = format!("{} ran to the end of the kernel without it", self.describe(finisher));
                self.report_divergence(waits.at_barrier[0], line, &other, None);
            }
        }
        waits.last_tally = Tally { threads: waits.at_barrier.len() as u32, votes: std::mem::take(&mut waits.votes) };
        waits.woken.extend(waits.at_barrier.drain(..));
        !self.grid.has_faulted()
    }

    /// Takes the running thread out of everything that could wait for it.
    pub fn exit(&self) {
        let (thread, waits) = (self.thread.get(), &mut *self.waits.borrow_mut());
        if let Some(mut checker) = self.checker() {
            checker.end_thread(thread);
        }
        waits.live -= 1;
        if self.reached_end.take() {
            waits.finisher.get_or_insert(thread);
        }
        waits.warps[thread / WARP].live &= !(1 << (thread % WARP));
        for lane in lanes(waits.warps[thread / WARP].waiting) {
            self.complete(waits, thread / WARP, lane);
        }
    }

    /// Finishes the warp function that `lane` waits in, if all its lanes have come.
    fn complete(&self, waits: &mut Waits, warp: usize, lane: usize) {
        let Some(members) = waits.warps[warp].complete(lane) else { return };
        waits.woken.extend(lanes(members).map(|lane| warp * WARP + lane));
        if let Some(mut checker) = self.checker() {
            checker.warp_sync(warp, members);
        }
    }

    pub fn collective(&self, mut request: Request) -> u64 {
        let (warp, lane) = (self.thread.get() / WARP, self.thread.get() % WARP);
        if request.mask >> lane & 1 == 0 {
            if self.checker().is_some() {
                let other = format!("its own lane is not in its mask {:#010x}", request.mask);
                self.report_divergence(self.thread.get(), request.line, &other, None);
            }
            // The result is undefined. It is what the lane would get alone.
            request.mask = 1 << lane;
        }
        let mut waits = self.waits.borrow_mut();
        waits.warps[warp].arrive(lane, request);
        self.complete(&mut waits, warp, lane);
        drop(waits);
        self.stop(Stop::Blocked);
        self.waits.borrow().warps[warp].results[lane]
    }

    /// The lanes that come to this line before any of them goes on.
    fn active_mask(&self, line: Line) -> u32 {
        let (warp, lane) = (self.thread.get() / WARP, self.thread.get() % WARP);
        self.waits.borrow_mut().warps[warp].gather(lane, line);
        self.stop(Stop::Yielded);
        self.waits.borrow_mut().warps[warp].gathered(lane)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimBarrier(scope: Scope, vote: bool, line: Line) -> Tally {
    current().map_or(Tally { threads: 1, votes: vote.into() }, |block| block.barrier(scope, vote, line))
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimWarp(kind: Collective, mask: u32, value: u64, source: u32, line: Line) -> u64 {
    current().map_or(value, |block| block.collective(Request { kind, mask, value, source, line }))
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimActiveMask(line: Line) -> u32 {
    current().map_or(1, |block| block.active_mask(line))
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimReachedEnd() {
    if let Some(block) = current() {
        block.reached_end.set(true);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimClusterShape() -> Shape {
    current().map_or(Shape([1; 3]), |block| block.grid.launch.geometry.cluster)
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimIsCooperative() -> bool {
    current().is_some_and(|block| block.grid.launch.is_cooperative)
}
