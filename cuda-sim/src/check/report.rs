//! What the checker finds. A report is printed at once, and kept until the program takes it; one that is never taken
//! fails the process. It holds no address and no time, so it is the same on every run.

use super::caller::Caller;
use crate::base::{CONFIG, Handle, Line, Seq, Status, lock, log};
use crate::memory::region::{self, Region};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

pub const FREED: &str = "access to freed memory";
pub const OUT_OF_BOUNDS: &str = "out-of-bounds access";
pub const READ_ONLY: &str = "write to read-only memory";
pub const SHARED_RACE: &str = "shared-memory race";
pub const UNSET: &str = "read of unset memory";

const MAX_PRINTED: usize = 20;

/// Each kind of error with its lines, which is reported only once however many threads repeat it.
type Key = (&'static str, [Option<Line>; 2]);

/// The work that a report is about, and who queued it. Host code has no stream, and 0 for both numbers.
#[derive(Clone, Copy)]
pub struct Origin {
    pub caller: Caller,
    pub stream: Handle,
    pub seq: Seq,
}

impl Origin {
    pub fn host() -> Self {
        Self { caller: Caller::current(), stream: 0, seq: 0 }
    }
}

pub struct Report {
    pub origin: Origin,
    pub text: String,
    /// The error that a GPU would have given, if the kernel was ended.
    pub fault: Option<Status>,
    /// The memory that the fault left without its results, by start and end.
    spoiled: FxHashMap<(usize, usize), Arc<Region>>,
}

struct Reports {
    printed: FxHashSet<Key>,
    /// By host thread and stream, so that two tests with the same mistake both fail.
    untaken: BTreeMap<(u64, Handle, Key), Report>,
}

static REPORTS: Mutex<Reports> =
    Mutex::new(Reports { printed: FxHashSet::with_hasher(FxBuildHasher), untaken: BTreeMap::new() });

thread_local! {
    static RUNNING: Cell<Option<Origin>> = const { Cell::new(None) };
}

/// Says which work this worker is running, if any.
pub fn attribute_to(origin: Option<Origin>) {
    RUNNING.set(origin);
}

/// Reports an error in the running work, or else in host code. `details` is the text that follows `kind`.
pub fn error(kind: &'static str, mut lines: [Option<Line>; 2], details: impl FnOnce() -> String) {
    lines.sort();
    let origin = RUNNING.get().unwrap_or_else(Origin::host);
    let Reports { printed, untaken } = &mut *lock(&REPORTS);
    untaken.entry((origin.caller.thread, origin.stream, (kind, lines))).or_insert_with(|| {
        let text = format!("{kind}{}", details());
        if !origin.caller.expects_report && printed.len() < MAX_PRINTED && printed.insert((kind, lines)) {
            log(&format!("error: {text}"));
        }
        Report { origin, text, fault: None, spoiled: FxHashMap::default() }
    });
}

/// Says why a kernel was ended, where the error code alone would leave the user guessing.
pub fn fault(text: String) {
    // There is one for each kernel that is ended, so the leak is small.
    if CONFIG.check { error(text.leak(), [None; 2], String::new) } else { log(&text) }
}

/// Notes that `status` ended the running kernel, and left its device usable. `kernel` is its name.
pub fn contained_fault(status: Status, kernel: &str) {
    let mark = || {
        let (seq, mut reports) = (RUNNING.get().map(|origin| origin.seq), lock(&REPORTS));
        let own = reports.untaken.values_mut().filter(|report| Some(report.origin.seq) == seq);
        own.map(|report| report.fault = Some(status)).count()
    };
    if mark() == 0 {
        error("fault", [None; 2], || format!(" in kernel `{kernel}`: {}", status.name_and_text().1.to_string_lossy()));
        mark();
    }
}

/// The fault that ended a kernel of `stream`, if the program has not yet been told of it.
pub fn untaken_fault(stream: Handle) -> Option<Status> {
    lock(&REPORTS).untaken.values().filter(|report| report.origin.stream == stream).find_map(|report| report.fault)
}

/// Says whether work depends on a fault that the program has not been told of: it uses spoiled memory, or is a kernel
/// that the same thread queued behind the fault. Its thread then gets the report too, and what it writes is spoiled.
pub fn inherit_faults(origin: Origin, uses: &[(Range<usize>, bool)], is_kernel: bool) -> bool {
    let (untaken, queue) = (&mut lock(&REPORTS).untaken, (origin.caller.thread, origin.stream));
    let is_used = |(&(start, end), region): (&(usize, usize), &Arc<Region>)| {
        region.is_mapped() && uses.iter().any(|(bytes, _)| start.max(bytes.start) < end.min(bytes.end))
    };
    let faults: Vec<_> = (untaken.iter().filter(|(_, report)| report.fault.is_some()))
        .filter(|(key, report)| is_kernel && (key.0, key.1) == queue || report.spoiled.iter().any(is_used))
        .map(|(&key, report)| (key, report.text.clone(), report.fault))
        .collect();
    for (key, text, fault) in faults.iter().cloned() {
        let key = if key.0 == queue.0 { key } else { (queue.0, queue.1, key.2) };
        let report = untaken.entry(key).or_insert(Report { origin, text, fault, spoiled: FxHashMap::default() });
        let written = uses.iter().filter(|(_, writes)| *writes);
        report.spoiled.extend(written.filter_map(|(at, _)| Some(((at.start, at.end), region::find(at.start)?))));
    }
    !faults.is_empty()
}

/// Notes that the memory in `bytes` goes to a new use, which earlier faults have not spoiled.
pub fn forget_faults(bytes: Range<usize>) {
    lock(&REPORTS).untaken.values_mut().for_each(|report| report.spoiled.retain(|at, _| !bytes.contains(&at.0)));
}

/// Hands over the reports that `is_wanted` picks, in the order of their work.
pub fn take(is_wanted: impl Fn(&Origin) -> bool) -> Vec<Report> {
    let untaken = &mut lock(&REPORTS).untaken;
    let keys: Vec<_> = untaken.iter().filter(|(_, report)| is_wanted(&report.origin)).map(|(&key, _)| key).collect();
    let mut taken: Vec<_> = keys.iter().filter_map(|key| untaken.remove(key)).collect();
    taken.sort_by_key(|report| report.origin.seq);
    taken
}

/// How many different errors the program has not taken.
pub fn count() -> usize {
    lock(&REPORTS).untaken.keys().map(|key| key.2).collect::<FxHashSet<_>>().len()
}

/// Where in a region something happened.
pub fn place(region: &Region, offset: isize) -> String {
    format!(", at byte {offset} of {}", region.describe())
}
