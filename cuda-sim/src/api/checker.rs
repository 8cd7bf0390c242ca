//! The checker's interface for `cuda-safe`, which reaches it through `cuda-sys`. It can change in any release.

use crate::base::config::{CHECKS_BY_DEFAULT, CONFIG};
use crate::check::{arguments, report};
use crate::device::guard::{self, Guard};
use crate::host::guard::RuntimeGuard;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

pub use crate::check::arguments::Slice;
pub use crate::check::caller::Caller;
pub use crate::check::report::forget_faults;
pub use crate::device::guard::{clear_guard_fault, guard_fault};

/// Reports that the program has taken, so that they no longer set its exit status.
pub struct Findings {
    /// One after the other, each on lines of its own.
    pub text: String,
    /// The `cudaError_t` that a GPU would have given, if a kernel was ended.
    pub fault: Option<u32>,
}

thread_local! {
    /// The stream of this thread's latest [`launch`].
    static LAUNCHED_ON: Cell<usize> = const { Cell::new(0) };
}

/// Turns checking on, unless `CUDA_SIM_CHECK` is set. It must come before any other use of the simulator.
pub extern "C" fn check_by_default() {
    CHECKS_BY_DEFAULT.store(true, Relaxed);
}

/// Whether kernels are checked.
pub fn is_on() -> bool {
    CONFIG.check
}

/// Runs `enqueue`, which launches kernels on `stream`. When checking, each must stay inside `slices`, and a
/// fault ends only that kernel: the caller learns of it through [`take`].
pub fn launch<R>(stream: usize, slices: impl Iterator<Item = Slice>, enqueue: impl FnOnce() -> R) -> R {
    LAUNCHED_ON.set(stream);
    let guard = guard::declare(None);
    let slices: Vec<_> = if CONFIG.check || guard.is_some() { slices.collect() } else { Vec::new() };
    guard::declare(guard.map(|guard| guard.with_places(&slices)));
    arguments::declare(CONFIG.check.then_some(slices));
    let outcome = enqueue();
    arguments::declare(None);
    outcome
}

/// Runs `enqueue`. With the address of a record and a tag, the kernel that it [launches](launch) is from the source front end,
/// and is guarded: it is ended before it leaves its slices, and [`guard_fault`] then says why. `may_write` has its
/// permission for each parameter's slice.
pub fn guarded<R>(
    record_and_tag: Option<(usize, u64)>,
    may_write: impl Iterator<Item = bool>,
    enqueue: impl FnOnce() -> R,
) -> R {
    guard::declare(record_and_tag.map(|(record, tag)| Guard {
        record,
        tag,
        slices: may_write.map(|writes| Slice::parameter(0, 0, writes)).collect(),
    }));
    let outcome = enqueue();
    guard::declare(None);
    outcome
}

/// Makes the caller's next [`take`] return any fault that left `bytes` without their results. Says whether there is one.
pub fn inherit_faults(bytes: Range<usize>) -> bool {
    report::inherit_faults(report::Origin::host(), &[(bytes, false)], false)
}

/// Takes the reports on work that the host has seen end, if the caller queued it.
///
/// A thread that has waited for `stream` also gets the reports on other threads' work there, unless its own latest
/// launch was on that stream. The exception keeps tests that share a stream from getting each other's reports.
pub fn take(stream: Option<usize>) -> Option<Findings> {
    if report::count() == 0 {
        return None;
    }
    let (thread, runtime) = (Caller::current().thread, RuntimeGuard::open());
    let adopted = stream.filter(|&stream| stream != LAUNCHED_ON.get());
    findings(report::take(|origin| {
        (origin.caller.thread == thread || Some(origin.stream) == adopted)
            && runtime.order.knows(origin.stream, origin.seq)
    }))
}

/// Runs `body` without printing its reports, waits for the work that it queued, and takes those that are left.
pub fn expecting<R>(body: impl FnOnce() -> R) -> (R, Option<Findings>) {
    let caller = Caller { expects_report: true, ..Caller::current() };
    let outcome = caller.act(body);
    let mut runtime = RuntimeGuard::open();
    runtime.tails(None).iter().for_each(|tail| runtime.stall(tail));
    (outcome, findings(report::take(|origin| origin.caller.thread == caller.thread && origin.caller.expects_report)))
}

fn findings(reports: Vec<report::Report>) -> Option<Findings> {
    let fault = reports.iter().find_map(|report| report.fault).map(|status| status.0);
    let text = reports.into_iter().map(|report| report.text).reduce(|all, next| all + "\n" + &next)?;
    Some(Findings { text, fault })
}
