//! Runs a program through the library.

use std::num::NonZeroUsize;
use std::sync::Barrier;
use std::{env, mem, thread};

use cuda_safe::{
    Device, DeviceBuffer, ErrorKind, Graph, HostMut, HostRef, ManagedBuffer, Output, PinnedBuffer, Pipeline, Result,
    Stream, ViewMut,
};

use super::expected::differences;
use super::program::{End, Kind, Observed, Op, Program, Rival, Share, Step, Work};
use super::steps::{self, Holding, blend, scale};
use crate::support::POISON;
use crate::support::probes::one_thread;

enum Buffer {
    Device(DeviceBuffer<u32>),
    Pinned(PinnedBuffer<u32>),
    Managed(ManagedBuffer<u32>),
    Ended,
}

impl Buffer {
    fn new(stream: &Stream, kind: Kind, len: usize, value: u32) -> Result<Self> {
        Ok(match kind {
            Kind::Pooled => Self::Device(DeviceBuffer::filled(stream, len, value)?),
            // SAFETY: the program fills it next.
            Kind::Unset => Self::Device(unsafe { DeviceBuffer::uninit(stream, len) }?),
            Kind::Shareable => Self::Device(DeviceBuffer::shareable(stream, len)?),
            Kind::Borrowed => {
                let mut owner = DeviceBuffer::filled(stream, len, value)?;
                let address = owner.view_mut().as_mut_ptr();
                // SAFETY: the owner keeps the memory, has queued its filling on this stream, and is not used again.
                Self::Device(unsafe { DeviceBuffer::from_raw(stream, address, len, owner) }?)
            }
            Kind::Pinned => Self::Pinned(PinnedBuffer::from_slice(stream.device(), &vec![value; len])?),
            Kind::Managed => Self::Managed(ManagedBuffer::from_slice(stream.device(), &vec![value; len])?),
        })
    }

    fn view(&mut self) -> Option<ViewMut<'_, u32>> {
        match self {
            Self::Device(buffer) => Some(buffer.into()),
            Self::Pinned(buffer) => Some(buffer.into()),
            Self::Managed(buffer) => Some(buffer.into()),
            Self::Ended => None,
        }
    }

    fn hold(&mut self) -> Holding<'_> {
        self.view().map_or(Holding::Nothing, |view| Holding::Own(0, view))
    }

    fn share(&mut self, share: Share) -> Result<(Holding<'_>, Holding<'_>)> {
        let Some(view) = self.view() else { return Ok((Holding::Nothing, Holding::Nothing)) };
        match share {
            Share::BothRead => {
                let view = view.into();
                Ok((Holding::Shared(view), Holding::Shared(view)))
            }
            Share::SplitAt(mid) => {
                view.into_split_at(mid).map(|(low, high)| (Holding::Own(0, low), Holding::Own(mid, high)))
            }
        }
    }

    fn read(&self) -> Result<HostRef<'_, u32>> {
        match self {
            Self::Pinned(buffer) => buffer.read(),
            Self::Managed(buffer) => buffer.read(),
            _ => panic!("the host cannot read this buffer"),
        }
    }

    fn write(&mut self) -> Result<HostMut<'_, u32>> {
        match self {
            Self::Pinned(buffer) => buffer.write(),
            Self::Managed(buffer) => buffer.write(),
            _ => panic!("the host cannot write this buffer"),
        }
    }
}

pub struct World {
    pub streams: Vec<Stream>,
    buffers: Vec<Buffer>,
    graphs: Vec<Option<Graph>>,
}

/// Also gives what the program has left. An error comes with the number of its operation.
pub fn observe(program: &Program) -> Result<(Observed, World), String> {
    let streams: Result<_> = program.streams.iter().map(|&device| Stream::new(Device::new(device)?)).collect();
    let mut world = World { streams: streams.map_err(|error| error.to_string())?, buffers: vec![], graphs: vec![] };
    let mut observed = Observed::new();
    for (number, op) in program.ops.iter().enumerate() {
        let mut seen = Vec::new();
        world.apply(op, &mut seen).map_err(|error| format!("operation {number}: {error}"))?;
        observed.extend(seen.into_iter().map(|values| (number, values)));
    }
    Ok((observed, world))
}

fn finish<T>(value: T, end: End) {
    match end {
        End::Drop => drop(value),
        End::Forget => mem::forget(value),
    }
}

fn hold(buffers: &mut [Buffer]) -> Vec<Holding<'_>> {
    buffers.iter_mut().map(Buffer::hold).collect()
}

fn record(stream: &Stream, buffers: &mut [Buffer], work: &[Work]) -> Result<()> {
    // A capture that never uses its stream is an error, and the work may be empty.
    stream.lend(|_| Result::<()>::Ok(()))?;
    work.iter().try_for_each(|work| steps::queue(stream, &mut hold(buffers), work))
}

/// racecheck can lose track of launches that two threads make at once. It only looks inside a block, so there they take
/// turns.
fn takes_turns() -> bool {
    env::var_os("CUDA_SAFE_SANITIZER").is_some_and(|tool| tool == "racecheck")
}

/// Starts `first` on a new thread and `second` on this one, as nearly at once as can be.
fn together<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    if takes_turns() {
        return (thread::scope(|scope| scope.spawn(first).join().unwrap()), second());
    }
    let start = Barrier::new(2);
    thread::scope(|scope| {
        let first = scope.spawn(|| (start.wait(), first()).1);
        start.wait();
        let second = second();
        (first.join().unwrap(), second)
    })
}

impl World {
    fn apply(&mut self, op: &Op, seen: &mut Vec<Vec<u32>>) -> Result<()> {
        let Self { streams, buffers, graphs } = self;
        match op {
            Op::On(stream, step) => seen.extend(steps::take(&streams[*stream], &mut hold(buffers), graphs, step)?),
            &Op::Allocate { stream, kind, len, value } => {
                buffers.push(Buffer::new(&streams[stream], kind, len, value)?)
            }
            &Op::EndBuffer(buffer, end) => finish(mem::replace(&mut buffers[buffer], Buffer::Ended), end),
            &Op::EndGraph(graph, end) => finish(graphs[graph].take(), end),
            &Op::RenewStream(stream, end) => {
                let new = Stream::new(streams[stream].device())?;
                finish(mem::replace(&mut streams[stream], new), end);
            }
            Op::HostRead(from) => seen.push(buffers[from.buffer].read()?[from.range.clone()].to_vec()),
            Op::HostWrite { to, values } => buffers[to.buffer].write()?[to.range.clone()].copy_from_slice(values),
            Op::UploadFromGuard { stream, from, to } => {
                let [source, target] = buffers.get_disjoint_mut([from.buffer, to.buffer]).unwrap();
                let values = &mut source.write()?[from.range.clone()];
                streams[*stream].upload(values, target.hold().write(to)?)?;
                values.fill(0);
            }
            Op::DownloadToGuard { stream, from, to } => {
                let [source, target] = buffers.get_disjoint_mut([from.buffer, to.buffer]).unwrap();
                let values = &mut target.write()?[to.range.clone()];
                streams[*stream].download(source.hold().read(from)?, values)?;
                seen.push(values.to_vec());
            }
            Op::BlendToRegistered { stream, from, delay } => {
                let (stream, source, mut ones) =
                    (&streams[*stream], buffers[from.buffer].hold(), vec![1; from.range.len()]);
                stream.device().host_scope(|scope| {
                    blend(stream, one_thread(), source.read(from)?, scope.register_mut(&mut ones)?, *delay)
                })?;
                seen.push(ones);
            }
            &Op::Pipe { device, ref values, written, is_pinned } => {
                seen.push(pipe(Device::new(device)?, values, written, is_pinned)?)
            }
            Op::Capture { device, work } => {
                graphs.push(Some(Graph::capture(Device::new(*device)?, |stream| record(stream, buffers, work))?));
            }
            Op::Update { graph, work } => {
                graphs[*graph].as_mut().unwrap().update(|stream| record(stream, buffers, work))?
            }
            &Op::ReplayUnderGuard { stream, graph, buffer, writes } => {
                let launch = || graphs[graph].as_ref().unwrap().launch(&streams[stream]);
                let buffer = &mut buffers[buffer];
                match if writes { buffer.write().map(|_guard| launch()) } else { buffer.read().map(|_guard| launch()) }?
                {
                    Err(error) if error.kind() == ErrorKind::Borrowed => seen.push(vec![1]),
                    outcome => outcome.map(|()| seen.push(vec![0]))?,
                }
            }
            Op::Fork { shares, threads: [first, second] } => {
                let shared = buffers.iter_mut().zip(shares).map(|(buffer, &share)| buffer.share(share));
                let (low, high): (Vec<_>, Vec<_>) = shared.collect::<Result<_>>()?;
                let run = |mut held: Vec<Holding<'_>>, steps: &[(usize, Step)]| -> Result<Vec<_>> {
                    steps.iter().map(|(stream, step)| steps::take(&streams[*stream], &mut held, graphs, step)).collect()
                };
                let (first, second) = together(|| run(low, first), || run(high, second));
                seen.extend(first?.into_iter().chain(second?).flatten());
            }
            &Op::Contend { streams: [first, second], buffer, rival, rounds } => {
                seen.extend(contend(
                    [&streams[first], &streams[second]],
                    buffers[buffer].view().unwrap(),
                    rival,
                    rounds,
                )?);
            }
        }
        Ok(())
    }
}

fn pipe(device: Device, values: &[u32], written: usize, is_pinned: bool) -> Result<Vec<u32>> {
    let chunk_len = if takes_turns() { NonZeroUsize::MAX } else { NonZeroUsize::new(4).unwrap() };
    let pipeline = Pipeline::new(&[device])?.with_max_chunk_len(chunk_len);
    let run = |values: &[u32], output: &mut [u32]| {
        pipeline.run((values, Output(&mut *output)), |chunk, (from, to)| {
            let len = written.saturating_sub(chunk.range().start).min(from.len());
            blend(chunk.stream(), one_thread(), from.slice(..len)?, to.into_slice(..len)?, 0)
        })?;
        Ok(output.to_vec())
    };
    let mut both = [values, &vec![POISON; values.len()]].concat();
    if is_pinned {
        let mut pinned = PinnedBuffer::from_slice(device, &both)?;
        let mut guard = pinned.write()?;
        let (values, output) = guard.split_at_mut(values.len());
        return run(values, output);
    }
    run(values, &mut both[values.len()..])
}

fn contend(
    [first, second]: [&Stream; 2],
    mut view: ViewMut<'_, u32>,
    rival: Rival,
    rounds: u32,
) -> Result<Vec<Vec<u32>>> {
    let add = |stream: &Stream, view: &mut ViewMut<'_, u32>, amount| scale(stream, one_thread(), view, 1, amount, 0);
    let add_one = Graph::capture(first.device(), |stream| add(stream, &mut view, 1))?;
    let add_thousand = Graph::capture(second.device(), |stream| add(stream, &mut view, 1000))?;
    let mut seen = Vec::new();
    let round = |_| match rival {
        Rival::Graph => add_thousand.launch(second),
        Rival::Kernel => add(second, &mut view, 1000),
        Rival::Snapshot => second.to_vec(&view).map(|values| seen.push(differences(&values))),
    };
    let (replays, rivalry) =
        together(|| (0..rounds).try_for_each(|_| add_one.launch(first)), || (0..rounds).try_for_each(round));
    replays.and(rivalry).map(|()| seen)
}
