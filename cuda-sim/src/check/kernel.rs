//! Checks a kernel's accesses against those of its other threads, and of other streams.
//!
//! Within a kernel, an access is ordered after an earlier one by a barrier or a warp function that both threads took
//! part in, or when the first thread has since fenced and the second has since read an atomic or volatile value.

use super::op::Op;
use super::race::{Race, Side};
use super::shadow::{Access, Class, Judge};
use super::{Line, report};
use crate::device::Scope;
use crate::device::kernel::Launch;
use crate::device::limits::WARP;
use crate::lock;
use crate::memory::region::{Kind, Region};
use std::collections::VecDeque;
use std::sync::Arc;

/// A write that races with another thread's, unless it turns out to store the same value.
struct Suspect {
    race: Race,
    address: usize,
    before: Vec<u8>,
}

/// All times are the kernel's. They only grow, so those left from an earlier block order nothing in this one.
pub struct Checker {
    pub op: Arc<Op>,
    block: u32,
    cluster_size: u32,
    /// By scope: the last barrier at least that wide.
    barriers: [u32; 3],
    /// By thread and lane: when the thread last heard from that lane of its warp. Made on first use.
    heard: Vec<[u32; WARP]>,
    /// By thread: its last atomic or volatile read.
    acquired: Vec<u32>,
    suspects: VecDeque<Suspect>,
    line_ids: [Option<(Line, u16)>; 64],
    /// Other work that was last found to be ordered before this kernel.
    ordered: [u32; 4],
}

/// Judges one access.
struct Trial<'a> {
    checker: &'a mut Checker,
    access: Access,
    class: Class,
    found: Option<(usize, Side)>,
}

impl Judge for Trial<'_> {
    #[inline]
    fn conflict(&mut self, earlier: &Access, class: Class, offset: usize) {
        let is_same_kernel = earlier.op == self.access.op;
        let slot = earlier.op as usize % self.checker.ordered.len();
        let op = if is_same_kernel {
            let is_peek = matches!((class, self.class), (Class::Read, Class::Retry) | (Class::Retry, Class::Read));
            (!is_peek && !self.follows(earlier)).then(|| self.checker.op.clone())
        } else if self.checker.ordered[slot] == earlier.op {
            None
        } else {
            self.checker.op.rival(earlier.op).or_else(|| {
                self.checker.ordered[slot] = earlier.op;
                None
            })
        };
        let Some(op) = op else { return };
        let acquired = self.checker.acquired[usize::from(self.access.thread)];
        let has_acquired = acquired > if is_same_kernel { earlier.time } else { 0 };
        if has_acquired && op.has_fenced(earlier, is_same_kernel && earlier.block == self.access.block) {
            return;
        }
        // A race with a write of the same kernel may yet be excused, so any other is preferred.
        if self
            .found
            .as_ref()
            .is_none_or(|(_, side)| side.class == Class::Write && side.op.id == self.access.op && class != Class::Write)
        {
            self.found = Some((offset, Side { op, access: *earlier, class }));
        }
    }

    #[inline]
    fn follows(&self, earlier: &Access) -> bool {
        let (checker, thread, other) = (&*self.checker, usize::from(self.access.thread), usize::from(earlier.thread));
        if earlier.time == u32::MAX {
            // The clock has run out, and nothing can be told any more.
            return true;
        }
        if earlier.block != checker.block {
            let is_same_cluster = earlier.block / checker.cluster_size == checker.block / checker.cluster_size;
            return earlier.time
                < checker.barriers[if is_same_cluster { Scope::Cluster } else { Scope::Grid } as usize];
        }
        let has_heard = || {
            other / WARP == thread / WARP
                && checker.heard.get(thread).is_some_and(|heard| earlier.time < heard[other % WARP])
        };
        other == thread || earlier.time < checker.barriers[Scope::Block as usize] || has_heard()
    }
}

impl Checker {
    pub fn new(op: Arc<Op>, launch: &Launch) -> Self {
        report::attribute_to(Some(op.origin));
        Self {
            op,
            block: 0,
            cluster_size: launch.cluster.volume() as u32,
            barriers: [0; 3],
            heard: Vec::new(),
            acquired: vec![0; launch.block.volume() as usize],
            suspects: VecDeque::new(),
            line_ids: [None; 64],
            ordered: [0; 4],
        }
    }

    pub fn begin_block(&mut self, number: u64) {
        self.block = number as u32;
        self.barriers = [0; 3];
    }

    pub fn end_thread(&mut self, thread: usize) {
        self.settle();
        self.acquired[thread] = 0;
    }

    fn line_id(&mut self, line: Line) -> u16 {
        let slot = &mut self.line_ids[line.line as usize % 64];
        slot.take_if(|known| known.0 != line);
        slot.get_or_insert_with(|| (line, line.id())).1
    }

    /// Checks an access that lies within its region.
    pub fn access(
        &mut self,
        region: &Arc<Region>,
        offset: usize,
        size: usize,
        class: Class,
        thread: usize,
        line: Line,
    ) {
        if class.is_sync() {
            self.acquired[thread] = self.op.tick();
        }
        let access = Access {
            op: self.op.id,
            block: self.block,
            time: self.op.now(),
            thread: thread as u16,
            line: self.line_id(line),
        };
        let (bytes, stream) = (offset..offset + size, self.op.origin.stream);
        let mut shadow = lock(&region.shadow);
        if matches!(region.kind, Kind::Shared(_)) {
            shadow.claim(&access);
        }
        // An atomic update reads too, but a volatile store or an exchange need not care what was there.
        let is_unset = class != Class::Write && class != Class::SyncStore && !shadow.any_set(bytes.clone());
        if class.writes() {
            shadow.mark(bytes.clone(), true);
        }
        let mut trial = Trial { checker: self, access, class, found: None };
        shadow.record(bytes, access, class, stream, &mut trial);
        drop(shadow);
        let found = trial.found;
        if is_unset {
            let details =
                || format!("{}\n  {}", report::place(region, offset as isize), self.op.describe(&access, class.noun()));
            report::error(report::UNSET, [Some(line), None], details);
        }
        let Some((at, earlier)) = found else { return };
        let may_agree = class == Class::Write && earlier.class == Class::Write && earlier.op.id == access.op;
        let race =
            Race { region: region.clone(), offset: at, sides: [earlier, Side { op: self.op.clone(), access, class }] };
        if may_agree { self.suspect(race, region.start + offset, size) } else { race.report() }
    }

    /// Hooks run before their stores, so the value is compared a little later.
    fn suspect(&mut self, race: Race, address: usize, size: usize) {
        const MOST_PENDING: usize = 8;
        self.suspects.push_back(Suspect { race, address, before: snapshot(address, size) });
        self.suspects.drain(..self.suspects.len().saturating_sub(MOST_PENDING)).for_each(Suspect::settle);
    }

    /// Called before another thread runs.
    #[inline]
    pub fn settle(&mut self) {
        while let Some(suspect) = self.suspects.pop_front() {
            suspect.settle();
        }
    }

    pub fn barrier(&mut self, scope: Scope) {
        self.barriers[..=scope as usize].fill(self.op.tick());
        let acquired = self.acquired.iter().copied().max().unwrap_or(0);
        self.acquired.fill(acquired);
    }

    pub fn warp_sync(&mut self, warp: usize, members: u32) {
        self.heard.resize(self.acquired.len(), [0; WARP]);
        let threads = || (0..WARP).filter(move |lane| members >> lane & 1 == 1).map(|lane| warp * WARP + lane);
        let mut heard = [self.op.tick(); WARP];
        for lane in (0..WARP).filter(|lane| members >> lane & 1 == 0) {
            heard[lane] = threads().map(|thread| self.heard[thread][lane]).max().unwrap_or(0);
        }
        let acquired = threads().map(|thread| self.acquired[thread]).max().unwrap_or(0);
        for thread in threads() {
            (self.heard[thread], self.acquired[thread]) = (heard, acquired);
        }
    }

    /// Publishes what the thread has done, and what it knows its block and its warp to have done.
    pub fn fence(&mut self, thread: usize, scope: Scope) {
        let own = [(Some(thread), self.op.tick()), (None, self.barriers[Scope::Block as usize])];
        let lanes = self.heard.get(thread).into_iter().flatten().enumerate();
        let lanes = lanes.map(|(lane, &time)| (Some(thread / WARP * WARP + lane), time));
        let mut fences = lock(&self.op.fences);
        for (thread, time) in own.into_iter().chain(lanes).filter(|entry| entry.1 > 0) {
            let times = fences.entry((self.block, thread.map(|thread| thread as u16))).or_default();
            times
                .iter_mut()
                .take(if scope == Scope::Block { 1 } else { 2 })
                .for_each(|known| *known = time.max(*known));
        }
    }
}

impl Suspect {
    fn settle(self) {
        if snapshot(self.address, self.before.len()) != self.before {
            self.race.report();
        }
    }
}

fn snapshot(address: usize, size: usize) -> Vec<u8> {
    // SAFETY: the bytes lie in a region that the suspect's race keeps mapped, and no other kernel runs in this turn.
    unsafe { std::slice::from_raw_parts(address as *const u8, size) }.to_vec()
}
