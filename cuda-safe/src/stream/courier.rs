//! The threads that run callbacks and wakers. They start on first use and sleep when idle.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::{io, mem, thread};

use cuda_sys::cudaError;

use crate::error::{Attempt, ErrorKind, refuse};
use crate::sync::lock;

/// What to run, and the status to run it with.
pub(super) type Job = (Box<dyn FnOnce(cudaError) + Send>, cudaError);

/// One to take the next job, and one to stand in for it.
const MAX_IDLE: usize = 2;

thread_local! {
    /// Whether this thread runs users' callbacks, or is working for the one that does.
    pub(crate) static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Courier {
    /// Whether jobs run one at a time. Otherwise no job waits for another to end.
    pub(super) in_order: bool,
    jobs: Mutex<Option<Sender<Job>>>,
}

pub(super) static CALLBACKS: Courier = Courier { in_order: true, jobs: Mutex::new(None) };
/// A waker may poll its task in place, and that task may block until a later job has run.
pub(super) static WAKERS: Courier = Courier { in_order: false, jobs: Mutex::new(None) };

impl Courier {
    pub(super) fn sender(&self) -> Attempt<Sender<Job>> {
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
            let Ok((job, status)) = lock(&self.jobs).recv() else { return };
            if self.idle.fetch_sub(1, SeqCst) == 1 && !self.in_order {
                // Without it, later jobs merely wait their turn.
                let _ = self.clone().add_thread();
            }
            // Wakers and destructors can panic too, and so could dropping that panic.
            mem::forget(catch_unwind(AssertUnwindSafe(|| job(status))));
        }
    }
}
