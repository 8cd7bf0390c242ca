//! What the checker knows of a piece of a stream's work.

use super::Line;
use super::caller::Caller;
use super::report::Origin;
use super::shadow::Access;
use crate::device::kernel::Launch;
use crate::host::Handle;
use crate::host::order::Seq;
use crate::host::queue::Stream;
use crate::lock;
use crate::memory::region::Region;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub enum Subject {
    Kernel(Arc<Launch>),
    /// Anything else, as a report names it.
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
    rivals: Vec<(Handle, Seq)>,
    /// All work up to here is ordered before this.
    floor: u32,
    /// Counts a kernel's barriers, fences and atomics.
    time: AtomicU32,
    /// By block and thread. No thread stands for what the whole block did before its last barrier.
    pub fences: Mutex<BTreeMap<(u32, Option<u16>), Fences>>,
}

/// The work that can still race with something.
static OPS: Mutex<BTreeMap<u32, Arc<Op>>> = Mutex::new(BTreeMap::new());

pub fn find(id: u32) -> Option<Arc<Op>> {
    lock(&OPS).get(&id).cloned()
}

pub fn forget(work: impl Iterator<Item = Seq>) {
    work.for_each(|seq| drop(lock(&OPS).remove(&(seq as u32))));
}

impl Op {
    pub fn new(
        seq: Seq,
        handle: Handle,
        stream: &Stream,
        subject: Subject,
        caller: Option<Line>,
        rivals: Vec<(Handle, Seq)>,
    ) -> Arc<Self> {
        let op = Arc::new(Self {
            id: seq as u32,
            origin: Origin { caller: Caller::current(), stream: handle, seq },
            has_faulted: false.into(),
            stream_number: stream.number,
            device: stream.device.ordinal,
            subject,
            caller,
            floor: rivals.iter().map(|rival| rival.1).min().unwrap_or(seq) as u32,
            rivals,
            time: 1.into(),
            fences: Mutex::default(),
        });
        lock(&OPS).insert(op.id, op.clone());
        op
    }

    /// The work `id`, which has already run, if nothing orders it with this.
    #[inline]
    pub fn rival(&self, id: u32) -> Option<Arc<Op>> {
        if id <= self.floor || id == self.id {
            return None;
        }
        let is_unordered = |other: &Arc<Op>| {
            self.rivals.iter().any(|&(stream, ordered)| stream == other.origin.stream && id > ordered as u32)
        };
        find(id).filter(|other| id > self.id || is_unordered(other))
    }

    /// Whether a region is gone for this work. If nothing orders the two, that is a race, whichever ran first.
    #[inline]
    pub fn finds_freed(&self, region: &Region) -> bool {
        let freed_by = region.freed_by.load(Relaxed);
        !region.is_mapped() || freed_by != 0 && self.rival(freed_by).is_none()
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

    /// How a report speaks of one of this work's accesses.
    pub fn describe(&self, access: &Access, noun: &str) -> String {
        let line = Line::from_id(access.line).map_or_else(String::new, |line| format!(" at {line}"));
        let who = match &self.subject {
            Subject::Kernel(launch) => launch.describe(access.block.into(), access.thread.into()),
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
