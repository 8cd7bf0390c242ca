//! The end of a program that faults: a kernel traps, other streams go on from its result, and the host waits for them.
//!
//! Run one call after the other, the program stops at the trap. So it must get the fault, whichever way it waits.

use cuda_safe::{DeviceBuffer, Event, Output, PinnedBuffer, Pipeline, Result, Stream};
use fastrand::Rng;

use crate::support::probes::{SLOW, crash, one_thread};
use crate::support::{POISON, assert_same};

/// Enough elements that a download goes straight to its slice.
const LONG: usize = 1 << 15;

#[derive(Debug)]
pub struct Fault {
    stream: usize,
    /// The streams that go on in turn, and how each follows the one before.
    route: Vec<(usize, Link)>,
    wait: Wait,
}

#[derive(Clone, Copy, Debug)]
enum Link {
    Copy,
    Event,
}

#[derive(Clone, Copy, Debug)]
enum Wait {
    Device,
    Stream,
    StreamPoll,
    StreamAwait,
    Callback,
    Event,
    EventPoll,
    EventAwait,
    Elapsed,
    Download,
    LongDownload,
    Guard,
    Scope,
    Pipeline,
}

impl Fault {
    pub fn new(seed: u64, streams: usize) -> Self {
        use Wait::*;
        let mut rng = Rng::with_seed(!seed);
        let link = |rng: &mut Rng| (rng.usize(..streams), if rng.bool() { Link::Copy } else { Link::Event });
        let route = (0..rng.usize(..4)).map(|_| link(&mut rng)).collect();
        let by_stream = [Device, Stream, StreamPoll, StreamAwait, Callback];
        let by_event = [Event, EventPoll, EventAwait, Elapsed, Pipeline];
        let waits = [&by_stream[..], &by_event, &[Download, LongDownload, Guard, Scope]].concat();
        Self { stream: rng.usize(..streams), route, wait: rng.choice(waits).unwrap() }
    }

    /// The outer error is one from before the trap.
    pub fn run(&self, streams: &[Stream]) -> Result<Result<()>> {
        let stops = [self.stream].into_iter().chain(self.route.iter().map(|&(stream, _)| stream));
        let stops: Vec<_> = stops.map(|stream| &streams[stream]).collect();
        let mut buffers = stops.iter().map(|stream| DeviceBuffer::zeros(stream, 1)).collect::<Result<Vec<_>>>()?;
        let last = stops[self.route.len()];
        let mut pinned = PinnedBuffer::zeros(last.device(), 1)?;
        // Only from its second run on can a pipeline's wait for a chunk leave out the work that follows.
        pipeline_then(last, &last.record()?)?;
        crash(stops[0], one_thread(), &mut buffers[0], SLOW / 10)?;
        let followed = self.route.iter().enumerate().try_for_each(|(from, (_, link))| match link {
            Link::Copy => {
                let [source, target] = buffers.get_disjoint_mut([from, from + 1]).unwrap();
                stops[from + 1].copy_peer(&*source, target)
            }
            Link::Event => {
                stops[from + 1].wait(&stops[from].record()?)?;
                // A copy or a download that comes next follows this buffer, and not the stream.
                stops[from + 1].fill(&mut buffers[from + 1], 1)
            }
        });
        Ok(followed.and_then(|()| self.wait.on(last, &buffers[self.route.len()], &mut pinned)))
    }
}

impl Wait {
    fn on(self, stream: &Stream, result: &DeviceBuffer<u32>, pinned: &mut PinnedBuffer<u32>) -> Result<()> {
        match self {
            Self::Device => stream.device().synchronize(),
            Self::Stream => stream.synchronize(),
            Self::StreamPoll => poll(|| stream.is_done()),
            Self::StreamAwait => pollster::block_on(stream.into_future()),
            Self::Callback => stream.then(|| ())?.wait(),
            Self::Event => stream.record()?.synchronize(),
            Self::EventPoll => stream.record().and_then(|event| poll(|| event.is_done())),
            Self::EventAwait => pollster::block_on(stream.record()?.into_future()),
            Self::Elapsed => stream.record().and_then(|start| stream.record()?.elapsed_since(&start)).map(drop),
            Self::Download => stream.to_vec(result).map(drop),
            Self::LongDownload => {
                let (long, mut values) = (DeviceBuffer::zeros(stream, LONG)?, vec![POISON; LONG]);
                let outcome = stream.download(&long, &mut values);
                assert_same(&values, &vec![POISON; LONG]);
                outcome
            }
            Self::Pipeline => pipeline_then(stream, &stream.record()?),
            Self::Guard => stream.copy(result, &mut *pinned).and_then(|()| pinned.read().map(drop)),
            Self::Scope => {
                let mut values = vec![0];
                stream.device().host_scope(|scope| stream.copy(result, scope.register_mut(&mut values)?))
            }
        }
    }
}

/// Runs a pipeline on the device of `stream`, whose chunk ends by waiting for `event`.
fn pipeline_then(stream: &Stream, event: &Event) -> Result<()> {
    Pipeline::new(&[stream.device()])?.run(Output(&mut [0u32]), |chunk, to| {
        chunk.stream().fill(to, 1)?;
        chunk.stream().wait(event)
    })
}

fn poll(is_done: impl Fn() -> Result<bool>) -> Result<()> {
    while !is_done()? {
        std::thread::yield_now();
    }
    Ok(())
}
