//! The timed work of one stream.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use cuda_sys::{cudaError, cudaStream_t};

use super::LazyClock;
use super::clock::Stamp;
use crate::base::{Attempt, lock};
use crate::profile::data::{Direction, Kind, Track};
use crate::profile::ledger::{Entry, Ledger, Subject};
use crate::profile::sessions;

/// With this much unfinished work the host waits for the oldest. The driver's own queue is shorter.
const MAX_LAPS: usize = 4096;
/// The most by which a moment on the device is misplaced on the host's clock.
const CLOCK_ERROR: Duration = Duration::from_micros(20);

/// Locked from before the first event to after the second, so that no other thread's work comes between the two.
pub(super) struct Stopwatch(Mutex<Laps>);

struct Laps {
    track: Track,
    unread: VecDeque<Lap>,
    spare: Vec<Stamp>,
    last_end: Option<Instant>,
}

struct Lap {
    subject: Subject,
    queued: Instant,
    start: Stamp,
    /// Shared with a thread that waits for it.
    end: Arc<Stamp>,
}

impl Stopwatch {
    pub(super) fn new(track: Track) -> Self {
        Self(Mutex::new(Laps { track, unread: VecDeque::new(), spare: Vec::new(), last_end: None }))
    }

    pub(super) fn time(
        &self,
        clock: &LazyClock,
        stream: cudaStream_t,
        subject: Subject,
        enqueue: impl FnOnce() -> Attempt<()>,
    ) -> Attempt<()> {
        let mut laps = lock(&self.0);
        if laps.unread.len() >= MAX_LAPS {
            laps.unread[0].end.wait();
        }
        laps.read_finished(clock);
        let mut stamp = || laps.spare.pop().or_else(Stamp::new);
        let stamps = stamp().zip(stamp());
        let gate = if subject.may_block { None } else { clock.close_gate(stream) };
        if let Some(gate) = &gate
            && !matches!(subject.kind, Kind::Copy(Direction::HostToDevice | Direction::DeviceToHost))
        {
            gate.warm_up(stream);
        }
        let queued = Instant::now();
        let stamps = stamps.filter(|(start, _)| start.record(stream));
        if subject.kind == Kind::Library {
            // The user's code may queue more timed work on this stream, from any thread.
            drop(laps);
            enqueue()?;
            laps = lock(&self.0);
        } else {
            enqueue()?;
        }
        let stamps = stamps.filter(|(_, end)| end.record(stream));
        drop(gate);
        match stamps {
            Some((start, end)) => laps.unread.push_back(Lap { subject, queued, start, end: Arc::new(end) }),
            None => sessions::tell(queued, Ledger::count_untimed),
        }
        Ok(())
    }

    /// Enters work that the host has timed, after what the stream did before it.
    pub(super) fn enter(&self, clock: &LazyClock, subject: Subject, Range { start, end }: Range<Instant>) {
        let mut laps = lock(&self.0);
        laps.read_finished(clock);
        // The stream's last work may seem to end a few microseconds late. If it ended much later, it was another thread's.
        let began = laps.last_end.filter(|&last| last > start && last - start < CLOCK_ERROR).unwrap_or(start).min(end);
        let entry = Entry { subject, track: laps.track, start: began, duration: end - began, resident_threads: 0 };
        sessions::tell(start, |ledger| ledger.enter(&entry));
    }

    /// Enters what has finished, and says whether that was all.
    pub(super) fn is_idle(&self, clock: &LazyClock) -> bool {
        let mut laps = lock(&self.0);
        laps.read_finished(clock);
        laps.unread.is_empty()
    }

    /// Waits for all that was queued by `queued_by`, and enters it.
    pub(super) fn settle(&self, clock: &LazyClock, queued_by: Instant) {
        let last_end = lock(&self.0).unread.iter().rfind(|lap| lap.queued <= queued_by).map(|lap| lap.end.clone());
        last_end.inspect(|end| end.wait());
        let mut laps = lock(&self.0);
        laps.read_finished(clock);
        laps.spare.clear();
    }

    /// [`Self::settle`] for the exit. What has not finished at `deadline` is counted as untimed. CUDA's waits take no time
    /// limit, so this polls.
    pub(super) fn settle_until(&self, clock: &LazyClock, queued_by: Instant, deadline: Instant) {
        loop {
            let is_late = Instant::now() > deadline;
            // Another thread can hold the lock for as long as a copy waits for a kernel.
            let laps = match self.0.try_lock() {
                Ok(laps) => Some(laps),
                Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => None,
            };
            if let Some(mut laps) = laps {
                laps.read_finished(clock);
                if is_late {
                    return laps.unread.iter().for_each(|lap| sessions::tell(lap.queued, Ledger::count_untimed));
                }
                if laps.unread.front().is_none_or(|lap| lap.queued > queued_by) {
                    return laps.spare.clear();
                }
            } else if is_late {
                return sessions::tell(queued_by, Ledger::count_untimed);
            }
            thread::sleep(Duration::from_micros(100));
        }
    }
}

impl Laps {
    fn read_finished(&mut self, clock: &LazyClock) {
        while let Some(lap) = self.unread.front() {
            let duration = clock.duration(&lap.start, &lap.end);
            if duration.as_ref().is_err_and(|cause| cause.is(cudaError::cudaErrorNotReady)) {
                return;
            }
            let Some(Lap { subject, queued, mut start, end }) = self.unread.pop_front() else { return };
            if let Ok(duration) = duration {
                // The two clocks are matched only to a few microseconds, but a stream's work never overlaps.
                let began = clock.place(&mut start, queued, duration).max(self.last_end.unwrap_or(queued));
                self.last_end = Some(began + duration);
                let resident_threads = clock.resident_threads;
                let entry = Entry { subject, track: self.track, start: began, duration, resident_threads };
                sessions::tell(queued, |ledger| ledger.enter(&entry));
            } else {
                sessions::tell(queued, Ledger::count_untimed);
            }
            self.spare.extend([Some(start), Arc::into_inner(end)].into_iter().flatten());
        }
    }
}
