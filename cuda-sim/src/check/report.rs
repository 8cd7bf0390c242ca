//! What the checker finds. A report is printed at once, and kept until the program takes it; one that is never taken
//! fails the process. It holds no address and no time, so it is the same on every run.

use super::caller::Caller;
use crate::base::{CONFIG, Handle, Line, Seq, Status, lock, log};
use crate::memory::region::Region;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

pub const FREED: &str = "access to freed memory";
pub const OUT_OF_BOUNDS: &str = "out-of-bounds access";
pub const READ_ONLY: &str = "write to read-only memory";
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
    /// Whether one thread queued both on one stream.
    pub fn shares_queue(&self, other: &Self) -> bool {
        (self.caller.thread, self.stream) == (other.caller.thread, other.stream)
    }
}

pub struct Report {
    pub origin: Origin,
    pub text: String,
    /// The error that a GPU would have given, if the kernel was ended.
    pub fault: Option<Status>,
}

struct Reports {
    printed: BTreeSet<Key>,
    /// By host thread and stream, so that two tests with the same mistake both fail.
    untaken: BTreeMap<(u64, Handle, Key), Report>,
}

static REPORTS: Mutex<Reports> = Mutex::new(Reports { printed: BTreeSet::new(), untaken: BTreeMap::new() });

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
    let origin = RUNNING.get().unwrap_or_else(|| Origin { caller: Caller::current(), stream: 0, seq: 0 });
    let Reports { printed, untaken } = &mut *lock(&REPORTS);
    untaken.entry((origin.caller.thread, origin.stream, (kind, lines))).or_insert_with(|| {
        let text = format!("{kind}{}", details());
        if !origin.caller.expects_report && printed.len() < MAX_PRINTED && printed.insert((kind, lines)) {
            log(&format!("error: {text}"));
        }
        Report { origin, text, fault: None }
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

/// The fault that ended a kernel which `is_wanted` picks, if the program has not yet been told of it.
pub fn untaken_fault(is_wanted: impl Fn(&Origin) -> bool) -> Option<Status> {
    lock(&REPORTS).untaken.values().filter(|report| is_wanted(&report.origin)).find_map(|report| report.fault)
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
    lock(&REPORTS).untaken.keys().map(|key| key.2).collect::<BTreeSet<_>>().len()
}

/// Where in a region something happened.
pub fn place(region: &Region, offset: isize) -> String {
    format!(", at byte {offset} of {}", region.describe())
}
