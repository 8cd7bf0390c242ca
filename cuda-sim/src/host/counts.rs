//! Counts of calls and live objects for `CUDA_SIM_REPORT`, and the failures that `CUDA_SIM_FAIL` injects.

use super::Runtime;
use crate::base::{CONFIG, Result, Status};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct Counts {
    calls: BTreeMap<&'static str, u64>,
    total: u64,
    injected: Vec<&'static str>,
    pub contexts: BTreeSet<usize>,
    /// Calls that freed or destroyed something that was not live.
    pub bad_frees: u64,
}

impl Runtime {
    /// Counts a call, and fails it if `CUDA_SIM_FAIL` says so.
    pub fn count(&mut self, function: &'static str) -> Result {
        if !CONFIG.report && CONFIG.failures.is_empty() {
            return Ok(());
        }
        let counts = &mut self.counts;
        let calls = counts.calls.entry(function).or_default();
        (*calls, counts.total) = (*calls + 1, counts.total + 1);
        let Some(failure) = CONFIG.failures.iter().find(|failure| match &failure.function {
            Some(name) => name == function && failure.call.is_none_or(|call| call == *calls),
            None => failure.call.is_none_or(|call| call == counts.total),
        }) else {
            return Ok(());
        };
        counts.injected.push(function);
        if failure.status.is_sticky() && CONFIG.init_error.is_none() {
            self.context(super::CURRENT_DEVICE.get()).device.poison(failure.status);
        }
        Err(failure.status)
    }

    /// Passes on the lookup of something that is about to be freed, counting a miss.
    pub fn count_free<T>(&mut self, found: Option<T>, error: Status) -> Result<T> {
        self.counts.bad_frees += u64::from(found.is_none());
        found.ok_or(error)
    }

    /// The lines that `CUDA_SIM_REPORT` prints at exit.
    pub fn report(&self) -> Vec<String> {
        let counts = &self.counts;
        let mut lines = vec![format!("calls * {}", counts.total)];
        lines.extend(counts.calls.iter().map(|(function, calls)| format!("calls {function} {calls}")));
        lines.extend(counts.injected.iter().map(|function| format!("injected {function}")));
        let streams = self.streams.values().filter(|stream| stream.is_created() && !stream.is_destroyed).count();
        let pools = self.pools.values().filter(|pool| !pool.is_destroyed).count() - self.contexts.len();
        let graphs = self.graphs.len() + self.executables.len();
        let objects = [("streams", streams), ("events", self.events.len()), ("graphs", graphs), ("pools", pools)];
        lines.extend(
            self.heap.live_counts().into_iter().chain(objects).map(|(kind, count)| format!("live {kind} {count}")),
        );
        lines.push(format!("bad-frees {}", counts.bad_frees));
        lines.push(counts.contexts.iter().fold("contexts".into(), |line, device| format!("{line} {device}")));
        lines
    }
}
