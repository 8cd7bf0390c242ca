//! Recording a stream's work, and pausing that for calls that no capture survives.

use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use cuda_sys::cudaStreamCaptureMode;

use super::guarded::Guarded;
use super::raw::Recording;
use crate::base::{Attempt, Error, ErrorKind, Hook, Observer, Result, attempt, lock, retry_once};
use crate::runtime::{Context, Device, Held, Timeline};
use crate::stream::Stream;

/// What a capture gives.
pub(super) struct Recorded {
    pub(super) recording: Recording,
    pub(super) memory: Vec<Held>,
    pub(super) guarded: Option<Guarded>,
    /// For the profiler.
    pub(super) name: Option<String>,
}

pub(super) fn record<E: From<Error>>(
    device: Device,
    work: impl FnOnce(&Stream) -> Result<(), E>,
) -> Result<Recorded, E> {
    let operation = doing!("capture a graph on {device}");
    let capture = attempt(operation, || Capture::begin(device))?;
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
    Ok(Recorded { recording, memory, guarded: Guarded::of(capture.stream.timeline()), name })
}

/// Runs `work` while none of our streams on this device is capturing. A library's call may wait for the whole device, which
/// fails during any capture, and ruins it. So each capture ends here, and goes on afterwards as a new piece of its graph.
///
/// A stream that is lent out is left alone, since the borrower may be this thread.
pub(crate) fn without_captures<R>(context: &'static Context, work: impl FnOnce() -> R) -> R {
    let all = context.lasting_value::<OpenCaptures>();
    let mut all = lock(&all.0);
    let (streams, mut paused) = (all.iter().map(|open| open.stream.clone()).collect::<Vec<_>>(), Vec::new());
    for (stream, open) in streams.iter().zip(all.iter_mut()) {
        if let Some(state) = stream.capture().and_then(|capture| capture.unless_lent()) {
            open.pieces.push(end_piece(stream));
            paused.push((state, open));
        }
    }
    let value = work();
    for (mut state, open) in paused {
        if let Err(cause) = begin_piece(&open.stream) {
            // Its work would now run at once.
            state.has_ended = true;
            open.pieces.push(Err(cause));
        }
    }
    value
}

/// A device's captures. The lock is held while one begins or ends.
#[derive(Default)]
struct OpenCaptures(Mutex<Vec<OpenCapture>>);

struct OpenCapture {
    stream: Stream,
    /// What was recorded before each pause.
    pieces: Vec<Attempt<Recording>>,
}

/// A stream of its own in capture mode, which ends when this is dropped, if not before.
struct Capture {
    stream: Stream,
    listed_in: Arc<OpenCaptures>,
}

impl Capture {
    fn begin(device: Device) -> Attempt<Self> {
        let context = device.context()?;
        let (stream, all) =
            (Stream::capturing(Timeline::create_unlisted(context, 0)?), context.lasting_value::<OpenCaptures>());
        let mut list = lock(&all.0);
        begin_piece(&stream)?;
        list.push(OpenCapture { stream: stream.clone(), pieces: Vec::new() });
        drop(list);
        Hook::capture_began(stream.timeline().raw());
        Ok(Self { stream, listed_in: all })
    }

    /// Stops the stream and its clones from taking work. Returns the memory of the work, and whether there was any.
    fn close(&self) -> (Vec<Held>, bool) {
        self.stream.capture().map(|capture| capture.end()).unwrap_or_default()
    }

    fn place(&self, list: &[OpenCapture]) -> Option<usize> {
        list.iter().position(|open| Arc::ptr_eq(open.stream.timeline(), self.stream.timeline()))
    }

    /// If CUDA's capture does not end, it stays listed for the drop to try again.
    fn end(&self) -> Attempt<Recording> {
        let mut list = lock(&self.listed_in.0);
        let at = self.place(&list).expect("a capture ends once");
        let (earlier, last) = (mem::take(&mut list[at].pieces), end_piece(&self.stream));
        if last.is_ok() {
            list.swap_remove(at);
        }
        drop(list);
        Recording::join(earlier.into_iter().chain([last]).collect::<Attempt<_>>()?)
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if self.place(&lock(&self.listed_in.0)).is_some() {
            let _memory = self.close();
            Hook::capture_ended(self.stream.timeline().raw());
            let mut list = lock(&self.listed_in.0);
            let _ = retry_once(|| end_piece(&self.stream).map(drop));
            self.place(&list).map(|at| list.swap_remove(at));
        }
    }
}

fn begin_piece(stream: &Stream) -> Attempt<()> {
    // In the stricter modes, a capture makes unrelated allocations and frees fail, and only its own thread can end it.
    let mode = cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
    stream.device().select()?;
    // SAFETY: the stream is live.
    unsafe { call!(cudaStreamBeginCapture(stream.timeline().raw(), mode)) }
}

fn end_piece(stream: &Stream) -> Attempt<Recording> {
    let (device, mut raw) = (stream.device(), ptr::null_mut());
    device.select()?;
    // SAFETY: the stream is live, and the pointer is valid for a write.
    unsafe { call!(cudaStreamEndCapture(stream.timeline().raw(), &mut raw)) }?;
    Ok(Recording { raw, device })
}
