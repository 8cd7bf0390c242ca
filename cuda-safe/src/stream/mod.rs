//! Streams: queues of work for a device.

pub(crate) mod callback_threads;
mod copy;
mod fill;
mod pending;

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use cuda_sys::cudaStream_t;

pub(crate) use callback_threads::IN_CALLBACK;
pub use copy::Rectangle;
pub use pending::Pending;

use crate::checker;
use crate::device::{Context, Device};
use crate::error::{Attempt, ErrorKind, Result, attempt, rarely, refuse};
use crate::order::{Access, Accesses, Claim, Held, Timeline};
use crate::process;
use crate::sync::lock;

/// A queue of work for one device. Its work runs in order, and beside that of other streams unless they share memory
/// that one of them writes.
///
/// Dropping a stream does not wait: its queued work still runs. `(&stream).await` waits without blocking a thread.
#[doc(alias = "cudaStream_t")]
pub struct Stream {
    timeline: Arc<Timeline>,
    /// On the stream of a graph's capture, the memory that the recorded work uses.
    captured: Option<Mutex<Vec<Held>>>,
}

impl Stream {
    /// A new stream. It does not wait for CUDA's default stream, which this crate never uses.
    #[doc(alias = "cudaStreamCreate", alias = "cudaStreamCreateWithFlags")]
    pub fn new(device: Device) -> Result<Self> {
        attempt(|| format!("create a stream on {device}"), || Ok(Self::on(Timeline::create(device.context()?, 0)?)))
    }

    /// A new stream with one of [`Device::stream_priorities`]. Kernels of a lower number are scheduled first.
    #[doc(alias = "cudaStreamCreateWithPriority")]
    pub fn with_priority(device: Device, priority: i32) -> Result<Self> {
        attempt(
            || format!("create a stream of priority {priority} on {device}"),
            || {
                let allowed = device.stream_priorities()?;
                if !allowed.contains(&priority) {
                    return refuse(ErrorKind::InvalidInput, format!("pick one in {allowed:?}, most urgent first"));
                }
                Ok(Self::on(Timeline::create(device.context()?, priority)?))
            },
        )
    }

    /// The device that this stream's work runs on.
    pub fn device(&self) -> Device {
        self.timeline.device()
    }

    /// This stream's priority.
    #[doc(alias = "cudaStreamGetPriority")]
    pub fn priority(&self) -> Result<i32> {
        attempt(
            || format!("read the priority of a stream of {}", self.device()),
            || {
                self.device().select()?;
                let (raw, mut priority) = (self.live()?.raw(), 0);
                // SAFETY: the stream is live, and the pointer is valid for a write.
                unsafe { call!(cudaStreamGetPriority(raw, &mut priority)) }?;
                Ok(priority)
            },
        )
    }

    /// Blocks until all queued work has ended. A kernel's fault comes out here.
    #[doc(alias = "cudaStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        attempt(
            || format!("wait for a stream of {}", self.device()),
            || self.live()?.synchronize().and_then(|()| self.verdict()),
        )
    }

    /// Whether all queued work has ended.
    #[doc(alias = "cudaStreamQuery")]
    pub fn is_done(&self) -> Result<bool> {
        attempt(
            || format!("poll a stream of {}", self.device()),
            || self.live()?.is_idle().and_then(|is_done| self.verdict().map(|()| is_done)),
        )
    }

    /// Ends each public wait for this stream: see [`checker::verdict`].
    #[inline(always)]
    pub(crate) fn verdict(&self) -> Attempt<()> {
        checker::verdict(Some(self.timeline.raw()))
    }

    pub(crate) fn on(timeline: Arc<Timeline>) -> Self {
        Self { timeline, captured: None }
    }

    pub(crate) fn capturing(timeline: Arc<Timeline>) -> Self {
        Self { timeline, captured: Some(Mutex::default()) }
    }

    pub(crate) fn take_captured(&self) -> Vec<Held> {
        self.captured.as_ref().map(|captured| std::mem::take(&mut *lock(captured))).unwrap_or_default()
    }

    pub(crate) fn context(&self) -> &'static Context {
        self.timeline.context()
    }

    pub(crate) fn timeline(&self) -> &Arc<Timeline> {
        &self.timeline
    }

    /// The timeline, for an operation that cannot be part of a graph.
    pub(crate) fn live(&self) -> Attempt<&Arc<Timeline>> {
        process::check()?;
        match self.captured {
            None => Ok(&self.timeline),
            Some(_) => refuse(
                ErrorKind::NotCapturable,
                "the stream is recording a graph, which takes only kernels, copies between views, and fills. Do this \
                 before or after the capture, or on another stream",
            ),
        }
    }

    /// Queues work in order with the other uses of `memory`. All work goes through here or the two functions below.
    /// `enqueue` runs with the device selected, and may use no other memory.
    #[inline]
    pub(crate) fn submit<'a, R>(
        &'a self,
        memory: impl IntoIterator<IntoIter: Accesses<'a>>,
        enqueue: impl FnOnce(cudaStream_t) -> Attempt<R>,
    ) -> Attempt<R> {
        let memory = memory.into_iter();
        self.check_reaches(memory.clone())?;
        self.submit_across_devices(memory, enqueue)
    }

    /// [`Self::submit`] for work that can use the memory of any device.
    #[inline]
    pub(crate) fn submit_across_devices<'a, R>(
        &'a self,
        memory: impl Accesses<'a>,
        enqueue: impl FnOnce(cudaStream_t) -> Attempt<R>,
    ) -> Attempt<R> {
        if let Some(captured) = &self.captured {
            return self.capture(captured, memory, enqueue);
        }
        let mut claim = Claim::new(&self.timeline, memory);
        claim.begin()?;
        enqueue(self.timeline.raw())
    }

    #[cold]
    #[inline(never)]
    fn capture<'a, R>(
        &self,
        captured: &Mutex<Vec<Held>>,
        memory: impl Accesses<'a>,
        enqueue: impl FnOnce(cudaStream_t) -> Attempt<R>,
    ) -> Attempt<R> {
        self.device().select()?;
        if memory.clone().filter_map(|access| access.allocation()).any(|allocation| allocation.is_lent()) {
            return refuse(
                ErrorKind::NotCapturable,
                "a graph keeps its memory, and this memory is only lent for a scope. Use a PinnedBuffer or a DeviceBuffer",
            );
        }
        // Held across the call, since a capturing stream is not for several threads at once.
        let mut captured = lock(captured);
        captured.extend(memory.filter_map(Access::hold));
        enqueue(self.timeline.raw())
    }

    /// [`Self::submit`] for work that also uses borrowed host memory. Nothing is running once it returns or unwinds.
    pub(crate) fn submit_and_wait(&self, memory: Access<'_>, enqueue: impl FnOnce() -> Attempt<()>) -> Attempt<()> {
        let timeline = self.live()?;
        self.check_reaches([memory].into_iter())?;
        let mut claim = Claim::new(timeline, [memory].into_iter());
        claim.begin()?;
        Self::draining(&[self], enqueue)??;
        claim.completed();
        Ok(())
    }

    /// Runs `work`, then waits for `streams` however it ends.
    pub(crate) fn draining<R>(streams: &[&Self], work: impl FnOnce() -> R) -> Attempt<R> {
        struct Drain<'a>(&'a [&'a Stream]);
        impl Drain<'_> {
            fn wait(&mut self) -> Attempt<()> {
                let streams = std::mem::take(&mut self.0);
                streams.iter().map(|stream| stream.timeline.drain()).fold(Ok(()), Attempt::and)
            }
        }
        impl Drop for Drain<'_> {
            fn drop(&mut self) {
                let _ = self.wait();
            }
        }
        let mut drain = Drain(streams);
        let outcome = work();
        drain.wait().map(|()| outcome)
    }

    #[inline]
    fn check_reaches<'a>(&self, memory: impl Accesses<'a>) -> Attempt<()> {
        process::check()?;
        let context = self.context();
        for allocation in memory.filter_map(|access| access.allocation()) {
            if allocation.device() != context.device {
                rarely(move || allocation.home().map_or(Ok(()), |home| context.check_reaches(home)))?;
            }
        }
        Ok(())
    }
}

impl Device {
    /// The priorities that this device's streams can have, most urgent first. [`Stream::new`] gives 0.
    #[doc(alias = "cudaDeviceGetStreamPriorityRange")]
    pub fn stream_priorities(self) -> Result<RangeInclusive<i32>> {
        attempt(
            || format!("read the stream priorities of {self}"),
            || {
                self.select()?;
                let (mut least, mut greatest) = (0, 0);
                // SAFETY: both pointers are valid for a write.
                unsafe { call!(cudaDeviceGetStreamPriorityRange(&mut least, &mut greatest)) }?;
                Ok(greatest..=least)
            },
        )
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device()).finish_non_exhaustive()
    }
}
