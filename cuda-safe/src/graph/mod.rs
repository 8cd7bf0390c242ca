//! Graphs: work recorded once and launched many times, for a fraction of the cost of its calls.

mod capture;
mod guarded;
mod raw;

use std::fmt;
use std::sync::Mutex;

pub(crate) use self::capture::without_captures;
use self::capture::{Recorded, record};
use self::guarded::Guarded;
use self::raw::Executable;
use crate::base::{Error, ErrorKind, Result, Work, attempt, lock, observe, refuse};
use crate::runtime::{Device, Held};
use crate::stream::Stream;

/// Recorded kernels, copies and fills that one call launches.
///
/// A graph keeps its buffers alive without borrowing them: use them as usual between launches, or drop them. Each launch
/// is ordered against their other uses like any other work.
///
/// ```no_run
/// # use cuda_safe::{Device, DeviceBuffer, Graph, Stream};
/// # let device = Device::new(0)?;
/// # let stream = Stream::new(device)?;
/// let mut from = DeviceBuffer::<f32>::zeros(&stream, 1000)?;
/// let mut to = DeviceBuffer::zeros(&stream, 1000)?;
/// let graph = Graph::capture(device, |stream| stream.copy(&from, &mut to))?;
/// stream.fill(&mut from, 2.0)?;
/// graph.launch(&stream)?;
/// assert_eq!(stream.to_vec(&to)?, [2.0; 1000]);
/// # Ok::<(), cuda_safe::Error>(())
/// ```
#[doc(alias = "cudaGraph_t", alias = "cudaGraphExec_t")]
pub struct Graph {
    device: Device,
    /// Locked because CUDA's graph objects are not for several threads at once.
    executable: Mutex<(Executable, Option<Guarded>)>,
    memory: Vec<Held>,
    /// For the profiler.
    name: Option<String>,
}

impl Graph {
    /// Records what `work` queues on the stream that it is given. Nothing runs until [`Self::launch`]. It fails if
    /// `work` does, or never uses that stream.
    ///
    /// That stream takes kernels, copies between views, fills and [scratch buffers](crate::DeviceBuffer::scratch). It
    /// refuses whatever must happen now: other allocations, waiting, events, callbacks, copies of plain slices, and memory
    /// that is only lent for a scope. Other streams work as usual meanwhile.
    #[doc(alias = "cudaStreamBeginCapture", alias = "cudaStreamEndCapture", alias = "cudaGraphInstantiate")]
    pub fn capture<E: From<Error>>(device: Device, work: impl FnOnce(&Stream) -> Result<(), E>) -> Result<Self, E> {
        let Recorded { recording, memory, guarded, name } = record(device, work)?;
        let executable = attempt(doing!("build a graph on {device}"), || recording.instantiate())?;
        Ok(Self { device, executable: Mutex::new((executable, guarded)), memory, name })
    }

    /// Records the graph anew, with other arguments or buffers. That is much cheaper than a new graph if the same
    /// operations come in the same order. Launches already queued are not affected, and on an error the graph is as
    /// before. It fails as [`Self::capture`] does.
    #[doc(alias = "cudaGraphExecUpdate")]
    pub fn update<E: From<Error>>(&mut self, work: impl FnOnce(&Stream) -> Result<(), E>) -> Result<(), E> {
        let Recorded { recording, memory, guarded, name } = record(self.device, work)?;
        attempt(doing!("update a graph on {}", self.device), || {
            self.device.select()?;
            let (executable, old) = &mut *lock(&self.executable);
            let mut outcome = cuda_sys::cudaGraphExecUpdateResultInfo::default();
            // SAFETY: both graphs are live, and the pointer is valid for a write.
            if unsafe { call!(cudaGraphExecUpdate(executable.raw, recording.raw, &mut outcome)) }.is_err() {
                *executable = recording.instantiate()?;
            }
            *old = guarded;
            Ok(())
        })?;
        (self.memory, self.name) = (memory, name);
        Ok(())
    }

    /// Queues the recorded work on `stream`, which is of the graph's device. It fails on a stream of another device,
    /// and on that of a capture.
    ///
    /// It is an error if the host holds a conflicting guard of a pinned or managed buffer that the graph uses.
    #[doc(alias = "cudaGraphLaunch")]
    pub fn launch(&self, stream: &Stream) -> Result<()> {
        attempt(doing!("launch a graph of {}", self.device), || {
            stream.live()?;
            if stream.device() != self.device {
                let text = format!("the stream is on {}. Use a stream of {}", stream.device(), self.device);
                return refuse(ErrorKind::WrongDevice, text);
            }
            let (executable, guarded) = &mut *lock(&self.executable);
            guarded.iter_mut().try_for_each(Guarded::prepare)?;
            // SAFETY: the graph is live, and `memory` lists and keeps alive all that its nodes use.
            let launch = |stream| unsafe { call!(cudaGraphLaunch(executable.raw, stream)) };
            let launch = |stream| observe(stream, || Work::Graph(self.name.as_deref()), || launch(stream));
            let launch = |raw| launch(raw).map(|()| guarded.iter().for_each(|it| it.queued(stream.timeline())));
            stream.submit_across_devices(self.memory.iter().map(Held::access), launch)?;
            guarded.iter_mut().for_each(|it| it.launched(stream.timeline()));
            Ok(())
        })
    }

    /// The device that the graph runs on.
    pub fn device(&self) -> Device {
        self.device
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", &self.device).finish_non_exhaustive()
    }
}
