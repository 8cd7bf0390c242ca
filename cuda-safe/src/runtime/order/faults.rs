//! Which guarded launches a stream's work depends on.
//!
//! A guarded kernel's fault leaves the device usable, so CUDA knows nothing of it, and later work runs on wrong input. So
//! a stream lists the records of its own launches, and takes over those of any work that it is ordered after. Each wait
//! that tells the program of results asks the list, and a stream reports each fault once.
//!
//! Until it has, the work from the failed launch on does not count as completed, even if an inner wait has seen it end. So
//! its uses stay in their trackers, and pass the fault to the next stream that has the same memory.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::Timeline;
use crate::base::{Attempt, lock};
use crate::runtime::RawEvent;
use crate::runtime::guard::{Record, Stock, verdict};

/// Past this many steps the oldest two are merged. That can pass a fault to work just before it, and never drops one.
const MAX_STEPS: usize = 64;

#[derive(Default)]
pub(super) struct Faults {
    /// The address of the record for the stream's next launch, or 0 if that must take one.
    current: Arc<AtomicUsize>,
    /// How many threads have read `current`, and have no ticket for their launch yet.
    launching: AtomicUsize,
    /// Whether `entries` has any, so that other streams need not lock it.
    has_entries: AtomicBool,
    entries: Mutex<Vec<Entry>>,
}

struct Entry {
    record: Arc<Record>,
    /// In each pair, this stream's work from the first ticket on depends on the record's launches up to the second. It is
    /// `None` for a record of the stream's own, where the two are the same.
    steps: Option<Vec<(u64, u64)>>,
}

impl Entry {
    /// The last of the record's launches that the work up to `ticket` depends on.
    fn reach(&self, ticket: u64) -> Option<u64> {
        let Some(steps) = &self.steps else { return Some(ticket) };
        steps.iter().filter(|(from, _)| *from <= ticket).map(|&(_, launch)| launch).max()
    }
}

/// The guarded launches that one point of a stream depends on, less those whose fault the stream had reported by then.
#[derive(Clone, Default)]
pub(crate) struct Dependencies {
    timeline: u64,
    /// Each record, with the last of its launches.
    launches: Vec<(Arc<Record>, u64)>,
}

impl Dependencies {
    /// Returns their faults. The answer is final once their work has ended.
    pub(crate) fn check(&self) -> Attempt<()> {
        verdict(self.launches.iter().filter_map(|(record, launch)| record.fault_by(*launch)))
    }

    /// [`Self::check`] for a caller that gives the error to the program. It counts as the stream's report of all of them.
    pub(crate) fn report(&self) -> Attempt<()> {
        Self::report_all(std::slice::from_ref(self))
    }

    /// [`Self::report`] for the points of several streams.
    pub(super) fn report_all(all: &[Self]) -> Attempt<()> {
        let launches = all.iter().flat_map(|point| point.launches.iter().map(|launch| (point.timeline, launch)));
        verdict(launches.filter_map(|(timeline, (record, launch))| {
            record.fault_by(*launch).inspect(|_| record.note_reported(Some(timeline)))
        }))
    }
}

/// A guarded launch that is being queued. It must live until the launch has its ticket.
pub(crate) struct Launching<'a> {
    faults: &'a Faults,
    /// The address of its record.
    pub(crate) record: usize,
    /// Its ticket, or an earlier one if another thread gets in between.
    pub(crate) ticket: u64,
}

impl Drop for Launching<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.faults.launching.fetch_sub(1, SeqCst);
    }
}

impl Timeline {
    #[inline(always)]
    pub(crate) fn begin_guarded_launch(&self) -> Attempt<Launching<'_>> {
        let faults = &self.faults;
        faults.launching.fetch_add(1, SeqCst);
        let mut launch = Launching { faults, record: faults.current.load(SeqCst), ticket: self.last_ticket() + 1 };
        if launch.record == 0 {
            launch.record = self.take_record()?;
        }
        Ok(launch)
    }

    #[cold]
    #[inline(never)]
    fn take_record(&self) -> Attempt<usize> {
        self.device().select()?;
        let record = Stock::of(self.context()).take(self.context(), self.faults.current.clone())?;
        let (address, mut entries) = (record.address(), lock(&self.faults.entries));
        // Another thread may have been first.
        if let Err(other) = self.faults.current.compare_exchange(0, address, SeqCst, SeqCst) {
            return Ok(other);
        }
        entries.push(Entry { record, steps: None });
        self.faults.has_entries.store(true, SeqCst);
        Ok(address)
    }

    /// The record of the launches that this stream has captured.
    pub(crate) fn captured_record(&self) -> Option<Arc<Record>> {
        lock(&self.faults.entries).first().map(|entry| entry.record.clone())
    }

    /// Whether any of its work is guarded, or depends on work that is and may be unfinished.
    #[inline]
    pub(crate) fn may_have_faults(&self) -> bool {
        self.faults.has_entries.load(SeqCst)
    }

    /// Those of the work up to `ticket`.
    pub(crate) fn dependencies(&self, ticket: u64) -> Dependencies {
        let mut all = Dependencies { timeline: self.id(), launches: Vec::new() };
        if self.may_have_faults() {
            let entries = lock(&self.faults.entries);
            let unreported = entries.iter().filter(|entry| !entry.record.is_reported_by(self.id()));
            all.launches.extend(unreported.filter_map(|entry| Some((entry.record.clone(), entry.reach(ticket)?))));
        }
        all
    }

    /// Makes the stream's next operation, and all later ones, depend on these too. The wait for them is queued already, so
    /// whatever waits for that operation's ticket also waits for them.
    pub(crate) fn inherit(&self, earlier: &Dependencies) {
        earlier.launches.iter().for_each(|(record, launch)| self.depend_on(record, *launch));
    }

    /// [`Self::inherit`] for the launches of one record, up to the ticket `launch`.
    pub(crate) fn depend_on(&self, record: &Arc<Record>, launch: u64) {
        let mut entries = lock(&self.faults.entries);
        let step = (self.last_ticket() + 1, launch);
        match entries.iter_mut().find(|entry| Arc::ptr_eq(&entry.record, record)) {
            None => entries.push(Entry { record: record.clone(), steps: Some(vec![step]) }),
            Some(Entry { steps: None, .. }) => {}
            // A step that adds no launch is listed too: a graph's record is in use until its latest launch has ended.
            Some(Entry { steps: Some(steps), .. }) => {
                if steps.len() == MAX_STEPS {
                    let next = steps.remove(1);
                    steps[0].1 = steps[0].1.max(next.1);
                }
                steps.push(step);
            }
        }
        self.faults.has_entries.store(true, SeqCst);
    }

    /// Returns, once, any fault that the stream's work is known to depend on. Each public wait calls this once it has
    /// succeeded. Inner waits must not, since they may drop their errors.
    #[inline]
    pub(crate) fn report_faults(&self) -> Attempt<()> {
        if self.may_have_faults() { self.dependencies(u64::MAX).report() } else { Ok(()) }
    }

    /// [`Self::report_faults`] for data that is about to go where no later wait of ours covers it. It waits if it must.
    pub(crate) fn confirm_guarded_work(&self) -> Attempt<()> {
        if self.may_have_faults() {
            wait!(self.synchronize(), "guard_faults::").and_then(|()| self.report_faults())
        } else {
            Ok(())
        }
    }

    /// Lets go of what only the work up to `ticket` needed, which has ended. Returns false, and does nothing, if that work has a
    /// fault to report.
    pub(super) fn retire_records(&self, ticket: u64) -> bool {
        if !self.may_have_faults() {
            return true;
        }
        let (faults, mut entries) = (&self.faults, lock(&self.faults.entries));
        let is_unreported = |entry: &Entry| {
            entry.reach(ticket).is_some_and(|launch| entry.record.fault_by(launch).is_some())
                && !entry.record.is_reported_by(self.id())
        };
        if mutant!(entries.iter().any(is_unreported), false, "guard_faults::") {
            return false;
        }
        entries.retain_mut(|Entry { record, steps }| match steps {
            // The order of these matters: a launch that began before the report has either no ticket yet, or a later one.
            None => !(record.is_reported_by(self.id()) && faults.launching.load(SeqCst) == 0 && self.is_latest(ticket)),
            Some(steps) => {
                steps.retain(|&(from, _)| from > ticket);
                !steps.is_empty()
            }
        });
        faults.has_entries.store(!entries.is_empty(), SeqCst);
        true
    }

    /// Gives up the records of an idle stream, ahead of the exit. A variable's tracker can keep a timeline for ever, and leak
    /// checkers would blame the program for its record.
    pub(crate) fn release_records(&self) {
        let (faults, mut entries) = (&self.faults, lock(&self.faults.entries));
        // In this order: a launch that still got the record has either no ticket yet, or an unfinished one.
        faults.current.store(0, SeqCst);
        if faults.launching.load(SeqCst) == 0 && !self.has_unconfirmed_work() {
            entries.clear();
            faults.has_entries.store(false, SeqCst);
        }
    }

    /// Comes before a stream with unfinished work is destroyed, since that work may still write its records.
    pub(super) fn leave_records(&self) {
        let records: Vec<_> = lock(&self.faults.entries).drain(..).map(|entry| entry.record).collect();
        if !records.is_empty() {
            match RawEvent::untimed(self.device()).and_then(|end| end.record(self).map(|()| end)) {
                Ok(end) => Stock::of(self.context()).keep_until(end, records),
                Err(_) => std::mem::forget(records),
            }
        }
    }
}
