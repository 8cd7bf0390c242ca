//! Streams: queues of work for a device.

mod capture;
mod event;
mod pending;
mod submit;

use std::any::{Any, TypeId};
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use capture::Capture;
pub use event::Event;
pub use pending::Pending;

use crate::base::{Attempt, ErrorKind, OnceMap, Result, attempt, checker, fork, refuse};
use crate::runtime::{Context, Device, Timeline};

/// A queue of work for one device. Its work runs in order, and beside that of other streams unless they share memory
/// that one of them writes.
///
/// A clone is another handle of the same queue. Dropping a stream does not wait: its queued work still runs.
/// `(&stream).await` waits without blocking a thread.
#[derive(Clone)]
#[doc(alias = "cudaStream_t")]
pub struct Stream {
    timeline: Arc<Timeline>,
    captured: Option<Arc<Capture>>,
    values: Arc<OnceMap<Box<dyn Any + Send + Sync>, TypeId>>,
}

impl Stream {
    /// A new stream. It does not wait for CUDA's default stream, which this crate never uses. It fails if the device is
    /// lost, or another process holds it exclusively.
    #[doc(alias = "cudaStreamCreate", alias = "cudaStreamCreateWithFlags")]
    pub fn new(device: Device) -> Result<Self> {
        attempt(doing!("create a stream on {device}"), || Ok(Self::on(Timeline::create(device.context()?, 0)?)))
    }

    /// A new stream with one of [`Device::stream_priorities`]. Kernels of a lower number are scheduled first. Any other
    /// priority is an error.
    #[doc(alias = "cudaStreamCreateWithPriority")]
    pub fn with_priority(device: Device, priority: i32) -> Result<Self> {
        attempt(doing!("create a stream of priority {priority} on {device}"), || {
            let allowed = device.stream_priorities()?;
            if !allowed.contains(&priority) {
                return refuse(ErrorKind::InvalidInput, format!("pick one in {allowed:?}, most urgent first"));
            }
            Ok(Self::on(Timeline::create(device.context()?, priority)?))
        })
    }

    /// The device that this stream's work runs on.
    pub fn device(&self) -> Device {
        self.timeline.device()
    }

    /// This stream's priority. It fails on the stream of a capture.
    #[doc(alias = "cudaStreamGetPriority")]
    pub fn priority(&self) -> Result<i32> {
        attempt(doing!("read the priority of a stream of {}", self.device()), || {
            self.device().select()?;
            let (raw, mut priority) = (self.live()?.raw(), 0);
            // SAFETY: the stream is live, and the pointer is valid for a write.
            unsafe { call!(cudaStreamGetPriority(raw, &mut priority)) }?;
            Ok(priority)
        })
    }

    /// Blocks until all queued work has ended. It fails if that work faulted.
    #[doc(alias = "cudaStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        attempt(doing!("wait for a stream of {}", self.device()), || {
            wait!(self.live()?.synchronize(), "waits::streams").and_then(|()| self.verdict())
        })
    }

    /// Whether all queued work has ended. It fails if that work faulted.
    #[doc(alias = "cudaStreamQuery")]
    pub fn is_done(&self) -> Result<bool> {
        attempt(doing!("poll a stream of {}", self.device()), || {
            self.live()?.is_idle().and_then(|is_done| self.verdict().map(|()| is_done))
        })
    }

    /// This stream's value of type `T`, which `make` creates on first use: a library's handle and its workspace, say. Clones
    /// share it, and the last one drops it, so it must not hold a clone itself. A capture's stream has values of its own. If
    /// two threads are first together, each runs `make`, and one value is kept. It fails if `make` does.
    #[inline]
    pub fn value<T: Any + Send + Sync, E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let value = match self.values.get(TypeId::of::<T>()) {
            Some(value) => value,
            // No lock is held while it is made, since that can need another value.
            None => self.values.get_or_insert(TypeId::of::<T>(), Box::new(make()?)),
        };
        Ok(value.downcast_ref().expect("each value is kept under its type"))
    }

    /// What a public wait for this stream must still ask once it has succeeded: the guard, and [`checker::verdict`].
    #[inline(always)]
    pub(crate) fn verdict(&self) -> Attempt<()> {
        self.timeline.report_faults()?;
        checker::verdict(Some(self.timeline.raw()))
    }

    pub(crate) fn on(timeline: Arc<Timeline>) -> Self {
        Self { timeline, captured: None, values: Arc::new(OnceMap::new()) }
    }

    pub(crate) fn capturing(timeline: Arc<Timeline>) -> Self {
        Self { captured: Some(Arc::default()), ..Self::on(timeline) }
    }

    pub(crate) fn is_capturing(&self) -> bool {
        self.captured.is_some()
    }

    pub(crate) fn capture(&self) -> Option<&Capture> {
        self.captured.as_deref()
    }

    pub(crate) fn context(&self) -> &'static Context {
        self.timeline.context()
    }

    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    /// The timeline, for an operation that cannot be part of a graph.
    pub(crate) fn live(&self) -> Attempt<&Arc<Timeline>> {
        fork::check()?;
        match &self.captured {
            None => Ok(&self.timeline),
            Some(capture) if capture.has_ended() => Capture::ended(),
            Some(_) => refuse(
                ErrorKind::NotCapturable,
                "the stream is recording a graph, which takes only kernels, copies between views, and fills. Do this \
                 before or after the capture, or on another stream",
            ),
        }
    }
}

impl Device {
    /// The priorities that this device's streams can have, most urgent first. [`Stream::new`] gives 0. It fails only if
    /// the device is lost.
    #[doc(alias = "cudaDeviceGetStreamPriorityRange")]
    pub fn stream_priorities(self) -> Result<RangeInclusive<i32>> {
        attempt(doing!("read the stream priorities of {self}"), || {
            self.select()?;
            let (mut least, mut greatest) = (0, 0);
            // SAFETY: both pointers are valid for a write.
            unsafe { call!(cudaDeviceGetStreamPriorityRange(&mut least, &mut greatest)) }?;
            Ok(greatest..=least)
        })
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device()).finish_non_exhaustive()
    }
}
