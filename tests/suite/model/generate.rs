//! Random programs that keep to Rust's borrowing rules and to which device reaches which.

use std::ops::Range;

use fastrand::Rng;

use super::choose::{Buffer, DELAY, Generator, Machine, Right};
use super::program::{Kind, Op, Part, Program, Rival, Share, Step, Work};

pub fn program(seed: u64, machine: Machine, forgets: bool) -> Program {
    let mut rng = Rng::with_seed(seed);
    let devices = rng.usize(1..=machine.devices);
    let streams = (0..rng.usize(2..=4)).map(|_| rng.usize(..devices)).collect();
    let (buffers, graphs, ops) = (Vec::new(), Vec::new(), Vec::new());
    let mut generator =
        Generator { rng, machine, forgets, forked: false, longest: usize::MAX, streams, buffers, graphs, ops };
    if generator.one_in(40) {
        generator.long()
    } else {
        generator.short()
    }
    generator.observe_everything();
    Program { streams: generator.streams, ops: generator.ops }
}

impl Generator {
    fn short(&mut self) {
        (0..2).for_each(|_| self.allocate(1..16));
        for _ in 0..self.rng.usize(6..24) {
            if self.buffers.iter().flat_map(|buffer| &buffer.right).count() < 2 || self.one_in(14) {
                self.allocate(0..16);
            } else if let Some(op) = self.op() {
                self.ops.push(op);
            }
        }
    }

    /// Hundreds of uses of small parts with no wait by the host, which fill the trackers' lists and the rings of marks.
    fn long(&mut self) {
        (0..2).for_each(|_| self.allocate(150..200));
        self.longest = 3;
        for _ in 0..self.rng.usize(100..350) {
            let stream = self.stream();
            let work = self.work(self.streams[stream]);
            self.ops.extend(work.map(|work| Op::On(stream, Step::Queue(work))));
        }
    }

    fn observe_everything(&mut self) {
        for buffer in 0..self.buffers.len() {
            let Some(Right { range, .. }) = self.buffers[buffer].right.clone() else { continue };
            let (whole, stream) = (Part { buffer, range }, self.stream_for(buffer));
            let on_host = self.buffers[buffer].kind.is_on_host() && self.rng.bool();
            self.ops.push(if on_host { Op::HostRead(whole) } else { Op::On(stream, Step::Download(whole)) });
        }
    }

    fn allocate(&mut self, lens: Range<usize>) {
        use Kind::{Borrowed, Managed, Pinned, Pooled, Shareable, Unset};
        let kinds = [Pooled, Pooled, Pooled, Pooled, Unset, Shareable, Borrowed, Pinned, Pinned, Managed];
        let (kind, len, value) = (self.rng.choice(kinds).unwrap(), self.rng.usize(lens), self.rng.u32(..));
        let (stream, buffer) = (self.stream(), self.buffers.len());
        let right = Some(Right { range: 0..len, writes: true });
        self.buffers.push(Buffer { kind, device: self.streams[stream], len, right });
        self.ops.push(Op::Allocate { stream, kind, len, value });
        if kind == Unset {
            let fill = Work::Fill { to: Part { buffer, range: 0..len }, value };
            let stream = self.stream_for(buffer);
            self.ops.push(Op::On(stream, Step::Queue(fill)));
        }
    }

    fn work(&mut self, device: usize) -> Option<Work> {
        let reached = |this: &Self, buffer| this.reaches(device, buffer);
        let (to, value, delay) = (self.part(true, reached)?, self.rng.u32(..), self.delay());
        let choice = self.rng.u32(..10);
        if choice < 4 {
            // A value of like bytes is filled in another way.
            let value = if self.rng.bool() { value } else { (value & 0xFF) * 0x0101_0101 };
            let scale = Work::Scale { to: to.clone(), factor: self.rng.u32(..) | 1, offset: value, delay };
            return Some(if choice == 0 { Work::Fill { to, value } } else { scale });
        }
        let from = self.part(false, reached)?;
        let (from, to) = self.pair(from, to);
        Some(match choice {
            4..8 => Work::Blend { from, to, delay },
            8 => Work::Copy { from, to },
            _ => Work::LentCopy { from, to },
        })
    }

    fn recording(&mut self, device: usize) -> Vec<Work> {
        (0..self.rng.usize(..4)).filter_map(|_| self.work(device)).collect()
    }

    fn graph_on(&mut self, device: usize) -> Option<usize> {
        self.pick(self.graphs.len(), |this, graph| {
            // A graph may use a buffer that has ended, as long as no other thread can replay it too.
            let may_use = |part: &Part, writes: bool| match &this.buffers[part.buffer].right {
                Some(right) => {
                    (right.writes || !writes)
                        && right.range.start <= part.range.start
                        && part.range.end <= right.range.end
                }
                None => !this.forked,
            };
            this.graphs[graph].as_ref().is_some_and(|(home, work)| {
                let mut parts = work.iter().map(Work::parts);
                *home == device
                    && parts.all(|(from, to)| may_use(to, true) && from.is_none_or(|from| may_use(from, false)))
            })
        })
    }

    fn step(&mut self, stream: usize) -> Option<Step> {
        let device = self.streams[stream];
        let reached = |this: &Self, buffer| this.reaches(device, buffer);
        Some(match self.rng.u32(..26) {
            0 => self.part(true, reached).map(|to| Step::Upload { values: self.values(&to), to })?,
            1 | 2 => Step::Download(self.part(false, reached)?),
            3 | 4 => {
                let on_device = |this: &Self, buffer: usize| !this.buffers[buffer].kind.is_on_host();
                let (from, to) = (self.part(false, on_device)?, self.part(true, on_device)?);
                let (from, to) = self.pair(from, to);
                Step::CopyPeer { from, to }
            }
            5 => Step::Synchronize,
            6 => Step::Poll,
            24 => Step::UploadShared { to: self.part(true, reached)?, registers: self.rng.bool() },
            25 => Step::Meddle(self.rng.usize(..self.machine.devices)),
            7..13 if !self.graphs.is_empty() => Step::Replay(self.graph_on(device)?),
            _ => Step::Queue(self.work(device)?),
        })
    }

    fn op(&mut self) -> Option<Op> {
        let stream = self.stream();
        let device = self.streams[stream];
        let reached = |this: &Self, buffer| this.reaches(device, buffer);
        let on_host = |this: &Self, buffer: usize| this.buffers[buffer].kind.is_on_host();
        Some(match self.rng.u32(..100) {
            0..6 => {
                let buffer = self.buffer(true, |_, _| true)?;
                self.buffers[buffer].right = None;
                Op::EndBuffer(buffer, self.end())
            }
            6..8 => {
                let graph = self.graph_on(device)?;
                self.graphs[graph] = None;
                Op::EndGraph(graph, self.end())
            }
            8..10 => Op::RenewStream(stream, self.end()),
            10..15 => Op::HostRead(self.part(false, on_host)?),
            15..20 => self.part(true, on_host).map(|to| Op::HostWrite { values: self.values(&to), to })?,
            20..23 => {
                let host = self.part(true, on_host)?;
                let other = self.part(true, |this, buffer| buffer != host.buffer && reached(this, buffer))?;
                let (host, other) = self.pair(host, other);
                match self.rng.bool() {
                    true => Op::UploadFromGuard { stream, from: host, to: other },
                    false => Op::DownloadToGuard { stream, from: other, to: host },
                }
            }
            23 => Op::BlendToRegistered { stream, from: self.part(false, reached)?, delay: DELAY },
            24..31 => {
                let work = self.recording(device);
                self.graphs.push(Some((device, work.clone())));
                Op::Capture { device, work }
            }
            31..35 => {
                let graph = self.graph_on(device)?;
                // The same operations with other arguments are updated in place.
                let old = self.graphs[graph].take()?.1;
                let is_live = |part: &Part| self.buffers[part.buffer].right.is_some();
                let is_reusable = old.iter().map(Work::parts).all(|(from, to)| is_live(to) && from.is_none_or(is_live));
                let work = match is_reusable && self.rng.bool() {
                    true => old.into_iter().map(|work| self.vary(work)).collect(),
                    false => self.recording(device),
                };
                self.graphs[graph] = Some((device, work.clone()));
                Op::Update { graph, work }
            }
            35..38 => {
                let (graph, buffer) = (self.graph_on(device)?, self.buffer(true, on_host)?);
                Op::ReplayUnderGuard { stream, graph, buffer, writes: self.rng.bool() }
            }
            38..41 => self.fork(),
            41 => {
                let buffer = self.buffer(true, reached)?;
                let rival = self.rng.choice([Rival::Graph, Rival::Kernel, Rival::Snapshot])?;
                Op::Contend { streams: [stream, self.stream_for(buffer)], buffer, rival, rounds: self.rng.u32(2..12) }
            }
            42 => {
                let values: Vec<_> = (0..self.rng.usize(..20)).map(|_| self.rng.u32(..)).collect();
                Op::Pipe { device, written: self.rng.usize(..=values.len()), values, is_pinned: self.rng.bool() }
            }
            _ => Op::On(stream, self.step(stream)?),
        })
    }

    fn vary(&mut self, mut work: Work) -> Work {
        match &mut work {
            Work::Scale { offset, .. } => *offset = self.rng.u32(..),
            Work::Fill { value, .. } => *value = value.rotate_left(8),
            Work::Blend { from, to, .. } | Work::Copy { from, to } | Work::LentCopy { from, to } => {
                std::mem::swap(from, to)
            }
        }
        work
    }

    fn fork(&mut self) -> Op {
        let share = |rng: &mut Rng, len| match rng.u32(..4) {
            0 => Share::BothRead,
            1 => Share::SplitAt(if rng.bool() { 0 } else { len }),
            _ => Share::SplitAt(rng.usize(..=len)),
        };
        let shares: Vec<_> = self.buffers.iter().map(|buffer| share(&mut self.rng, buffer.len)).collect();
        self.forked = true;
        let threads = [0, 1].map(|side| {
            self.deal(|buffer, len| match shares[buffer] {
                Share::BothRead => Right { range: 0..len, writes: false },
                Share::SplitAt(mid) => Right { range: if side == 0 { 0..mid } else { mid..len }, writes: true },
            });
            let streams: Vec<_> = (0..self.rng.usize(1..6)).map(|_| self.stream()).collect();
            streams.into_iter().filter_map(|stream| Some((stream, self.step(stream)?))).collect()
        });
        self.forked = false;
        self.deal(|_, len| Right { range: 0..len, writes: true });
        Op::Fork { shares, threads }
    }

    /// Sets the right to each live buffer, from its number and length.
    fn deal(&mut self, right: impl Fn(usize, usize) -> Right) {
        for (number, buffer) in self.buffers.iter_mut().enumerate().filter(|(_, buffer)| buffer.right.is_some()) {
            buffer.right = Some(right(number, buffer.len));
        }
    }
}
