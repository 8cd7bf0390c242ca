//! The sequential model: vectors, and one operation at a time.

use super::program::{Observed, Op, Part, Program, Rival, SHARED, Step, Work};

#[derive(Default)]
struct Model<'p> {
    buffers: Vec<Vec<u32>>,
    graphs: Vec<&'p [Work]>,
    seen: Vec<Vec<u32>>,
}

pub fn observe(program: &Program) -> Observed {
    let mut model = Model::default();
    let mut observed = Observed::new();
    for (number, op) in program.ops.iter().enumerate() {
        model.apply(op);
        observed.extend(model.seen.drain(..).map(|values| (number, values)));
    }
    observed
}

impl<'p> Model<'p> {
    fn part(&mut self, part: &Part) -> &mut [u32] {
        &mut self.buffers[part.buffer][part.range.clone()]
    }

    fn see(&mut self, part: &Part) {
        let values = self.part(part).to_vec();
        self.seen.push(values);
    }

    fn combine(&mut self, from: &Part, to: &Part, rule: impl Fn(u32, u32) -> u32) {
        let from = self.part(from).to_vec();
        self.part(to).iter_mut().zip(from).for_each(|(to, from)| *to = rule(from, *to));
    }

    fn work(&mut self, work: &Work) {
        match work {
            Work::Fill { to, value } => self.part(to).fill(*value),
            Work::Scale { to, factor, offset, .. } => {
                self.combine(to, to, |_, old| old.wrapping_mul(*factor).wrapping_add(*offset));
            }
            Work::Blend { from, to, .. } => self.combine(from, to, |from, old| old.wrapping_mul(31).wrapping_add(from)),
            Work::Copy { from, to } | Work::LentCopy { from, to } => self.combine(from, to, |from, _| from),
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Queue(work) => self.work(work),
            Step::CopyPeer { from, to } => self.combine(from, to, |from, _| from),
            Step::Upload { to, values } => self.part(to).copy_from_slice(values),
            Step::UploadShared { to, .. } => self.part(to).copy_from_slice(&SHARED[..to.range.len()]),
            Step::Download(from) => self.see(from),
            Step::Replay(graph) => self.graphs[*graph].iter().for_each(|work| self.work(work)),
            Step::Synchronize | Step::Poll | Step::Meddle(_) => {}
        }
    }

    fn apply(&mut self, op: &'p Op) {
        match op {
            Op::On(_, step) => self.step(step),
            Op::Allocate { kind, len, value, .. } => self.buffers.push(vec![kind.initial(*value); *len]),
            Op::EndBuffer(..) | Op::EndGraph(..) | Op::RenewStream(..) => {}
            Op::HostRead(from) => self.see(from),
            Op::HostWrite { to, values } => self.part(to).copy_from_slice(values),
            Op::UploadFromGuard { from, to, .. } => {
                self.combine(from, to, |from, _| from);
                self.part(from).fill(0);
            }
            Op::DownloadToGuard { from, to, .. } => {
                self.combine(from, to, |from, _| from);
                self.see(to);
            }
            Op::BlendToRegistered { from, .. } => {
                let blended = self.part(from).iter().map(|from| from.wrapping_add(31)).collect();
                self.seen.push(blended);
            }
            Op::Pipe { values, written, .. } => {
                self.seen.push([&values[..*written], &vec![0; values.len() - written]].concat());
            }
            Op::Capture { work, .. } => self.graphs.push(work),
            Op::Update { graph, work } => self.graphs[*graph] = work,
            &Op::ReplayUnderGuard { graph, buffer, writes, .. } => {
                let is_guarded = |part: &Part| part.buffer == buffer && !part.range.is_empty();
                let mut parts = self.graphs[graph].iter().map(Work::parts);
                let refused = parts.any(|(from, to)| is_guarded(to) || (writes && from.is_some_and(is_guarded)));
                if !refused {
                    self.step(&Step::Replay(graph));
                }
                self.seen.push(vec![refused.into()]);
            }
            Op::Fork { threads, .. } => threads.iter().flatten().for_each(|(_, step)| self.step(step)),
            &Op::Contend { buffer, rival, rounds, .. } => {
                let values = &mut self.buffers[buffer];
                let each_round = if let Rival::Snapshot = rival {
                    self.seen.extend((0..rounds).map(|_| differences(values)));
                    1
                } else {
                    1001
                };
                values.iter_mut().for_each(|value| *value = value.wrapping_add(each_round * rounds));
            }
        }
    }
}

/// What adding one number to all the values leaves as it is.
pub fn differences(values: &[u32]) -> Vec<u32> {
    values.iter().map(|value| value.wrapping_sub(values[0])).collect()
}
