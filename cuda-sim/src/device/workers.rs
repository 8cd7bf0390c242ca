//! The threads that run work. Each belongs to one device, and sleeps when idle. A new one starts when none is free, so
//! work that is ready never waits for other work.

use super::task::Task;
use super::turn::{self, Ticket};
use crate::base::{fatal, lock};
use crate::check::report;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};

/// Returns its task if that has now finished. A kernel's task goes on while other workers run its blocks.
type Job = Box<dyn FnOnce() -> Option<Task> + Send>;

struct WorkerPool {
    jobs: VecDeque<(Option<Ticket>, Job)>,
    /// Workers that are awake without a job. Each checks `jobs` before it sleeps.
    searching: usize,
    sleeping: usize,
    /// Sleepers that have been told to wake.
    wakeups: usize,
}

/// By device.
static POOLS: [(Mutex<WorkerPool>, Condvar); 64] = [const {
    (Mutex::new(WorkerPool { jobs: VecDeque::new(), searching: 0, sleeping: 0, wakeups: 0 }), Condvar::new())
}; 64];

thread_local! {
    static DEVICE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The device that the calling thread serves, if it is a worker.
pub fn device() -> Option<usize> {
    DEVICE.get()
}

/// Runs `job` on a worker of `device`. With a ticket, it runs only in its turn.
pub fn spawn(device: usize, ticket: Option<Ticket>, job: impl FnOnce() -> Option<Task> + Send + 'static) {
    let mut pool = lock(&POOLS[device].0);
    pool.jobs.push_back((ticket, Box::new(job)));
    if pool.jobs.len() <= pool.searching {
        return;
    }
    pool.searching += 1;
    if pool.sleeping > 0 {
        pool.sleeping -= 1;
        pool.wakeups += 1;
        POOLS[device].1.notify_one();
    } else if let Err(error) =
        std::thread::Builder::new().name(format!("cuda-sim {device}")).spawn(move || serve(device))
    {
        fatal(&format!("cannot start a thread: {error}"));
    }
}

fn serve(device: usize) {
    DEVICE.set(Some(device));
    let (pool, wakeup) = &POOLS[device];
    loop {
        let mut state = lock(pool);
        state.searching -= 1;
        let Some((ticket, job)) = state.jobs.pop_front() else {
            state.sleeping += 1;
            wakeup.wait_while(state, |pool| pool.wakeups == 0).unwrap_or_else(PoisonError::into_inner).wakeups -= 1;
            continue;
        };
        drop(state);
        let has_turn = ticket.map(Ticket::wait).is_some();
        let finished = job();
        if let Some(op) = finished.as_ref().and_then(|task| task.op.as_ref()) {
            op.finish();
        }
        report::attribute_to(None);
        // This worker counts as free before the stream goes on, so that the stream's next work wakes no other.
        lock(pool).searching += 1;
        if let Some(task) = finished {
            (task.on_finish)(task.stream, task.seq);
        }
        if has_turn {
            turn::release();
        }
    }
}
