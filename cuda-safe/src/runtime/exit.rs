//! The end of the process. It waits for queued work and callbacks, and fails if one of them went wrong unseen.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, panic, thread};

use crate::base::{Attempt, ErrorKind, exit_gate, fork, os, refuse, retry_once};
use crate::runtime::guard::Stock;
use crate::runtime::{Context, callback_threads, deferred, started_contexts};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const FAILURE: i32 = 1;

/// Call this once a context has started. Handlers run in reverse order, so ours then runs while the runtime still works.
pub(crate) fn register() -> Attempt<()> {
    static REGISTER: Once = Once::new();
    longest_wait()?;
    REGISTER.call_once(|| os::at_exit(at_exit));
    Ok(())
}

/// Call this once a library has started. Our handler then runs before that library's, which free what its calls and its
/// handles need.
pub(crate) fn run_first() {
    os::at_exit(at_exit);
}

fn longest_wait() -> Attempt<Duration> {
    let Some(text) = env::var_os("CUDA_SAFE_EXIT_WAIT").filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_WAIT);
    };
    let seconds = text.to_str().and_then(|text| text.trim().parse().ok()).filter(|&seconds: &f64| seconds > 0.0);
    match seconds {
        Some(seconds) => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        None => refuse(
            ErrorKind::InvalidInput,
            format!("CUDA_SAFE_EXIT_WAIT is {text:?}. Set it to a number of seconds above 0, or to `inf`"),
        ),
    }
}

extern "C" fn at_exit() {
    static FINISHED: AtomicBool = AtomicBool::new(false);
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if fork::is_forked() || HAS_BEGUN.swap(true, Ordering::AcqRel) {
        return;
    }
    // CUDA's waits take no time limit, so another thread keeps it.
    let limit = longest_wait().unwrap_or(DEFAULT_WAIT);
    let _ = thread::Builder::new().name("cuda-safe-exit".into()).spawn(move || {
        thread::sleep(limit);
        if !FINISHED.load(Ordering::Acquire) {
            give_up(limit);
        }
    });

    let mut problems = Vec::new();
    // The second round is for the work that the destructors of context values queue in the first.
    for _ in 0..2 {
        callback_threads::wait_for_callbacks();
        problems.extend(started_contexts().filter_map(finish_work));
        problems.extend(started_contexts().filter_map(unseen_guard_fault));
        // Leak checkers would blame the program for what is kept for reuse.
        deferred::free_all();
        if panic::catch_unwind(|| started_contexts().for_each(Context::release_all_values)).is_err() {
            problems.push("the destructor of a context value panicked".into());
        }
    }
    problems.extend(callback_threads::unseen_panics());
    exit_gate::stop_other_threads_calls();
    FINISHED.store(true, Ordering::Release);

    if !problems.is_empty() {
        problems.iter().for_each(|problem| say(problem));
        os::change_exit_status(FAILURE);
    }
}

/// Waits for the work whose end the program has not seen, which also prints its `printf`s, and describes an unseen fault.
fn finish_work(context: &'static Context) -> Option<String> {
    let cause = context.has_unconfirmed_work().then(|| retry_once(|| wait!(context.synchronize(), "exit::")))?.err()?;
    let operation = format!("finish the work left on {} at the exit", context.device);
    cause.is_unseen_fault().then(|| cause.during(operation).to_string())
}

fn unseen_guard_fault(context: &'static Context) -> Option<String> {
    let faults = Stock::of(context).report_unseen().err()?;
    Some(faults.during(format!("finish the work left on {} at the exit", context.device)).to_string())
}

fn give_up(limit: Duration) -> ! {
    let what = match callback_threads::unfinished() {
        0 => "work on a device".into(),
        count => format!("{count} callback(s), or the work before them,"),
    };
    say(&format!(
        "the exit gave up waiting for {what} after {limit:?}. Wait for it before the program ends, or set \
         CUDA_SAFE_EXIT_WAIT to more seconds"
    ));
    // The runtime's own handler would wait too.
    os::exit_at_once(FAILURE)
}

fn say(problem: &str) {
    os::say(&format!("cuda-safe: error: {problem}\n"));
}
