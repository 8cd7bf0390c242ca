//! Shuffles, votes and reductions among the lanes of a warp.

use crate::base::Line;
use crate::base::limits::WARP;

/// What the lanes compute from their values.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
#[expect(dead_code, reason = "`sync.h` makes the values")]
pub enum Collective {
    Sync,
    /// The value of the lane `source`.
    Read,
    Ballot,
    /// The lanes that have the same value.
    Match,
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub kind: Collective,
    pub mask: u32,
    pub value: u64,
    pub source: u32,
    pub line: Line,
}

#[derive(Default)]
pub struct Warp {
    /// The lanes that exist and have not exited.
    pub live: u32,
    pub waiting: u32,
    pub results: [u64; WARP],
    /// By lane. Made on first use, since most kernels need none.
    requests: Vec<Request>,
    /// The lanes in `__activemask`, with its line.
    gathering: Vec<(usize, Line)>,
}

/// The lanes in a mask.
pub fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(mask), |&rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

impl Warp {
    pub fn arrive(&mut self, lane: usize, request: Request) {
        self.requests.resize(WARP, request);
        self.requests[lane] = request;
        self.waiting |= 1 << lane;
    }

    pub fn waiter(&self) -> Option<(usize, Request)> {
        lanes(self.waiting).next().map(|lane| (lane, self.requests[lane]))
    }

    /// Computes the results and returns the lanes, if every live lane that `lane` waits for is in the same function.
    pub fn complete(&mut self, lane: usize) -> Option<u32> {
        let Request { kind, mask, .. } = self.requests[lane];
        let members = mask & self.live;
        let agrees = |lane: usize| self.requests[lane].kind == kind && self.requests[lane].mask & self.live == members;
        if self.waiting >> lane & 1 == 0 || members & !self.waiting != 0 || !lanes(members).all(agrees) {
            return None;
        }
        let value = |lane: usize| self.requests[lane].value;
        let those =
            |test: &dyn Fn(u64) -> bool| lanes(members).filter(|&lane| test(value(lane))).map(|lane| 1 << lane).sum();
        let reduce =
            |step: fn(i64, i64) -> i64| lanes(members).map(|lane| value(lane) as i64).reduce(step).unwrap_or(0) as u64;
        let common = match kind {
            Collective::Sync | Collective::Read | Collective::Match => 0,
            Collective::Ballot => those(&|vote| vote != 0),
            Collective::Add => reduce(i64::wrapping_add),
            Collective::Min => reduce(i64::min),
            Collective::Max => reduce(i64::max),
            Collective::And => reduce(|a, b| a & b),
            Collective::Or => reduce(|a, b| a | b),
            Collective::Xor => reduce(|a, b| a ^ b),
        };
        for lane in lanes(members) {
            let source = self.requests[lane].source as usize % WARP;
            self.results[lane] = match kind {
                // A lane that takes no part has no defined value. It reads as 0.
                Collective::Read if members >> source & 1 == 1 => value(source),
                Collective::Match => those(&|other| other == value(lane)),
                _ => common,
            };
        }
        self.waiting &= !members;
        Some(members)
    }

    pub fn gather(&mut self, lane: usize, line: Line) {
        self.gathering.push((lane, line));
    }

    /// The lanes that gathered with `lane`. The first of them to ask closes the group.
    pub fn gathered(&mut self, lane: usize) -> u32 {
        if let Some(&(_, line)) = self.gathering.iter().find(|entry| entry.0 == lane) {
            let group: u32 =
                self.gathering.extract_if(.., |entry| entry.1.is_same(line)).map(|entry| 1 << entry.0).sum();
            lanes(group).for_each(|lane| self.results[lane] = group.into());
        }
        self.results[lane] as u32
    }
}
