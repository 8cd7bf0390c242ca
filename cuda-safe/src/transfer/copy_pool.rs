//! The threads that stage copies. They start when first needed, and sleep when idle.
//!
//! Idle threads may join a copy, and the caller works on it too. The caller never waits for one to start, as it would with
//! a general thread pool, so a copy is not held up by threads that are busy with another.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{env, mem, ptr};

use crate::base::{Cause, ErrorKind, Result, fork, lock, wait};
use crate::runtime::callback_threads::IN_CALLBACK;

/// More threads than this only contend for the bus.
const MAX_THREADS: usize = 12;

/// A full bus brings each thread its next chunk within this. Sleeping through those waits too saved a quarter of the CPU
/// time, and woke the threads so late that a download of 32 MB took a quarter longer.
const POLL_FOR: Duration = Duration::from_millis(1);

const UNSET: usize = usize::MAX;
static CAP: AtomicUsize = AtomicUsize::new(UNSET);

/// The most threads, the caller's included, that one copy of a slice or one pipeline uses.
///
/// That is the cores that the CPU affinity and the cgroup allowed at first use, at most 12, and at most the cap from
/// [`set_copy_threads`] or else the variable `CUDA_SAFE_COPY_THREADS`. A variable that is not a number is an error.
pub fn copy_threads() -> Result<usize> {
    let mut cap = CAP.load(Ordering::Relaxed);
    if cap == UNSET {
        let from_variable = cap_from_variable()?;
        cap = CAP
            .compare_exchange(UNSET, from_variable, Ordering::Relaxed, Ordering::Relaxed)
            .map_or_else(|set| set, |_| from_variable);
    }
    Ok(cap.min(CopyPool::of_this_process().cores))
}

/// Caps [`copy_threads`] for the whole process. With 1 no thread is started. With 0 nothing is staged either, and the
/// driver does every copy.
pub fn set_copy_threads(cap: usize) {
    CAP.store(cap.min(MAX_THREADS), Ordering::Relaxed);
}

fn cap_from_variable() -> Result<usize> {
    let Some(text) = env::var_os("CUDA_SAFE_COPY_THREADS").filter(|text| !text.is_empty()) else {
        return Ok(MAX_THREADS);
    };
    text.to_str().and_then(|text| text.trim().parse().ok()).map(|cap: usize| cap.min(MAX_THREADS)).ok_or_else(|| {
        let text = format!("CUDA_SAFE_COPY_THREADS is {text:?}. Set it to a whole number, or 0 to turn staging off");
        Cause::new(ErrorKind::InvalidInput, text).during("choose the copy threads")
    })
}

/// Hands out the parts of `0..len` to several threads.
pub(crate) struct Cursor {
    next: AtomicUsize,
    len: usize,
}

impl Cursor {
    pub(crate) fn new(len: usize) -> Self {
        Self { next: AtomicUsize::new(0), len }
    }

    pub(crate) fn take(&self, most: usize) -> Option<Range<usize>> {
        let end = |start: usize| start + most.min(self.len - start);
        let start = self
            .next
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |start| (start < self.len).then(|| end(start)));
        start.ok().map(|start| start..end(start))
    }

    /// Hands out no more.
    pub(crate) fn stop(&self) {
        self.next.store(self.len, Ordering::Relaxed);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.next.load(Ordering::Relaxed) == self.len
    }
}

struct Job {
    /// Borrowed from the caller, who waits until the job is off the list and `working` is 0.
    work: *const (dyn Fn(usize) + Sync),
    working: AtomicUsize,
    caller: Thread,
    /// Whether the caller is a callback, which must not wait for later callbacks. Nor may the threads that it waits for.
    in_callback: bool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the closure is `Sync`, and the rest is made for sharing.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

struct CopyPool {
    /// The [`fork::generation`] of the process that has the threads.
    generation: u32,
    cores: usize,
    state: Mutex<State>,
    has_job: Condvar,
}

#[derive(Default)]
struct State {
    /// Each job that threads may still join, with the worker numbers that it has left.
    open_jobs: Vec<(Arc<Job>, Range<usize>)>,
    started: usize,
}

impl CopyPool {
    /// A forked child has none of its parent's threads, and one of them may have held the lock. So it gets a new pool.
    fn of_this_process() -> &'static Self {
        static CURRENT: AtomicPtr<CopyPool> = AtomicPtr::new(ptr::null_mut());
        loop {
            let current = CURRENT.load(Ordering::Acquire);
            // SAFETY: it is null or a pool, and none that was stored is ever freed.
            if let Some(pool) = unsafe { current.as_ref() }.filter(|pool| pool.generation == fork::generation()) {
                return pool;
            }
            fork::watch(fork::Part::CopyPool);
            let (generation, cores) = (fork::generation(), thread::available_parallelism().map_or(1, usize::from));
            let new =
                Box::into_raw(Box::new(Self { generation, cores, state: Mutex::default(), has_job: Condvar::new() }));
            if CURRENT.compare_exchange(current, new, Ordering::Release, Ordering::Relaxed).is_err() {
                // SAFETY: another thread's was first, so nothing else has seen this one.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}

/// Calls `work(0)` on this thread, and `work(1)` up to `work(workers - 1)` on those threads that are free before that
/// returns. It returns, or passes on a panic, once all those calls have ended.
pub(crate) fn run_on_pool(workers: usize, work: &(dyn Fn(usize) + Sync)) {
    if workers <= 1 {
        return work(0);
    }
    // SAFETY: only the lifetime changes, and no thread uses the pointer after this function ends.
    let erased = unsafe { mem::transmute::<*const (dyn Fn(usize) + Sync + '_), *const (dyn Fn(usize) + Sync)>(work) };
    let job = Arc::new(Job {
        work: erased,
        working: AtomicUsize::new(0),
        caller: thread::current(),
        in_callback: IN_CALLBACK.get(),
        panic: Mutex::default(),
    });
    let pool = CopyPool::of_this_process();
    let start_thread = || thread::Builder::new().name("cuda-safe-copy".into()).spawn(|| serve(pool));
    let mut state = lock(&pool.state);
    // If the system gives no more threads, fewer do the work.
    while state.started < workers - 1 && start_thread().is_ok() {
        state.started += 1;
    }
    state.open_jobs.push((job.clone(), 1..workers));
    let everyone = workers > state.started;
    drop(state);
    if everyone {
        pool.has_job.notify_all();
    } else {
        (1..workers).for_each(|_| pool.has_job.notify_one());
    }

    let outcome = catch_unwind(AssertUnwindSafe(|| work(0)));

    lock(&pool.state).open_jobs.retain(|(other, _)| !Arc::ptr_eq(other, &job));
    // The others are at most a chunk behind, which is often less time than it takes to sleep and wake.
    let have_ended = || job.working.load(Ordering::Acquire) == 0;
    wait::poll(have_ended);
    while !have_ended() {
        thread::park();
    }
    let elsewhere = lock(&job.panic).take();
    if let Some(panic) = outcome.err().or(elsewhere) {
        resume_unwind(panic);
    }
}

/// [`run_on_pool`] for work that can fail. It returns the first failure.
pub(crate) fn try_on_pool<E: Send>(workers: usize, work: impl Fn(usize) -> Result<(), E> + Sync) -> Result<(), E> {
    let failure = Mutex::new(None);
    run_on_pool(workers, &|worker| {
        if let Err(error) = work(worker) {
            lock(&failure).get_or_insert(error);
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}

fn serve(pool: &CopyPool) {
    wait::POLL_FOR.set(POLL_FOR);
    loop {
        let mut state = lock(&pool.state);
        let (job, worker) = loop {
            match state
                .open_jobs
                .iter_mut()
                .find_map(|(job, workers)| workers.next().map(|worker| (job.clone(), worker)))
            {
                Some(found) => break found,
                None => state = pool.has_job.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        };
        job.working.fetch_add(1, Ordering::Relaxed);
        drop(state);
        IN_CALLBACK.set(job.in_callback);
        // SAFETY: this thread was counted while the job was listed, so the caller is still waiting.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { (*job.work)(worker) })) {
            // Dropping a second panic here could itself panic, and leave the caller waiting.
            mem::forget(lock(&job.panic).replace(panic));
        }
        if job.working.fetch_sub(1, Ordering::Release) == 1 {
            job.caller.unpark();
        }
    }
}
