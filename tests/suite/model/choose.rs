//! What the generator knows of a program so far, and its random choices among the things that fit.

use std::ops::Range;

use fastrand::Rng;

use super::program::{End, Kind, Op, Part, Work};

/// Long enough for the host to queue a few more operations meanwhile.
pub const DELAY: i64 = 150_000;

#[derive(Clone, Copy)]
pub struct Machine {
    pub devices: usize,
    /// Whether device 0 has access to the memory of device 1. The reverse is never asked for.
    pub peers: bool,
}

/// What a thread may do with a buffer.
#[derive(Clone)]
pub struct Right {
    pub range: Range<usize>,
    pub writes: bool,
}

pub struct Buffer {
    pub kind: Kind,
    pub device: usize,
    pub len: usize,
    /// Of the thread whose operations are being made. `None` once the buffer has ended.
    pub right: Option<Right>,
}

pub struct Generator {
    pub rng: Rng,
    pub machine: Machine,
    pub forgets: bool,
    /// Whether the operations being made are those of one of two threads.
    pub forked: bool,
    /// The most elements in a part.
    pub longest: usize,
    pub streams: Vec<usize>,
    pub buffers: Vec<Buffer>,
    /// Each live graph's device and work.
    pub graphs: Vec<Option<(usize, Vec<Work>)>>,
    pub ops: Vec<Op>,
}

impl Generator {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn delay(&mut self) -> i64 {
        if self.one_in(if self.longest == usize::MAX { 5 } else { 30 }) { DELAY } else { 0 }
    }

    pub fn end(&mut self) -> End {
        if self.rng.bool() && self.forgets { End::Forget } else { End::Drop }
    }

    pub fn values(&mut self, part: &Part) -> Vec<u32> {
        part.range.clone().map(|_| self.rng.u32(..)).collect()
    }

    pub fn pick(&mut self, count: usize, fits: impl Fn(&Self, usize) -> bool) -> Option<usize> {
        let fitting: Vec<_> = (0..count).filter(|&number| fits(self, number)).collect();
        self.rng.choice(fitting)
    }

    pub fn reaches(&self, device: usize, buffer: usize) -> bool {
        let Buffer { kind, device: home, .. } = self.buffers[buffer];
        kind.is_on_host() || home == device || (device == 0 && self.machine.peers)
    }

    pub fn stream(&mut self) -> usize {
        self.rng.usize(..self.streams.len())
    }

    pub fn stream_for(&mut self, buffer: usize) -> usize {
        self.pick(self.streams.len(), |this, stream| this.reaches(this.streams[stream], buffer)).unwrap()
    }

    pub fn buffer(&mut self, writes: bool, fits: impl Fn(&Self, usize) -> bool) -> Option<usize> {
        self.pick(self.buffers.len(), |this, buffer| {
            this.buffers[buffer].right.as_ref().is_some_and(|right| right.writes || !writes) && fits(this, buffer)
        })
    }

    pub fn part(&mut self, writes: bool, fits: impl Fn(&Self, usize) -> bool) -> Option<Part> {
        let buffer = self.buffer(writes, fits)?;
        let all = self.buffers[buffer].right.clone()?.range;
        let len = if self.rng.bool() { all.len() } else { self.rng.usize(..=all.len()) };
        let len = if len > self.longest { self.rng.usize(1..=self.longest) } else { len };
        Some(self.narrow(Part { buffer, range: all }, len))
    }

    fn narrow(&mut self, part: Part, len: usize) -> Part {
        let start = self.rng.usize(part.range.start..=part.range.end - len);
        Part { range: start..start + len, ..part }
    }

    /// Makes a source and a destination as long as each other, and disjoint.
    pub fn pair(&mut self, mut from: Part, mut to: Part) -> (Part, Part) {
        if from.buffer == to.buffer && from.range.start <= to.range.end && to.range.start <= from.range.end {
            let Range { start, end } = to.range;
            let mid = start.midpoint(end);
            (from.range, to.range) = if self.rng.bool() { (start..mid, mid..end) } else { (mid..end, start..mid) };
        }
        let len = from.range.len().min(to.range.len());
        (self.narrow(from, len), self.narrow(to, len))
    }
}
