//! Checks a kernel's accesses against those of its other threads, and of other streams.
//!
//! Within a kernel, an access is ordered after an earlier one by a barrier or a warp function that both threads took
//! part in, or when the first thread has since fenced and the second has since read an atomic or volatile value.
//! Atomics on one word also have an order of their own, which a thread learns by using an atomic's result: whoever draws
//! the last ticket may reset the counter.

use super::op::{self, Op};
use super::race::{Race, Side};
use super::report;
use crate::base::geometry::{Geometry, Scope};
use crate::base::limits::WARP;
use crate::base::{Line, lock};
use crate::memory::poison;
use crate::memory::region::{Kind, Region};
use crate::memory::shadow::{Access, Class, Judge};
use std::collections::VecDeque;
use std::sync::Arc;

/// A write that races with another thread's, unless it turns out to store the same value.
struct Suspect {
    race: Race,
    address: usize,
    before: Vec<u8>,
}

/// When a thread, or one that it has since met at a barrier or a warp function, last heard from others.
#[derive(Clone, Copy, Default)]
struct Knowledge {
    /// By an atomic or volatile access.
    acquired: u32,
    /// By using the result of an atomic.
    decided: u32,
}

impl Knowledge {
    fn join(self, other: Self) -> Self {
        Self { acquired: self.acquired.max(other.acquired), decided: self.decided.max(other.decided) }
    }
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
    /// By thread.
    knowledge: Vec<Knowledge>,
    /// By thread: the line at which it read the word of its last atomic just before, or 0.
    peeked_at: Vec<u16>,
    /// The shared memory that the block has touched.
    shared: Vec<Arc<Region>>,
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
    /// A plain read that meets an atomic, which may yet turn out to be a [peek](super::peeks).
    doubt: Option<(usize, Side)>,
    /// The time of an atomic on these bytes whose result the thread knows, or 0.
    ticket: u32,
}

impl Trial<'_> {
    /// Learns from an access to the same bytes that is ordered before the new one.
    #[inline]
    fn recall(&mut self, earlier: &Access, class: Class) {
        let (checker, thread) = (&mut *self.checker, usize::from(self.access.thread));
        if class.is_sync() && earlier.time <= checker.knowledge[thread].decided {
            self.ticket = self.ticket.max(earlier.time);
        } else if class == Class::Read
            && self.class.is_sync()
            && (earlier.block, earlier.thread) == (self.access.block, self.access.thread)
            && earlier.time >= checker.barriers[Scope::Block as usize]
        {
            checker.peeked_at[thread] = earlier.line;
        }
    }
}

impl Judge for Trial<'_> {
    #[inline]
    fn conflict(&mut self, earlier: &Access, class: Class, offset: usize) {
        let is_same_kernel = earlier.op == self.access.op;
        let slot = earlier.op as usize % self.checker.ordered.len();
        let op = if is_same_kernel {
            if self.follows(earlier) {
                return self.recall(earlier, class);
            }
            let is_retry = matches!((class, self.class), (Class::Read, Class::Retry) | (Class::Retry, Class::Read));
            let precedes_ticket = class.is_sync() && class.writes() && earlier.time < self.ticket;
            (!is_retry && !precedes_ticket).then(|| self.checker.op.clone())
        } else if self.checker.ordered[slot] == earlier.op {
            None
        } else {
            self.checker.op.rival(earlier.op).or_else(|| {
                self.checker.ordered[slot] = earlier.op;
                None
            })
        };
        let Some(op) = op else { return };
        let acquired = self.checker.knowledge[usize::from(self.access.thread)].acquired;
        let has_acquired = acquired > if is_same_kernel { earlier.time } else { 0 };
        if has_acquired && op.has_fenced(earlier, is_same_kernel && earlier.block == self.access.block) {
            return;
        }
        let reads_plainly = |read: Class, other: Class| read == Class::Read && other.is_sync();
        if is_same_kernel && (reads_plainly(class, self.class) || reads_plainly(self.class, class)) {
            self.doubt.get_or_insert((offset, Side { op, access: *earlier, class }));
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

    fn is_live(id: u32) -> bool {
        op::find(id).is_some()
    }
}

impl Checker {
    pub fn new(op: Arc<Op>, geometry: &Geometry) -> Self {
        report::attribute_to(Some(op.origin));
        Self {
            op,
            block: 0,
            cluster_size: geometry.cluster.volume() as u32,
            barriers: [0; 3],
            heard: Vec::new(),
            knowledge: vec![Knowledge::default(); geometry.block.volume() as usize],
            peeked_at: vec![0; geometry.block.volume() as usize],
            shared: Vec::new(),
            suspects: VecDeque::new(),
            line_ids: [None; 64],
            ordered: [0; 4],
        }
    }

    pub fn begin_block(&mut self, number: u64) {
        self.block = number as u32;
        self.barriers = [0; 3];
        self.blank_shared();
    }

    fn blank_shared(&mut self) {
        // SAFETY: the variables are this worker's, and none of its blocks is running.
        self.shared.drain(..).for_each(|region| unsafe { poison::fill(&region) });
    }

    pub fn end_thread(&mut self, thread: usize) {
        self.settle();
        self.knowledge[thread] = Knowledge::default();
    }

    /// The thread uses the result of its last atomic.
    pub fn decide(&mut self, thread: usize) {
        self.knowledge[thread].decided = self.op.now();
        self.accept_peek(thread);
    }

    /// The thread's last atomic makes up for a stale value, if the thread read its word first.
    pub fn accept_peek(&mut self, thread: usize) {
        if let line @ 1.. = std::mem::take(&mut self.peeked_at[thread]) {
            lock(&self.op.peeks).accept(line);
        }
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
            (self.knowledge[thread].acquired, self.peeked_at[thread]) = (self.op.tick(), 0);
            if class.writes() && region.kind.is_host() {
                self.op.signal_host();
            }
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
        if matches!(region.kind, Kind::Shared(_)) && shadow.claim(&access) {
            self.shared.push(region.clone());
        }
        // An atomic update reads too, but a volatile store or an exchange need not care what was there.
        let is_unset = !matches!(class, Class::Write | Class::SyncStore)
            && !shadow.any_set(bytes.clone())
            && poison::is_intact(region, bytes.clone());
        if class.writes() {
            shadow.mark(bytes.clone(), true);
        }
        let mut trial = Trial { checker: self, access, class, found: None, doubt: None, ticket: 0 };
        shadow.record(bytes, access, class, stream, &mut trial);
        drop(shadow);
        let Trial { found, doubt, .. } = trial;
        if is_unset {
            let details =
                || format!("{}\n  {}", report::place(region, offset as isize), self.op.describe(&access, class.noun()));
            report::error(report::UNSET, [Some(line), None], details);
        }
        let race = |(offset, earlier)| Race {
            region: region.clone(),
            offset,
            sides: [earlier, Side { op: self.op.clone(), access, class }],
        };
        if let Some(doubt) = doubt {
            lock(&self.op.peeks).doubt(race(doubt));
        }
        let Some(race) = found.map(race) else { return };
        let earlier = &race.sides[0];
        let may_agree = class == Class::Write && earlier.class == Class::Write && earlier.op.id == access.op;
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
        let known = self.knowledge.iter().copied().fold(Knowledge::default(), Knowledge::join);
        self.knowledge.fill(known);
    }

    pub fn warp_sync(&mut self, warp: usize, members: u32) {
        self.heard.resize(self.knowledge.len(), [0; WARP]);
        let threads = || (0..WARP).filter(move |lane| members >> lane & 1 == 1).map(|lane| warp * WARP + lane);
        let mut heard = [self.op.tick(); WARP];
        for lane in (0..WARP).filter(|lane| members >> lane & 1 == 0) {
            heard[lane] = threads().map(|thread| self.heard[thread][lane]).max().unwrap_or(0);
        }
        let known = threads().map(|thread| self.knowledge[thread]).fold(Knowledge::default(), Knowledge::join);
        for thread in threads() {
            (self.heard[thread], self.knowledge[thread]) = (heard, known);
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

impl Drop for Checker {
    fn drop(&mut self) {
        self.blank_shared();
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
