//! What a profile holds.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use crate::kernel::Launch;

/// What a [`Profiler`](super::Profiler) recorded. It displays as the tables that `CUDA_SAFE_PROFILE=1` prints.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(super) activities: Vec<Row>,
    pub(super) calls: Vec<Row>,
    pub(super) ranges: Vec<Row>,
    pub(super) timeline: Vec<Span>,
    pub(super) threads: BTreeMap<u32, String>,
    pub(super) left_off_timeline: u64,
    pub(super) untimed: u64,
}

impl Profile {
    /// Kernels, copies, fills and graphs, by the device's clock. The longest total comes first.
    ///
    /// A large slice, which several threads copy in chunks, is one copy, by the host's clock.
    pub fn activities(&self) -> &[Row] {
        &self.activities
    }

    /// Calls of the CUDA runtime, by the host's clock. The longest total comes first.
    pub fn calls(&self) -> &[Row] {
        &self.calls
    }

    /// The [ranges](super::range()) that have ended, by the host's clock. The longest total comes first.
    pub fn ranges(&self) -> &[Row] {
        &self.ranges
    }

    /// Each activity, call and range, in the order of their starts.
    pub fn timeline(&self) -> &[Span] {
        &self.timeline
    }

    /// How many spans came after the timeline had reached its 32 MiB. The rows still count them.
    pub fn left_off_timeline(&self) -> u64 {
        self.left_off_timeline
    }

    /// How many activities have no time and are in no row, because the device faulted or the process ended first.
    pub fn untimed(&self) -> u64 {
        self.untimed
    }
}

/// What a row or a span is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A kernel whose buffers are on a device, or managed.
    Kernel,
    /// A kernel with a buffer in host memory, as in a [`Pipeline`](crate::Pipeline). Its time includes the bus's.
    KernelOnHostMemory,
    /// A copy.
    Copy(Direction),
    /// A fill, or the zeroing of a new buffer.
    Fill,
    /// One launch of a whole graph.
    Graph,
    /// What another library queued under a [name](crate::interop::Loan::named).
    Library,
    /// A call of the CUDA runtime.
    Call,
    /// A named range.
    Range,
}

/// Where a copy goes. Managed memory counts as a device's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Direction {
    /// Up.
    HostToDevice,
    /// Down.
    DeviceToHost,
    /// Within one device.
    DeviceToDevice,
    /// From one device to another.
    PeerToPeer,
    /// Within the host.
    HostToHost,
}

/// The totals of everything that has one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// A kernel's name in Rust, a function's, a range's, or one in brackets such as `[memcpy HtoD]`.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// How often it ran.
    pub calls: u64,
    /// The sum of its times. Work that overlaps counts in full.
    pub total: Duration,
    /// The shortest time.
    pub min: Duration,
    /// The longest time.
    pub max: Duration,
    /// The bytes that copies or fills wrote, and 0 for the rest.
    pub bytes: u64,
    /// For copies and fills, how long at least one was running.
    pub(super) busy: Duration,
    pub(super) slivers: Option<Slivers>,
}

/// A kernel's launches that were too small for their device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slivers {
    pub(super) total: Duration,
    /// The longest of them: its time, its threads, and the threads that its device can run at once.
    pub(super) longest: (Duration, u64, u64),
}

impl Row {
    /// The mean time.
    pub fn average(&self) -> Duration {
        Duration::from_nanos((self.total.as_nanos() / u128::from(self.calls.max(1))) as u64)
    }

    /// The rate of copies or fills while any of them ran, in 10⁹ bytes a second. Time that they share counts once.
    pub fn gigabytes_per_second(&self) -> Option<f64> {
        (self.bytes > 0 && !self.busy.is_zero()).then(|| self.bytes as f64 / self.busy.as_nanos() as f64)
    }
}

/// One activity, call or range.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// As in [`Row::name`].
    pub name: Cow<'static, str>,
    /// What it is.
    pub kind: Kind,
    /// Where it ran.
    pub track: Track,
    /// When it began, after the profiler's start.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// The bytes that a copy or a fill wrote, and 0 for the rest.
    pub bytes: u64,
    /// A kernel's shape.
    pub launch: Option<Launch>,
}

/// A line of the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Track {
    /// A host thread, by the system's id for it.
    Thread(u32),
    /// A stream.
    Stream {
        /// The device's ordinal.
        device: usize,
        /// The stream's number on that device, from 1 in the order of first use.
        stream: u32,
    },
}
