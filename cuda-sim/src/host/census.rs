//! The life of the process: the notice at the start, counts of calls, injected failures, and the verdict at exit.

use super::Runtime;
use super::session::Session;
use crate::base::config::CONFIG;
use crate::base::error::{Result, Status, require};
use crate::base::{exit_now, log};
use crate::check;
use crate::device::{output, workers};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// The exit status after a report. It is ThreadSanitizer's.
const REPORTED: i32 = 66;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Census {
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
        let census = &mut self.census;
        let calls = census.calls.entry(function).or_default();
        (*calls, census.total) = (*calls + 1, census.total + 1);
        let Some(failure) = CONFIG.failures.iter().find(|failure| match &failure.function {
            Some(name) => name == function && failure.call.is_none_or(|call| call == *calls),
            None => failure.call.is_none_or(|call| call == census.total),
        }) else {
            return Ok(());
        };
        census.injected.push(function);
        if failure.status.is_sticky() && CONFIG.refusal.is_none() {
            self.context(super::CURRENT_DEVICE.get()).device.poison(failure.status);
        }
        Err(failure.status)
    }

    /// Passes on the lookup of something that is about to be freed, counting a miss.
    pub fn count_free<T>(&mut self, found: Option<T>, error: Status) -> Result<T> {
        self.census.bad_frees += u64::from(found.is_none());
        found.ok_or(error)
    }

    fn report(&self) -> Vec<String> {
        let census = &self.census;
        let mut lines = vec![format!("calls * {}", census.total)];
        lines.extend(census.calls.iter().map(|(function, calls)| format!("calls {function} {calls}")));
        lines.extend(census.injected.iter().map(|function| format!("injected {function}")));
        let streams = self.streams.values().filter(|stream| stream.is_created() && !stream.is_destroyed).count();
        let pools = self.pools.values().filter(|pool| !pool.is_destroyed).count() - self.contexts.len();
        let graphs = self.graphs.len() + self.executables.len();
        let objects = [("streams", streams), ("events", self.events.len()), ("graphs", graphs), ("pools", pools)];
        lines.extend(self.heap.census().into_iter().chain(objects).map(|(kind, count)| format!("live {kind} {count}")));
        lines.push(format!("bad-frees {}", census.bad_frees));
        lines.push(census.contexts.iter().fold("contexts".into(), |line, device| format!("{line} {device}")));
        lines
    }
}

/// Begins every call. A forked child has none of the worker threads, and the real runtime refuses it too.
pub fn enter() -> Result {
    static START: Once = Once::new();
    require(!IS_FORKED.load(Relaxed), Status::INITIALIZATION_ERROR)?;
    START.call_once(|| {
        check::host::IS_ON.store(CONFIG.check, Relaxed);
        let checking = if CONFIG.check { ", with checking on (CUDA_SIM_CHECK=0 is faster)" } else { "" };
        let advice = match ["/proc/driver/nvidia/version", "/dev/nvidiactl"].iter().any(|path| Path::new(path).exists()) {
            true => ". This machine has an NVIDIA driver. To use its GPU, build with a CUDA toolkit (set CUDA_HOME, or run `cuda-safe toolkit`) and CUDA_SAFE_BACKEND=gpu, or with nvcc",
            false => "",
        };
        log(&format!("running on a CPU simulator{checking}, not on a GPU{advice}"));
        // SAFETY: both handlers are functions that stay loaded for as long as they are registered.
        unsafe {
            libc::atexit(at_exit);
            libc::pthread_atfork(None, None, Some(in_child));
        }
    });
    Ok(())
}

extern "C" fn in_child() {
    IS_FORKED.store(true, Relaxed);
}

extern "C" fn at_exit() {
    if IS_FORKED.load(Relaxed) {
        return;
    }
    let mut session = Session::open();
    if CONFIG.check && workers::device().is_none() {
        // Work that nobody waited for is checked too, or its reports would come only by luck.
        session.drain(Duration::from_secs(5));
        if !session.is_idle() {
            log("work that nobody waited for was still running 5 seconds after the program's end, and is not checked");
        }
    }
    output::flush();
    if CONFIG.report {
        session.report().iter().for_each(|line| log(&format!("report: {line}")));
    }
    if let count @ 1.. = check::report::count() {
        log(&format!("the run failed, with {count} error{}", if count == 1 { "" } else { "s" }));
        exit_now(REPORTED);
    }
}
