//! The profiler as the observer of the lower layers: it names what they queue, and passes it on to be timed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use cuda_sys::{cudaStream_t, cudaStreamCaptureStatus};

use super::data::{Direction, Kind};
use super::ledger::Subject;
use super::{sessions, timing};
use crate::base::{Attempt, Hook, Observer, Work, lock};
use crate::runtime::Location;

/// For each capturing stream, how often each name has been recorded on it.
static CAPTURES: Mutex<BTreeMap<usize, BTreeMap<String, u64>>> = Mutex::new(BTreeMap::new());

impl Observer for Hook {
    #[inline(always)]
    fn is_on() -> bool {
        sessions::is_on()
    }

    #[cold]
    fn called(function: &'static str, start: Instant) {
        sessions::enter_from_thread(Subject::new(function, Kind::Call), start);
    }

    fn time(stream: cudaStream_t, work: Work<'_>, enqueue: impl FnOnce() -> Attempt<()>) -> Attempt<()> {
        let subject = describe(work);
        if !is_capturing(stream) {
            return timing::time(stream, subject, enqueue);
        }
        enqueue()?;
        if let Some(contents) = lock(&CAPTURES).get_mut(&stream.addr()) {
            *contents.entry(subject.name.trim_matches(['[', ']']).into()).or_default() += 1;
        }
        Ok(())
    }

    fn timed(stream: cudaStream_t, work: Work<'_>, time: Range<Instant>) {
        timing::enter(stream, describe(work), time);
    }

    fn capture_began(stream: cudaStream_t) {
        if Self::is_on() {
            lock(&CAPTURES).insert(stream.addr(), BTreeMap::new());
        }
    }

    fn capture_ended(stream: cudaStream_t) -> Option<String> {
        const SHOWN: usize = 4;
        sessions::check_process().ok()?;
        let contents = lock(&CAPTURES).remove(&stream.addr()).filter(|contents| !contents.is_empty())?;
        let mut parts: Vec<_> = contents.iter().take(SHOWN).map(|(name, count)| format!("{count} {name}")).collect();
        parts.extend((contents.len() > SHOWN).then(|| format!("{} more", contents.values().skip(SHOWN).sum::<u64>())));
        Some(format!("[graph: {}]", parts.join(", ")))
    }

    fn before_reset() {
        timing::forget_selected_device();
    }
}

fn describe(work: Work<'_>) -> Subject {
    match work {
        Work::Kernel { name, launch, uses_host_memory } => {
            let subject = match uses_host_memory {
                true => Subject::new(format!("{name} (on host memory)"), Kind::KernelOnHostMemory),
                false => Subject::new(name, Kind::Kernel),
            };
            Subject { launch: launch.downcast_ref().copied(), ..subject }
        }
        Work::Copy { to, from, bytes } => Subject { bytes: bytes as u64, ..describe_copy(to, from) },
        Work::Fill { bytes } => Subject { bytes: bytes as u64, ..Subject::new("[memset]", Kind::Fill) },
        Work::Graph(name) => Subject::new(name.unwrap_or("[graph]").to_owned(), Kind::Graph),
        Work::Library(name) => {
            Subject { may_block: true, ..Subject::new(super::range::shortened(name), Kind::Library) }
        }
    }
}

fn describe_copy(to: *const u8, from: *const u8) -> Subject {
    let ends = [from, to].map(|address| Location::of(address).unwrap_or(Location::Pageable));
    let (name, direction) = match ends.map(|end| match end {
        Location::Device(ordinal) | Location::Managed(ordinal) => Some(ordinal),
        Location::Pageable | Location::Pinned => None,
    }) {
        [Some(from), Some(to)] if from == to => ("[memcpy DtoD]", Direction::DeviceToDevice),
        [Some(_), Some(_)] => ("[memcpy PtoP]", Direction::PeerToPeer),
        [None, Some(_)] => ("[memcpy HtoD]", Direction::HostToDevice),
        [Some(_), None] => ("[memcpy DtoH]", Direction::DeviceToHost),
        [None, None] => ("[memcpy HtoH]", Direction::HostToHost),
    };
    let may_block =
        ends.contains(&Location::Pageable) || matches!(direction, Direction::HostToHost | Direction::PeerToPeer);
    Subject { may_block, ..Subject::new(name, Kind::Copy(direction)) }
}

fn is_capturing(stream: cudaStream_t) -> bool {
    let mut status = cudaStreamCaptureStatus::cudaStreamCaptureStatusNone;
    // SAFETY: the stream is live, and the pointer is valid for a write.
    let _ = unsafe { call!(unrecorded cudaStreamIsCapturing(stream, &mut status)) };
    status != cudaStreamCaptureStatus::cudaStreamCaptureStatusNone
}
