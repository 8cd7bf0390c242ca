//! An `Op` is what the checker knows of one piece of a stream's work: what it is, and what is ordered before it.

use super::peeks::Peeks;
use super::report::Origin;
use crate::base::{Geometry, Handle, Line, Seq, lock};
use crate::memory::region::Region;
use crate::memory::shadow::Access;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub enum Subject {
    /// A kernel, by name.
    Kernel(Arc<str>, Geometry),
    /// Anything else, by its name in a report.
    Call(&'static str),
}

/// When a thread last fenced: within its block, and for the whole device.
pub type Fences = [u32; 2];

pub struct Op {
    /// The work's `Seq`, as a shadow holds it.
    pub id: u32,
    pub origin: Origin,
    /// Whether the kernel was ended by a fault that left its device usable.
    pub has_faulted: AtomicBool,
    stream_number: usize,
    device: usize,
    subject: Subject,
    pub caller: Option<Line>,
    /// For each stream with earlier work that is not ordered before this, the latest of its work that is.
    concurrent: Vec<(Handle, Seq)>,
    /// All work up to here is ordered before this.
    floor: u32,
    /// A kernel's logical clock, which advances at each barrier, fence and atomic.
    time: AtomicU32,
    /// By block and thread. A thread of `None` stands for what the whole block did before its last barrier.
    pub fences: Mutex<FxHashMap<(u32, Option<u16>), Fences>>,
    pub peeks: Mutex<Peeks>,
}

/// The work that can still race with something.
static OPS: Mutex<BTreeMap<u32, Arc<Op>>> = Mutex::new(BTreeMap::new());

/// By id, the kernels that have set a flag in the host's memory, each with the last work enqueued until then.
static SIGNALS: Mutex<BTreeMap<u32, (Arc<Op>, u32)>> = Mutex::new(BTreeMap::new());

pub fn find(id: u32) -> Option<Arc<Op>> {
    lock(&OPS).get(&id).cloned()
}

pub fn forget(work: impl Iterator<Item = Seq>) {
    for id in work.map(|seq| seq as u32) {
        lock(&OPS).remove(&id);
        lock(&SIGNALS).remove(&id);
    }
}

impl Op {
    pub fn new(
        origin: Origin,
        stream_number: usize,
        device: usize,
        subject: Subject,
        caller: Option<Line>,
        concurrent: Vec<(Handle, Seq)>,
    ) -> Arc<Self> {
        let op = Arc::new(Self {
            id: origin.seq as u32,
            origin,
            has_faulted: false.into(),
            stream_number,
            device,
            subject,
            caller,
            floor: concurrent.iter().map(|stream| stream.1).min().unwrap_or(origin.seq) as u32,
            concurrent,
            time: 1.into(),
            fences: Mutex::default(),
            peeks: Mutex::default(),
        });
        lock(&OPS).insert(op.id, op.clone());
        op
    }

    /// Reports the races that can only be judged once the work has ended.
    pub fn finish(&self) {
        std::mem::take(&mut *lock(&self.peeks)).settle();
    }

    /// The work `id`, which has already run, if nothing orders it with this.
    #[inline]
    pub fn find_concurrent(&self, id: u32) -> Option<Arc<Op>> {
        if id <= self.floor || id == self.id {
            return None;
        }
        find(id).filter(|other| !self.follows(other) && !self.follows_signal(other))
    }

    fn follows(&self, other: &Op) -> bool {
        let is_concurrent =
            |&(stream, ordered): &(Handle, Seq)| stream == other.origin.stream && other.id > ordered as u32;
        other.id <= self.id && !self.concurrent.iter().any(is_concurrent)
    }

    /// Whether a flag in host memory orders `other` before this. The host's reads have no hooks, so it is assumed to
    /// have seen each flag that was set before it enqueued this.
    fn follows_signal(&self, other: &Op) -> bool {
        lock(&SIGNALS).range(other.id..).any(|(_, (signal, last))| *last < self.id && signal.follows(other))
    }

    /// Notes that this kernel is about to make an atomic or volatile write to the host's memory.
    pub fn signal_host(self: &Arc<Self>) {
        let last = lock(&OPS).last_key_value().map_or(0, |(&id, _)| id);
        lock(&SIGNALS).entry(self.id).or_insert_with(|| (self.clone(), last));
    }

    /// Whether the region was freed before this work. A free that is not ordered with it is reported as a race instead.
    #[inline]
    pub fn finds_freed(&self, region: &Region) -> bool {
        let freed_by = region.freed_by.load(Relaxed);
        !region.is_mapped() || freed_by != 0 && self.find_concurrent(freed_by).is_none()
    }

    pub fn now(&self) -> u32 {
        self.time.load(Relaxed)
    }

    /// A time that is later than every access so far. Only the worker whose turn it is calls this.
    pub fn tick(&self) -> u32 {
        let time = self.now().saturating_add(1);
        self.time.store(time, Relaxed);
        time
    }

    /// Whether a fence has published `access`, which is one of this kernel's, to its own block or to all.
    pub fn has_fenced(&self, access: &Access, is_same_block: bool) -> bool {
        let fences = lock(&self.fences);
        let covers = |thread| {
            fences.get(&(access.block, thread)).is_some_and(|times| access.time < times[usize::from(!is_same_block)])
        };
        covers(Some(access.thread)) || covers(None)
    }

    /// Describes one of this work's accesses for a report.
    pub fn describe(&self, access: &Access, noun: &str) -> String {
        let line = Line::from_id(access.line).map_or_else(String::new, |line| format!(" at {line}"));
        let who = match &self.subject {
            Subject::Kernel(name, geometry) => geometry.describe(name, access.block.into(), access.thread.into()),
            Subject::Call(name) => name.to_string(),
        };
        match self.stream_number {
            0 => format!("{noun}{line} by {who}, on device {}'s default stream", self.device),
            number => format!("{noun}{line} by {who}, on stream {number}"),
        }
    }

    pub fn is_copy(&self) -> bool {
        matches!(self.subject, Subject::Call(name) if name.ends_with("copy"))
    }

    /// This work's access, if it is not a kernel.
    pub fn access(&self) -> Access {
        Access { op: self.id, line: self.caller.map_or(0, Line::id), ..Access::default() }
    }
}
