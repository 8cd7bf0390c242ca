//! Checks a kernel's accesses against those of its other threads, and of other streams.
//!
//! Within a kernel, an access is ordered after an earlier one by a barrier or a warp function that both threads took
//! part in, or when the first thread has since fenced and the second has since read an atomic or volatile value.
//! Atomics on one word also have an order of their own, which a thread learns by using an atomic's result: whoever
//! draws the last ticket may reset the counter.

use super::op::{self, Op};
use super::race::{Race, Side};
use super::report;
use crate::base::limits::WARP;
use crate::base::{Geometry, Line, Scope, lock};
use crate::memory::poison;
use crate::memory::region::{Kind, Region};
use crate::memory::shadow::{Access, Class, Judge};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// A write that races with another thread's, unless it turns out to store the same value.
struct PendingRace {
    race: Race,
    address: usize,
    before: Vec<u8>,
}

/// When a thread last saw other threads' writes. Threads that meet at a barrier or a warp function share their times.
#[derive(Clone, Copy, Default)]
struct SyncTimes {
    /// By an atomic or volatile access.
    acquired: u32,
    /// By using the result of an atomic.
    decided: u32,
}

impl SyncTimes {
    fn join(self, other: Self) -> Self {
        Self { acquired: self.acquired.max(other.acquired), decided: self.decided.max(other.decided) }
    }
}

/// Checks the blocks that one worker runs.
///
/// Times come from the kernel's logical clock, [`Op::tick`]. They only grow, so those left from an earlier block order
/// nothing in this one.
pub struct Checker {
    pub op: Arc<Op>,
    /// Whether the access at hand may read unset memory.
    pub allows_unset: bool,
    block: u32,
    cluster_size: u32,
    /// By scope: the last barrier at least that wide.
    barriers: [u32; 3],
    /// By thread and lane: the last warp function that orders that lane before the thread. Made on first use.
    lane_syncs: Vec<[u32; WARP]>,
    /// By thread.
    synced: Vec<SyncTimes>,
    /// By thread: the line at which it read the word of its last atomic just before, or 0.
    peeked_at: Vec<u16>,
    /// The shared memory that the block has touched.
    shared: Vec<Arc<Region>>,
    pending: VecDeque<PendingRace>,
    line_ids: [Option<(Line, u16)>; 64],
    /// Other work that was last found to be ordered before this kernel.
    ordered: [u32; 4],
}

/// Compares one access with the earlier accesses to its bytes.
struct AccessCheck<'a> {
    checker: &'a mut Checker,
    access: Access,
    class: Class,
    found: Option<(usize, Side)>,
    /// A plain read that meets an atomic, which may yet turn out to be a [peek](super::peeks).
    possible_peek: Option<(usize, Side)>,
    /// The time of an atomic on these bytes whose result the thread knows, or 0.
    ticket: u32,
}

impl AccessCheck<'_> {
    /// Notes what an earlier, ordered access to the same bytes says of the new one: it sets `ticket`, or marks a peek.
    #[inline]
    fn note_ordered(&mut self, earlier: &Access, class: Class) {
        let (checker, thread) = (&mut *self.checker, usize::from(self.access.thread));
        if class.is_sync() && earlier.time <= checker.synced[thread].decided {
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

impl Judge for AccessCheck<'_> {
    #[inline]
    fn conflict(&mut self, earlier: &Access, class: Class, offset: usize) {
        let is_same_kernel = earlier.op == self.access.op;
        let slot = earlier.op as usize % self.checker.ordered.len();
        let op = if is_same_kernel {
            if self.follows(earlier) {
                return self.note_ordered(earlier, class);
            }
            let is_retry = matches!((class, self.class), (Class::Read, Class::Retry) | (Class::Retry, Class::Read));
            let precedes_ticket = class.is_sync() && class.writes() && earlier.time < self.ticket;
            (!is_retry && !precedes_ticket).then(|| self.checker.op.clone())
        } else if self.checker.ordered[slot] == earlier.op {
            None
        } else {
            self.checker.op.find_concurrent(earlier.op).or_else(|| {
                self.checker.ordered[slot] = earlier.op;
                None
            })
        };
        let Some(op) = op else { return };
        let acquired = self.checker.synced[usize::from(self.access.thread)].acquired;
        let has_acquired = acquired > if is_same_kernel { earlier.time } else { 0 };
        if has_acquired && op.has_fenced(earlier, is_same_kernel && earlier.block == self.access.block) {
            return;
        }
        let reads_plainly = |read: Class, other: Class| read == Class::Read && other.is_sync();
        if is_same_kernel && (reads_plainly(class, self.class) || reads_plainly(self.class, class)) {
            self.possible_peek.get_or_insert((offset, Side { op, access: *earlier, class }));
            return;
        }
        // Two writes of one kernel may turn out to store the same value, so any other race is reported in preference.
        let may_be_excused = |side: &Side| side.class == Class::Write && side.op.id == self.access.op;
        if self.found.as_ref().is_none_or(|(_, side)| may_be_excused(side) && class != Class::Write) {
            self.found = Some((offset, Side { op, access: *earlier, class }));
        }
    }

    #[inline]
    fn follows(&self, earlier: &Access) -> bool {
        let (checker, thread, other) = (&*self.checker, usize::from(self.access.thread), usize::from(earlier.thread));
        if earlier.time == u32::MAX {
            // The kernel's clock has saturated. Assume order, so as not to report a false race.
            return true;
        }
        if earlier.block != checker.block {
            let is_same_cluster = earlier.block / checker.cluster_size == checker.block / checker.cluster_size;
            return earlier.time
                < checker.barriers[if is_same_cluster { Scope::Cluster } else { Scope::Grid } as usize];
        }
        let is_warp_synced = || {
            other / WARP == thread / WARP
                && checker.lane_syncs.get(thread).is_some_and(|lane_syncs| earlier.time < lane_syncs[other % WARP])
        };
        other == thread || earlier.time < checker.barriers[Scope::Block as usize] || is_warp_synced()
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
            allows_unset: false,
            block: 0,
            cluster_size: geometry.cluster.volume() as u32,
            barriers: [0; 3],
            lane_syncs: Vec::new(),
            synced: vec![SyncTimes::default(); geometry.block.volume() as usize],
            peeked_at: vec![0; geometry.block.volume() as usize],
            shared: Vec::new(),
            pending: VecDeque::new(),
            line_ids: [None; 64],
            ordered: [0; 4],
        }
    }

    pub fn begin_block(&mut self, number: u64) {
        self.block = number as u32;
        self.barriers = [0; 3];
        self.poison_shared();
    }

    fn poison_shared(&mut self) {
        // SAFETY: the variables are this worker's, and none of its blocks is running.
        self.shared.drain(..).for_each(|region| unsafe { poison::fill(&region) });
    }

    pub fn end_thread(&mut self, thread: usize) {
        self.settle();
        self.synced[thread] = SyncTimes::default();
    }

    /// The thread has waited for others that fenced first.
    pub fn acquire(&mut self, thread: usize) {
        self.synced[thread].acquired = self.op.tick();
    }

    /// The thread uses the result of its last atomic.
    pub fn decide(&mut self, thread: usize) {
        self.synced[thread].decided = self.op.now();
        self.accept_peek(thread);
    }

    /// If the thread made a plain read of its last atomic's word just before, marks that read's line as a peek.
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

    /// Checks an access to the offsets `bytes`, which lie within `region`.
    pub fn access(&mut self, region: &Arc<Region>, bytes: Range<usize>, class: Class, thread: usize, line: Line) {
        if class.is_sync() {
            (self.synced[thread].acquired, self.peeked_at[thread]) = (self.op.tick(), 0);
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
        let (offset, size, stream) = (bytes.start, bytes.end - bytes.start, self.op.origin.stream);
        let mut shadow = lock(&region.shadow);
        if matches!(region.kind, Kind::Shared(_)) && shadow.claim(&access) {
            self.shared.push(region.clone());
        }
        // An atomic update reads too, but a volatile store or an exchange need not care what was there.
        let is_unset = !matches!(class, Class::Write | Class::SyncStore)
            && !shadow.any_set(bytes.clone())
            && !self.allows_unset
            && poison::is_intact(region, bytes.clone());
        if class.writes() {
            shadow.mark(bytes.clone(), true);
        }
        let mut check = AccessCheck { checker: self, access, class, found: None, possible_peek: None, ticket: 0 };
        shadow.record(bytes, access, class, stream, &mut check);
        drop(shadow);
        let AccessCheck { found, possible_peek, .. } = check;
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
        if let Some(possible_peek) = possible_peek {
            lock(&self.op.peeks).defer(race(possible_peek));
        }
        let Some(race) = found.map(race) else { return };
        let earlier = &race.sides[0];
        let may_agree = class == Class::Write && earlier.class == Class::Write && earlier.op.id == access.op;
        if may_agree { self.defer(race, region.start + offset, size) } else { race.report() }
    }

    /// Holds back a race of two writes. A hook runs before its store, so the stored value can only be compared later.
    fn defer(&mut self, race: Race, address: usize, size: usize) {
        const MAX_PENDING: usize = 8;
        self.pending.push_back(PendingRace { race, address, before: snapshot(address, size) });
        self.pending.drain(..self.pending.len().saturating_sub(MAX_PENDING)).for_each(PendingRace::settle);
    }

    /// Decides the pending races. Called before another thread runs.
    #[inline]
    pub fn settle(&mut self) {
        while let Some(race) = self.pending.pop_front() {
            race.settle();
        }
    }

    pub fn barrier(&mut self, scope: Scope) {
        self.barriers[..=scope as usize].fill(self.op.tick());
        let known = self.synced.iter().copied().fold(SyncTimes::default(), SyncTimes::join);
        self.synced.fill(known);
    }

    pub fn warp_sync(&mut self, warp: usize, members: u32) {
        self.lane_syncs.resize(self.synced.len(), [0; WARP]);
        let threads = || (0..WARP).filter(move |lane| members >> lane & 1 == 1).map(|lane| warp * WARP + lane);
        let mut lane_syncs = [self.op.tick(); WARP];
        for lane in (0..WARP).filter(|lane| members >> lane & 1 == 0) {
            lane_syncs[lane] = threads().map(|thread| self.lane_syncs[thread][lane]).max().unwrap_or(0);
        }
        let known = threads().map(|thread| self.synced[thread]).fold(SyncTimes::default(), SyncTimes::join);
        for thread in threads() {
            (self.lane_syncs[thread], self.synced[thread]) = (lane_syncs, known);
        }
    }

    /// Publishes what the thread has done, and what it knows its block and its warp to have done.
    pub fn fence(&mut self, thread: usize, scope: Scope) {
        let own = [(Some(thread), self.op.tick()), (None, self.barriers[Scope::Block as usize])];
        let lanes = self.lane_syncs.get(thread).into_iter().flatten().enumerate();
        let lanes = lanes.map(|(lane, &time)| (Some(thread / WARP * WARP + lane), time));
        let mut fences = lock(&self.op.fences);
        for (thread, time) in own.into_iter().chain(lanes).filter(|entry| entry.1 > 0) {
            let times = fences.entry((self.block, thread.map(|thread| thread as u16))).or_default();
            let reached = if scope == Scope::Block { 1 } else { 2 };
            times[..reached].iter_mut().for_each(|known| *known = time.max(*known));
        }
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        self.poison_shared();
    }
}

impl PendingRace {
    fn settle(self) {
        if snapshot(self.address, self.before.len()) != self.before {
            self.race.report();
        }
    }
}

fn snapshot(address: usize, size: usize) -> Vec<u8> {
    // SAFETY: the bytes lie in a region that the pending race keeps mapped, and no other kernel runs in this turn.
    unsafe { std::slice::from_raw_parts(address as *const u8, size) }.to_vec()
}
