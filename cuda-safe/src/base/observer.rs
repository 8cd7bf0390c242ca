//! The hook through which the lower layers tell an observer what they do, without naming it.
//!
//! The profiler installs itself by implementing [`Observer`] for [`Hook`]. While it is off, a hook is one atomic load.

use std::any::Any;
use std::ops::Range;
use std::time::Instant;

use cuda_sys::cudaStream_t;

use super::Attempt;

/// Something that is queued on a stream.
pub(crate) enum Work<'a> {
    /// `launch` is its `Launch`, a type of a higher layer.
    Kernel {
        name: &'static str,
        launch: &'a dyn Any,
        uses_host_memory: bool,
    },
    Copy {
        to: *const u8,
        from: *const u8,
        bytes: usize,
    },
    Fill {
        bytes: usize,
    },
    /// With the name that [`Observer::capture_ended`] gave it.
    Graph(Option<&'a str>),
    /// What another library queues during a loan, under this name.
    Library(&'a str),
}

pub(crate) struct Hook;

/// Each stream that these take is live, and its device is selected.
pub(crate) trait Observer {
    fn is_on() -> bool;

    /// A call of the runtime has just returned.
    fn called(function: &'static str, start: Instant);

    /// Runs `enqueue`, and times the work that it queues. Only a library's `enqueue` may reach this hook again.
    fn time(stream: cudaStream_t, work: Work<'_>, enqueue: impl FnOnce() -> Attempt<()>) -> Attempt<()>;

    /// Takes work that has ended, and that the host has timed.
    fn timed(stream: cudaStream_t, work: Work<'_>, time: Range<Instant>);

    fn capture_began(stream: cudaStream_t);

    /// Names the graph after what was recorded, if the observer saw that.
    fn capture_ended(stream: cudaStream_t) -> Option<String>;

    /// The selected device is about to be reset, which destroys the observer's events too.
    fn before_reset();
}

/// Runs `enqueue`, which queues `work` on `stream`, in sight of the observer.
#[inline(always)]
pub(crate) fn observe<'a>(
    stream: cudaStream_t,
    work: impl FnOnce() -> Work<'a>,
    enqueue: impl FnOnce() -> Attempt<()>,
) -> Attempt<()> {
    if Hook::is_on() { super::rarely(|| Hook::time(stream, work(), enqueue)) } else { enqueue() }
}
