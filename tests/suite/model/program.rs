//! The language of the random programs. Streams, buffers and graphs are numbered in the order that they are made.

use std::ops::Range;
use std::sync::LazyLock;

/// A slice that any thread may copy or register at any time. No buffer is longer.
pub static SHARED: LazyLock<Vec<u32>> = LazyLock::new(|| crate::support::random(0, 200));

/// Some elements of a buffer.
#[derive(Clone, Debug)]
pub struct Part {
    pub buffer: usize,
    pub range: Range<usize>,
}

/// What a graph can record. `delay` is in clock cycles. Two parts of one buffer are disjoint, and are got by splitting.
#[derive(Clone, Debug)]
pub enum Work {
    Fill {
        to: Part,
        value: u32,
    },
    /// `to[i] = to[i] * factor + offset`
    Scale {
        to: Part,
        factor: u32,
        offset: u32,
        delay: i64,
    },
    /// `to[i] = to[i] * 31 + from[i]`
    Blend {
        from: Part,
        to: Part,
        delay: i64,
    },
    Copy {
        from: Part,
        to: Part,
    },
    /// A copy by the raw runtime, through `Stream::lend`.
    LentCopy {
        from: Part,
        to: Part,
    },
}

impl Work {
    /// What it reads, and what it writes.
    pub fn parts(&self) -> (Option<&Part>, &Part) {
        match self {
            Self::Fill { to, .. } | Self::Scale { to, .. } => (None, to),
            Self::Blend { from, to, .. } | Self::Copy { from, to } | Self::LentCopy { from, to } => (Some(from), to),
        }
    }
}

/// What any thread can do with a stream and its views.
#[derive(Clone, Debug)]
pub enum Step {
    Queue(Work),
    CopyPeer {
        from: Part,
        to: Part,
    },
    Upload {
        to: Part,
        values: Vec<u32>,
    },
    /// The start of [`SHARED`], uploaded as a plain slice or else registered and copied.
    UploadShared {
        to: Part,
        registers: bool,
    },
    /// The raw runtime selects this device, and leaves an error behind.
    Meddle(usize),
    /// Observed.
    Download(Part),
    Replay(usize),
    Synchronize,
    Poll,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Pooled,
    /// Pooled and not set. The next operation fills it, perhaps on another stream.
    Unset,
    /// From `cudaMalloc`.
    Shareable,
    /// Through `DeviceBuffer::from_raw`, from an owner that frees it without knowing its uses.
    Borrowed,
    Pinned,
    Managed,
}

impl Kind {
    pub fn is_on_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }

    /// What a new buffer holds, if its operation has `value`.
    pub fn initial(self, value: u32) -> u32 {
        if self == Self::Shareable { 0 } else { value }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum End {
    Drop,
    Forget,
}

/// How two threads share a buffer.
#[derive(Clone, Copy, Debug)]
pub enum Share {
    BothRead,
    SplitAt(usize),
}

/// What a second thread does to a buffer while the first replays a graph that adds 1 to it. Any order gives one result.
#[derive(Clone, Copy, Debug)]
pub enum Rival {
    /// Adds 1000.
    Graph,
    /// Adds 1000.
    Kernel,
    /// Downloads it. Each element's difference from the first is observed.
    Snapshot,
}

#[derive(Clone, Debug)]
pub enum Op {
    On(usize, Step),
    Allocate {
        stream: usize,
        kind: Kind,
        len: usize,
        value: u32,
    },
    EndBuffer(usize, End),
    EndGraph(usize, End),
    /// Puts a new stream of the same device in this one's place.
    RenewStream(usize, End),
    /// Observed.
    HostRead(Part),
    HostWrite {
        to: Part,
        values: Vec<u32>,
    },
    /// A blocking copy from a host buffer's guard, which the host then clears.
    UploadFromGuard {
        stream: usize,
        from: Part,
        to: Part,
    },
    /// A blocking copy into a host buffer's guard, which is then observed.
    DownloadToGuard {
        stream: usize,
        from: Part,
        to: Part,
    },
    /// Blends into a registered vector of ones, which is observed after its scope.
    BlendToRegistered {
        stream: usize,
        from: Part,
        delay: i64,
    },
    /// A pipeline blends the first `written` of the values into its output, which is observed. Pinned slices are not staged.
    Pipe {
        device: usize,
        values: Vec<u32>,
        written: usize,
        is_pinned: bool,
    },
    Capture {
        device: usize,
        work: Vec<Work>,
    },
    Update {
        graph: usize,
        work: Vec<Work>,
    },
    /// Whether the launch is refused is observed.
    ReplayUnderGuard {
        stream: usize,
        graph: usize,
        buffer: usize,
        writes: bool,
    },
    /// Two threads, with a share of each buffer.
    Fork {
        shares: Vec<Share>,
        threads: [Vec<(usize, Step)>; 2],
    },
    Contend {
        streams: [usize; 2],
        buffer: usize,
        rival: Rival,
        rounds: u32,
    },
}

#[derive(Debug)]
pub struct Program {
    /// Each stream's device.
    pub streams: Vec<usize>,
    pub ops: Vec<Op>,
}

/// Each value that a program saw, with the number of the operation that saw it.
pub type Observed = Vec<(usize, Vec<u32>)>;
