//! Graphs: work recorded once and launched many times, for a fraction of the cost of its calls.

use std::sync::Mutex;
use std::{fmt, ptr};

use cuda_sys::{cudaGraph_t, cudaGraphExec_t};

use crate::base::{
    Attempt, Error, ErrorKind, Hook, Observer, Result, Work, attempt, lock, observe, refuse, retry_once,
};
use crate::runtime::{Device, Held, Timeline};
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
    executable: Mutex<Executable>,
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
        let (recording, memory, name) = record(device, work)?;
        let executable = attempt(doing!("build a graph on {device}"), || recording.instantiate())?;
        Ok(Self { device, executable: Mutex::new(executable), memory, name })
    }

    /// Records the graph anew, with other arguments or buffers. That is much cheaper than a new graph if the same
    /// operations come in the same order. Launches already queued are not affected, and on an error the graph is as
    /// before. It fails as [`Self::capture`] does.
    #[doc(alias = "cudaGraphExecUpdate")]
    pub fn update<E: From<Error>>(&mut self, work: impl FnOnce(&Stream) -> Result<(), E>) -> Result<(), E> {
        let (recording, memory, name) = record(self.device, work)?;
        attempt(doing!("update a graph on {}", self.device), || {
            self.device.select()?;
            let mut executable = lock(&self.executable);
            let mut outcome = cuda_sys::cudaGraphExecUpdateResultInfo::default();
            // SAFETY: both graphs are live, and the pointer is valid for a write.
            if unsafe { call!(cudaGraphExecUpdate(executable.raw, recording.raw, &mut outcome)) }.is_err() {
                *executable = recording.instantiate()?;
            }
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
            let executable = lock(&self.executable);
            // SAFETY: the graph is live, and `memory` lists and keeps alive all that its nodes use.
            let launch = |stream| unsafe { call!(cudaGraphLaunch(executable.raw, stream)) };
            let launch = |stream| observe(stream, || Work::Graph(self.name.as_deref()), || launch(stream));
            stream.submit_across_devices(self.memory.iter().map(Held::access), launch)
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

fn record<E: From<Error>>(
    device: Device,
    work: impl FnOnce(&Stream) -> Result<(), E>,
) -> Result<(Recording, Vec<Held>, Option<String>), E> {
    let operation = doing!("capture a graph on {device}");
    let mut capture = attempt(operation, || Capture::begin(device))?;
    work(&capture.stream)?;
    let (mut memory, was_used) = capture.close();
    let name = Hook::capture_ended(capture.stream.timeline().raw());
    let recording = attempt(operation, || capture.end())?;
    if !was_used {
        let text = "the closure gave no work to the stream that it was passed, so the graph would be empty. Work on any \
                    other stream runs at once: launch on the closure's argument";
        return Err(Error::new(ErrorKind::NotCapturable, operation(), text).into());
    }
    Held::merge(&mut memory);
    Ok((recording, memory, name))
}

/// A stream of its own in capture mode, which ends when this is dropped, if not before.
struct Capture {
    stream: Stream,
    open: bool,
}

impl Capture {
    fn begin(device: Device) -> Attempt<Self> {
        let stream = Stream::capturing(Timeline::create_unlisted(device.context()?, 0)?);
        let mut capture = Self { stream, open: false };
        // In the stricter modes, a capture makes unrelated allocations and frees fail.
        let mode = cuda_sys::cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
        // SAFETY: the stream is live.
        unsafe { call!(cudaStreamBeginCapture(capture.stream.timeline().raw(), mode)) }?;
        capture.open = true;
        Hook::capture_began(capture.stream.timeline().raw());
        Ok(capture)
    }

    /// Stops the stream and its clones from taking work. Returns the memory of the work, and whether there was any.
    fn close(&self) -> (Vec<Held>, bool) {
        self.stream.capture().map(|capture| capture.end()).unwrap_or_default()
    }

    fn end(&mut self) -> Attempt<Recording> {
        let device = self.stream.device();
        device.select()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the stream is live, and the pointer is valid for a write.
        unsafe { call!(cudaStreamEndCapture(self.stream.timeline().raw(), &mut raw)) }?;
        self.open = false;
        Ok(Recording { raw, device })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if self.open {
            let _memory = self.close();
            Hook::capture_ended(self.stream.timeline().raw());
            let _ = retry_once(|| self.end().map(drop));
        }
    }
}

struct Recording {
    raw: cudaGraph_t,
    device: Device,
}

impl Recording {
    fn instantiate(&self) -> Attempt<Executable> {
        self.device.select()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the graph is live, and the pointer is valid for a write.
        unsafe { call!(cudaGraphInstantiateWithFlags(&mut raw, self.raw, 0)) }?;
        Ok(Executable { raw, device: self.device })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and executables made from it do not need it.
        let _ = retry_once(|| self.device.select().and_then(|()| unsafe { call!(cudaGraphDestroy(self.raw)) }));
    }
}

struct Executable {
    raw: cudaGraphExec_t,
    device: Device,
}

// SAFETY: an executable graph may be used from any thread, one at a time.
unsafe impl Send for Executable {}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the graph is ours. The runtime lets queued launches finish.
        let _ = retry_once(|| self.device.select().and_then(|()| unsafe { call!(cudaGraphExecDestroy(self.raw)) }));
    }
}
