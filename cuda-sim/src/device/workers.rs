//! The threads that run work. Each serves one device for life, sleeps when idle, and is made when none is free,
//! so work that is ready never waits for other work.

use super::task::Task;
use super::turn::{self, Ticket};
use crate::base::{fatal, lock};
use crate::check::report;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};

/// Returns its task if that has now finished. A kernel's task goes on while other workers run its blocks.
type Job = Box<dyn FnOnce() -> Option<Task> + Send>;

struct Crew {
    jobs: VecDeque<(Option<Ticket>, Job)>,
    /// Workers that will look at `jobs` before they sleep.
    looking: usize,
    sleeping: usize,
    /// Sleepers that have been told to wake.
    alarms: usize,
}

static CREWS: [(Mutex<Crew>, Condvar); 64] =
    [const { (Mutex::new(Crew { jobs: VecDeque::new(), looking: 0, sleeping: 0, alarms: 0 }), Condvar::new()) }; 64];

thread_local! {
    static DEVICE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The device that the calling thread serves, if it is a worker.
pub fn device() -> Option<usize> {
    DEVICE.get()
}

/// Runs `job` on a worker of `device`. With a ticket, it runs only in its turn.
pub fn spawn(device: usize, ticket: Option<Ticket>, job: impl FnOnce() -> Option<Task> + Send + 'static) {
    let mut crew = lock(&CREWS[device].0);
    crew.jobs.push_back((ticket, Box::new(job)));
    if crew.jobs.len() <= crew.looking {
        return;
    }
    crew.looking += 1;
    if crew.sleeping > 0 {
        crew.sleeping -= 1;
        crew.alarms += 1;
        CREWS[device].1.notify_one();
    } else if let Err(error) =
        std::thread::Builder::new().name(format!("cuda-sim {device}")).spawn(move || serve(device))
    {
        fatal(&format!("cannot start a thread: {error}"));
    }
}

fn serve(device: usize) {
    DEVICE.set(Some(device));
    let (crew, alarm) = &CREWS[device];
    loop {
        let mut waiting = lock(crew);
        waiting.looking -= 1;
        let Some((ticket, job)) = waiting.jobs.pop_front() else {
            waiting.sleeping += 1;
            alarm.wait_while(waiting, |crew| crew.alarms == 0).unwrap_or_else(PoisonError::into_inner).alarms -= 1;
            continue;
        };
        drop(waiting);
        let has_turn = ticket.map(Ticket::wait).is_some();
        let finished = job();
        if let Some(op) = finished.as_ref().and_then(|task| task.op.as_ref()) {
            op.finish();
        }
        report::attribute_to(None);
        // Counted before the stream goes on, so that its next work stays on this thread.
        lock(crew).looking += 1;
        if let Some(task) = finished {
            (task.on_finish)(task.stream, task.seq);
        }
        if has_turn {
            turn::release();
        }
    }
}
