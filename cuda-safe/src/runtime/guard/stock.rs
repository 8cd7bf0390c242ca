//! A device's records. One is used again once no launch can write it, nothing can ask after it, and any fault in it has been
//! seen. So a fault that no stream reports is still here for a wait for the device, or for the exit.

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use super::record::{Record, Slot};
use super::verdict;
use crate::base::{Attempt, lock};
use crate::runtime::{Context, RawEvent};

/// The fewest records that are made between two searches for those that can be used again.
const SWEEP_EVERY: usize = 32;

#[derive(Default)]
pub(crate) struct Stock(Mutex<State>);

#[derive(Default)]
struct State {
    free: Vec<Slot>,
    in_use: Vec<Arc<Record>>,
    /// The length of `in_use` at which it is next swept.
    sweep_at: usize,
    /// The records of streams that were dropped with work left, each list behind an event for the end of that work.
    left_behind: Vec<(RawEvent, Vec<Arc<Record>>)>,
}

impl Stock {
    pub(crate) fn of(context: &Context) -> Arc<Self> {
        context.lasting_value()
    }

    /// An empty record, whose address a stream will keep in `current`. It may select any device.
    pub(crate) fn take(&self, context: &Context, current: Arc<AtomicUsize>) -> Attempt<Arc<Record>> {
        let mut state = lock(&self.0);
        let slot = loop {
            match state.free.pop() {
                Some(slot) => break slot,
                None => {
                    // The allocation may have to free idle memory, and so drop streams that come here.
                    drop(state);
                    let page = Slot::allocate(context.device)?;
                    state = lock(&self.0);
                    state.free.extend(page);
                }
            }
        };
        Ok(state.add(Record::new(Arc::new(slot), current)))
    }

    /// An empty record at the address of `old`, for a graph, whose launches have that built in. None of them is unfinished.
    pub(crate) fn renew(&self, old: &Record) -> Arc<Record> {
        lock(&self.0).add(old.successor())
    }

    /// Keeps `records` out of use until `end` has happened.
    pub(crate) fn keep_until(&self, end: RawEvent, records: Vec<Arc<Record>>) {
        lock(&self.0).left_behind.push((end, records));
    }

    /// Returns the faults that the program has not been given, which from now on count as seen.
    pub(crate) fn report_unseen(&self) -> Attempt<()> {
        let state = lock(&self.0);
        let unseen = state.in_use.iter().filter(|record| !record.is_seen());
        verdict(unseen.filter_map(|record| record.fault_by(u64::MAX).inspect(|_| record.note_reported(None))))
    }
}

impl State {
    fn add(&mut self, record: Record) -> Arc<Record> {
        if self.in_use.len() + self.left_behind.len() >= self.sweep_at {
            self.sweep();
        }
        let record = Arc::new(record);
        self.in_use.push(record.clone());
        record
    }

    fn sweep(&mut self) {
        self.left_behind.retain(|(end, _)| !matches!(end.is_done(), Ok(true)));
        let is_done_with = |record: &mut Arc<Record>| {
            Arc::get_mut(record).is_some_and(|it| it.is_seen() || it.fault_by(u64::MAX).is_none())
        };
        let done = self.in_use.extract_if(.., is_done_with);
        self.free.extend(done.filter_map(|record| Arc::into_inner(record)?.into_slot()));
        self.sweep_at = SWEEP_EVERY + 2 * (self.in_use.len() + self.left_behind.len());
    }
}
