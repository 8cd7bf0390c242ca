//! What the rest of the crate calls. With no profiler running, each hook is one atomic load.
//!
//! A hook that takes a stream needs it live and its device selected. The work in it may not reach another such hook.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

use cuda_sys::{cudaMemoryType, cudaStream_t, cudaStreamCaptureStatus};

use super::data::{Direction, Kind};
use super::ledger::Subject;
use super::sessions::{self, is_on};
use super::timing;
use crate::error::Attempt;
use crate::kernel::Launch;
use crate::order::Accesses;
use crate::sync::lock;

/// A call of the runtime that is under way.
pub(crate) struct Call(Option<Instant>);

impl Call {
    #[inline(always)]
    pub(crate) fn begin() -> Self {
        Self(if is_on() { Some(Instant::now()) } else { None })
    }

    #[inline(always)]
    pub(crate) fn end(self, function: &'static str) {
        if let Some(start) = self.0 {
            enter_call(function, start);
        }
    }
}

#[cold]
fn enter_call(function: &'static str, start: Instant) {
    sessions::enter_from_thread(Subject::new(function, Kind::Call), start);
}

/// Comes before a reset of the selected device, which destroys the profiler's events.
pub(crate) fn before_reset() {
    timing::forget_selected_device();
}

#[inline]
pub(crate) fn kernel<'a>(
    stream: cudaStream_t,
    (name, launch): (&'static str, &Launch),
    memory: impl Accesses<'a>,
    enqueue: impl FnOnce() -> Attempt<()>,
) -> Attempt<()> {
    let describe = || {
        let mut shared = memory.filter_map(|access| access.allocation()).filter(|memory| memory.home().is_none());
        let subject = match shared.any(|memory| Place::of(memory.address()) == Place::Pinned) {
            true => Subject::new(format!("{name} (on host memory)"), Kind::KernelOnHostMemory),
            false => Subject::new(name, Kind::Kernel),
        };
        Subject { launch: Some(*launch), ..subject }
    };
    observe(stream, describe, enqueue)
}

#[inline]
pub(crate) fn copy(
    stream: cudaStream_t,
    (to, from, bytes): (*const u8, *const u8, usize),
    enqueue: impl FnOnce() -> Attempt<()>,
) -> Attempt<()> {
    observe(stream, || describe_copy(to, from, bytes), enqueue)
}

fn describe_copy(to: *const u8, from: *const u8, bytes: usize) -> Subject {
    let (from, to) = (Place::of(from), Place::of(to));
    let (name, direction) = match (from, to) {
        (Place::Device(_), Place::Device(_)) if from == to => ("[memcpy DtoD]", Direction::DeviceToDevice),
        (Place::Device(_), Place::Device(_)) => ("[memcpy PtoP]", Direction::PeerToPeer),
        (_, Place::Device(_)) => ("[memcpy HtoD]", Direction::HostToDevice),
        (Place::Device(_), _) => ("[memcpy DtoH]", Direction::DeviceToHost),
        _ => ("[memcpy HtoH]", Direction::HostToHost),
    };
    let may_block =
        [from, to].contains(&Place::Pageable) || matches!(direction, Direction::HostToHost | Direction::PeerToPeer);
    Subject { bytes: bytes as u64, may_block, ..Subject::new(name, Kind::Copy(direction)) }
}

/// Times a copy that `stage` does in chunks, and waits for, unless it returns false. The chunks reach no hook: their times
/// would give the bus's rate, and leave out the threads' copying.
pub(crate) fn staged_copy(
    stream: cudaStream_t,
    (to, from, bytes): (*const u8, *const u8, usize),
    stage: impl FnOnce() -> Attempt<bool>,
) -> Attempt<bool> {
    if !is_on() {
        return stage();
    }
    let (start, staged) = (Instant::now(), stage()?);
    if staged {
        let end = Instant::now();
        timing::enter(stream, describe_copy(to, from, bytes), start..end);
    }
    Ok(staged)
}

#[inline]
pub(crate) fn fill(stream: cudaStream_t, bytes: usize, enqueue: impl FnOnce() -> Attempt<()>) -> Attempt<()> {
    if bytes == 0 {
        return enqueue();
    }
    observe(stream, || Subject { bytes: bytes as u64, ..Subject::new("[memset]", Kind::Fill) }, enqueue)
}

#[inline]
pub(crate) fn graph(stream: cudaStream_t, name: &GraphName, enqueue: impl FnOnce() -> Attempt<()>) -> Attempt<()> {
    observe(stream, || Subject::new(name.0.as_deref().unwrap_or("[graph]").to_owned(), Kind::Graph), enqueue)
}

#[inline(always)]
fn observe(
    stream: cudaStream_t,
    describe: impl FnOnce() -> Subject,
    enqueue: impl FnOnce() -> Attempt<()>,
) -> Attempt<()> {
    if is_on() { record(stream, describe, enqueue) } else { enqueue() }
}

#[cold]
#[inline(never)]
fn record(
    stream: cudaStream_t,
    describe: impl FnOnce() -> Subject,
    enqueue: impl FnOnce() -> Attempt<()>,
) -> Attempt<()> {
    let subject = describe();
    if !is_capturing(stream) {
        return timing::time(stream, subject, enqueue);
    }
    enqueue()?;
    if let Some(contents) = lock(&CAPTURES).get_mut(&stream.addr()) {
        *contents.entry(subject.name.trim_matches(['[', ']']).into()).or_default() += 1;
    }
    Ok(())
}

fn is_capturing(stream: cudaStream_t) -> bool {
    let mut status = cudaStreamCaptureStatus::cudaStreamCaptureStatusNone;
    // SAFETY: the stream is live, and the pointer is valid for a write.
    let _ = unsafe { call!(unrecorded cudaStreamIsCapturing(stream, &mut status)) };
    status != cudaStreamCaptureStatus::cudaStreamCaptureStatusNone
}

/// Where memory is. Managed memory counts as a device's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Pageable,
    Pinned,
    Device(i32),
}

impl Place {
    fn of(address: *const u8) -> Self {
        let mut found = cuda_sys::cudaPointerAttributes::default();
        // SAFETY: the call only looks the address up, and the other pointer is valid for a write.
        match unsafe { call!(unrecorded cudaPointerGetAttributes(&mut found, address.cast())) }.map(|()| found.type_) {
            Ok(cudaMemoryType::cudaMemoryTypeHost) => Self::Pinned,
            Ok(cudaMemoryType::cudaMemoryTypeDevice | cudaMemoryType::cudaMemoryTypeManaged) => {
                Self::Device(found.device)
            }
            _ => Self::Pageable,
        }
    }
}

/// For each capturing stream, how often each name has been recorded on it.
static CAPTURES: Mutex<BTreeMap<usize, BTreeMap<String, u64>>> = Mutex::new(BTreeMap::new());

/// What a graph holds, if a profiler was running at its capture.
pub(crate) struct GraphName(Option<String>);

/// Lists what is recorded on a capturing stream.
pub(crate) struct GraphContents(Option<usize>);

impl GraphContents {
    pub(crate) fn watch(stream: cudaStream_t) -> Self {
        Self(is_on().then(|| stream.addr()).inspect(|&key| _ = lock(&CAPTURES).insert(key, BTreeMap::new())))
    }

    pub(crate) fn name(mut self) -> GraphName {
        const SHOWN: usize = 4;
        GraphName(self.take().filter(|contents| !contents.is_empty()).map(|contents| {
            let parts: Vec<_> = contents.iter().take(SHOWN).map(|(name, count)| format!("{count} {name}")).collect();
            let more: u64 = contents.values().skip(SHOWN).sum();
            format!("[graph: {}{}]", parts.join(", "), if more > 0 { format!(", {more} more") } else { String::new() })
        }))
    }

    fn take(&mut self) -> Option<BTreeMap<String, u64>> {
        let key = self.0.take().filter(|_| sessions::check_process().is_ok())?;
        lock(&CAPTURES).remove(&key)
    }
}

impl Drop for GraphContents {
    fn drop(&mut self) {
        self.take();
    }
}
