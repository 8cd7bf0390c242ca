//! The threads that stage copies. They start when first needed, and sleep when idle.
//!
//! A general thread pool would make a caller wait until its tasks had run. Here a task is an invitation: the caller works
//! too, and withdraws it on finishing, so a copy never waits for threads that are busy with another.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{env, mem, ptr};

use crate::error::{Cause, ErrorKind, Result};
use crate::stream::IN_CALLBACK;
use crate::sync::lock;

/// More threads than this only contend for the bus.
const MAX_THREADS: usize = 12;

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
    Ok(cap.min(Crew::of_this_process().cores))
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

/// Deals out the parts of `0..len` to several threads.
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

    /// Deals no more.
    pub(crate) fn stop(&self) {
        self.next.store(self.len, Ordering::Relaxed);
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.next.load(Ordering::Relaxed) == self.len
    }
}

struct Job {
    /// Borrowed from the caller, who stays until `working` is 0 and the invitation is withdrawn.
    work: *const (dyn Fn(usize) + Sync),
    working: AtomicUsize,
    caller: Thread,
    /// A wait that would never end on the caller's thread would not on one that the caller waits for, either.
    in_callback: bool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: the closure is `Sync`, and the rest is made for sharing.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

struct Crew {
    cores: usize,
    state: Mutex<State>,
    invited: Condvar,
}

#[derive(Default)]
struct State {
    /// Each job with the seats that are still free.
    invitations: Vec<(Arc<Job>, Range<usize>)>,
    started: usize,
}

impl Crew {
    /// A forked child has none of its parent's threads, and one of them may have held the lock. So it gets a new crew.
    fn of_this_process() -> &'static Self {
        static CURRENT: AtomicPtr<Crew> = AtomicPtr::new(ptr::null_mut());
        extern "C" fn in_child() {
            CURRENT.store(ptr::null_mut(), Ordering::Relaxed);
        }
        if CURRENT.load(Ordering::Relaxed).is_null() {
            // SAFETY: the handler only stores to an atomic, which is allowed between a fork and an exec.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            let cores = thread::available_parallelism().map_or(1, usize::from);
            let new = Box::into_raw(Box::new(Self { cores, state: Mutex::default(), invited: Condvar::new() }));
            if CURRENT.compare_exchange(ptr::null_mut(), new, Ordering::Release, Ordering::Relaxed).is_err() {
                // SAFETY: another thread's was first, so nothing else has seen this one.
                drop(unsafe { Box::from_raw(new) });
            }
        }
        // SAFETY: there is a crew by now, and none that was stored is ever freed.
        unsafe { &*CURRENT.load(Ordering::Acquire) }
    }
}

/// Calls `work(0)` here, and `work(seat)` for seats below `seats` on whichever threads are free in time. It returns, or
/// passes on a panic, once all those calls have ended.
pub(crate) fn run_on_crew(seats: usize, work: &(dyn Fn(usize) + Sync)) {
    if seats <= 1 {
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
    let crew = Crew::of_this_process();
    let start_thread = || thread::Builder::new().name("cuda-safe-copy".into()).spawn(|| serve(crew));
    let mut state = lock(&crew.state);
    // If the system gives no more threads, fewer do the work.
    while state.started < seats - 1 && start_thread().is_ok() {
        state.started += 1;
    }
    state.invitations.push((job.clone(), 1..seats));
    let everyone = seats > state.started;
    drop(state);
    if everyone {
        crew.invited.notify_all();
    } else {
        (1..seats).for_each(|_| crew.invited.notify_one());
    }

    let outcome = catch_unwind(AssertUnwindSafe(|| work(0)));

    lock(&crew.state).invitations.retain(|(invited, _)| !Arc::ptr_eq(invited, &job));
    // The others are at most a chunk behind, which is often less time than it takes to sleep and wake.
    let patience = Instant::now() + Duration::from_micros(500);
    while job.working.load(Ordering::Acquire) > 0 {
        if Instant::now() < patience { thread::yield_now() } else { thread::park() }
    }
    let elsewhere = lock(&job.panic).take();
    if let Some(panic) = outcome.err().or(elsewhere) {
        resume_unwind(panic);
    }
}

/// [`run_on_crew`] for work that can fail. It returns the first failure.
pub(crate) fn try_on_crew<E: Send>(seats: usize, work: impl Fn(usize) -> Result<(), E> + Sync) -> Result<(), E> {
    let failure = Mutex::new(None);
    run_on_crew(seats, &|seat| {
        if let Err(error) = work(seat) {
            lock(&failure).get_or_insert(error);
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}

fn serve(crew: &Crew) {
    loop {
        let mut state = lock(&crew.state);
        let (job, seat) = loop {
            match state.invitations.iter_mut().find_map(|(job, seats)| seats.next().map(|seat| (job.clone(), seat))) {
                Some(found) => break found,
                None => state = crew.invited.wait(state).unwrap_or_else(PoisonError::into_inner),
            }
        };
        job.working.fetch_add(1, Ordering::Relaxed);
        drop(state);
        IN_CALLBACK.set(job.in_callback);
        // SAFETY: this thread was counted while the invitation stood, so the caller is still waiting.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { (*job.work)(seat) })) {
            // Dropping a second panic here could itself panic, and leave the caller waiting.
            mem::forget(lock(&job.panic).replace(panic));
        }
        if job.working.fetch_sub(1, Ordering::Release) == 1 {
            job.caller.unpark();
        }
    }
}
