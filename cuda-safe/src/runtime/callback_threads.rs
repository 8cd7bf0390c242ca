//! The threads that run callbacks and wakers. They start on first use and sleep when idle.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::{io, mem, thread};

use cuda_sys::cudaError;

use crate::base::{Attempt, ErrorKind, lock, os, refuse};

/// What to run, and the status to run it with.
pub(crate) struct Job {
    run: Box<dyn FnOnce(cudaError) + Send>,
    pub(crate) status: cudaError,
    /// Dropped last, once the job has run and any panic is counted.
    _awaited: Option<Awaited>,
}

/// Two idle threads are kept, so that one is still free when the other takes a job that blocks.
const MAX_IDLE: usize = 2;

thread_local! {
    /// Whether this thread runs users' callbacks, or is working for the one that does.
    pub(crate) static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Threads {
    /// Whether jobs run one at a time. Otherwise no job waits for another to end.
    pub(crate) in_order: bool,
    jobs: Mutex<Option<Sender<Job>>>,
}

pub(crate) static CALLBACKS: Threads = Threads { in_order: true, jobs: Mutex::new(None) };
/// A waker may poll its task in place, and that task may block until a later job has run.
pub(crate) static WAKERS: Threads = Threads { in_order: false, jobs: Mutex::new(None) };

impl Threads {
    pub(crate) fn job(&self, run: impl FnOnce(cudaError) + Send + 'static) -> Job {
        Job { run: Box::new(run), status: cudaError::cudaSuccess, _awaited: self.in_order.then(Awaited::new).flatten() }
    }

    pub(crate) fn sender(&self) -> Attempt<Sender<Job>> {
        let mut jobs = lock(&self.jobs);
        if let Some(sender) = &*jobs {
            return Ok(sender.clone());
        }
        let (sender, receiver) = mpsc::channel();
        match Arc::new(Queue { in_order: self.in_order, jobs: Mutex::new(receiver), idle: 0.into() }).add_thread() {
            Ok(()) => Ok(jobs.insert(sender).clone()),
            Err(error) => refuse(ErrorKind::Other, format!("no thread could be started for callbacks: {error}")),
        }
    }
}

struct Queue {
    in_order: bool,
    jobs: Mutex<Receiver<Job>>,
    /// The threads that have no job.
    idle: AtomicUsize,
}

impl Queue {
    fn add_thread(self: Arc<Self>) -> io::Result<()> {
        let name = if self.in_order { "cuda-safe-callback" } else { "cuda-safe-waker" };
        thread::Builder::new().name(name.into()).spawn(move || self.serve()).map(drop)
    }

    fn serve(self: Arc<Self>) {
        IN_CALLBACK.set(self.in_order);
        while self.idle.fetch_update(SeqCst, SeqCst, |idle| (idle < MAX_IDLE).then_some(idle + 1)).is_ok() {
            let Ok(job) = lock(&self.jobs).recv() else { return };
            if self.idle.fetch_sub(1, SeqCst) == 1 && !self.in_order {
                // If no thread can be started, later jobs wait for this one.
                let _ = self.clone().add_thread();
            }
            // Wakers and destructors can panic too, and so could dropping that panic.
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (job.run)(job.status))) {
                UNSEEN_PANICS.fetch_add(1, SeqCst);
                mem::forget(panic);
            }
        }
    }
}

/// Panics on these threads that no `Pending` has handed to the program.
pub(crate) static UNSEEN_PANICS: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn unseen_panics() -> Option<String> {
    let count = UNSEEN_PANICS.load(SeqCst);
    (count > 0).then(|| format!("{count} callback(s) panicked, and nothing waited for the outcome"))
}

struct Backlog {
    unfinished: usize,
    exiting_thread: Option<u32>,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { unfinished: 0, exiting_thread: None });
static ALL_FINISHED: Condvar = Condvar::new();

/// A callback that the exit waits for.
struct Awaited;

impl Awaited {
    /// Once the exit has begun it takes on only its own and those of callbacks, since another thread might never stop.
    fn new() -> Option<Self> {
        let mut backlog = lock(&BACKLOG);
        (backlog.exiting_thread.is_none_or(|id| id == os::thread_id()) || IN_CALLBACK.get()).then(|| {
            backlog.unfinished += 1;
            Self
        })
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        let mut backlog = lock(&BACKLOG);
        backlog.unfinished -= 1;
        if backlog.exiting_thread.is_some() && backlog.unfinished == 0 {
            ALL_FINISHED.notify_all();
        }
    }
}

pub(crate) fn unfinished() -> usize {
    lock(&BACKLOG).unfinished
}

/// For the exit. A callback that ends the process cannot wait for itself, nor for those behind it.
pub(crate) fn wait_for_callbacks() {
    let mut backlog = lock(&BACKLOG);
    backlog.exiting_thread = Some(os::thread_id());
    let is_waiting = |backlog: &mut Backlog| backlog.unfinished > 0 && !IN_CALLBACK.get();
    drop(ALL_FINISHED.wait_while(backlog, is_waiting).unwrap_or_else(PoisonError::into_inner));
}
