//! Host callbacks and `.await`.
//!
//! CUDA calls back on a thread where no CUDA call is allowed, and safe code could make one just by dropping a buffer.
//! So its callback only passes a job to a thread of ours. Wakers and users' callbacks each have their own, so that a slow
//! callback holds up no task.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{self, Poll, Waker};
use std::{fmt, mem, ptr};

use cuda_sys::{cudaError, cudaStream_t};

use super::{Event, Stream};
use crate::base::{Attempt, Cause, ErrorKind, Result, attempt, checker, fork, lock};
use crate::runtime::Dependencies;
use crate::runtime::callback_threads::{CALLBACKS, IN_CALLBACK, Job, Threads, UNSEEN_PANICS, WAKERS};

const WAITING: &str = "wait for a stream's work";

/// The outcome of work that may not have ended yet. [`wait`](Self::wait) for it, or `.await` it under any executor:
/// neither spins.
///
/// Dropping it cancels nothing. If its outcome is a fault or a panic that the program never learns of, the process
/// fails at its exit.
pub struct Pending<R>(Arc<Shared<R>>);

struct Shared<R> {
    state: Mutex<State<R>>,
    ready: Condvar,
    is_callback: bool,
    /// The address of the stream that it waits for, for the checker.
    stream: usize,
    guarded: Dependencies,
}

enum State<R> {
    Waiting(Option<Waker>),
    /// It becomes an `Error` only when it is taken, which is when the program has seen it.
    Ready(Attempt<R>),
    Taken,
}

impl<R> Pending<R> {
    fn new(threads: &Threads, stream: cudaStream_t, guarded: Dependencies, state: State<R>) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(state),
            ready: Condvar::new(),
            is_callback: threads.in_order,
            stream: stream.addr(),
            guarded,
        }))
    }

    /// Adds the checker's reports, which are kept for each thread, to an outcome that this thread has taken.
    fn checked(&self, outcome: Result<R>) -> Result<R> {
        // A guarded kernel's fault is in the outcome already, and only now has the program seen it.
        let _ = self.0.guarded.report();
        let stream = ptr::without_provenance_mut(self.0.stream);
        attempt(doing!("{WAITING}"), || checker::verdict(Some(stream))).and(outcome)
    }

    fn refuse_endless_wait(&self) -> Result<()> {
        if !(self.0.is_callback && IN_CALLBACK.get()) {
            return Ok(());
        }
        let text = "a callback cannot wait for a later one, which runs only after it. Use Stream::synchronize";
        Err(Cause::new(ErrorKind::InvalidInput, text).during(WAITING))
    }

    /// Sleeps until the outcome is there. It fails if the work faulted, if the callback panicked, or if one callback
    /// waits for a later one.
    pub fn wait(self) -> Result<R> {
        attempt(doing!("{WAITING}"), fork::check)?;
        let mut state = lock(&self.0.state);
        loop {
            if let Some(outcome) = state.take() {
                drop(state);
                return self.checked(outcome);
            }
            self.refuse_endless_wait()?;
            state = self.0.ready.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl<R> State<R> {
    fn take(&mut self) -> Option<Result<R>> {
        if let Self::Waiting(_) = self {
            return None;
        }
        Some(match mem::replace(self, Self::Taken) {
            Self::Ready(Ok(value)) => Ok(value),
            Self::Ready(Err(cause)) if cause.kind() == ErrorKind::CallbackPanicked => {
                UNSEEN_PANICS.fetch_sub(1, SeqCst);
                Err(cause.during("finish a callback"))
            }
            Self::Ready(Err(cause)) => Err(cause.during(WAITING)),
            _ => Err(Cause::new(ErrorKind::InvalidInput, "the outcome was already taken").during(WAITING)),
        })
    }
}

impl<R> Shared<R> {
    fn resolve(&self, outcome: Attempt<R>) {
        let before = mem::replace(&mut *lock(&self.state), State::Ready(outcome));
        self.ready.notify_all();
        let State::Waiting(Some(waker)) = before else { return };
        // A waker may poll its task in place, and that task may await a later callback.
        match self.is_callback.then(|| WAKERS.sender()) {
            Some(Ok(wakers)) => drop(wakers.send(WAKERS.job(|_| waker.wake()))),
            _ => waker.wake(),
        }
    }
}

impl<R> Future for Pending<R> {
    type Output = Result<R>;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<Result<R>> {
        attempt(doing!("{WAITING}"), fork::check)?;
        let waker = context.waker().clone();
        let mut state = lock(&self.0.state);
        if let Some(outcome) = state.take() {
            drop(state);
            return Poll::Ready(self.checked(outcome));
        }
        self.refuse_endless_wait()?;
        // The old waker is the executor's code, so it is dropped outside the lock.
        let _old = mem::replace(&mut *state, State::Waiting(Some(waker)));
        drop(state);
        Poll::Pending
    }
}

impl<R> fmt::Debug for Pending<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

impl Stream {
    /// Runs `callback` on a background thread once the work queued so far has ended. Callbacks run one at a time, in
    /// order, and may use this crate; later work on the stream does not wait for them. It fails on the stream of a
    /// capture.
    ///
    /// After a fault the callback is dropped without running, and the outcome is that fault. If it panics, the outcome is
    /// an error with the panic's message. The process's exit waits for callbacks, for up to 30 seconds.
    #[doc(alias = "cudaLaunchHostFunc", alias = "cudaStreamAddCallback")]
    pub fn then<R: Send + 'static>(&self, callback: impl FnOnce() -> R + Send + 'static) -> Result<Pending<R>> {
        attempt(doing!("queue a callback on {}", self.device()), || {
            self.notify(&CALLBACKS, self.guarded_so_far(), callback)
        })
    }

    fn guarded_so_far(&self) -> Dependencies {
        self.timeline.dependencies(self.timeline.last_ticket())
    }

    fn notify<R: Send + 'static>(
        &self,
        threads: &Threads,
        guarded: Dependencies,
        callback: impl FnOnce() -> R + Send + 'static,
    ) -> Attempt<Pending<R>> {
        type Parcel = (Sender<Job>, Job);

        unsafe extern "C" fn deliver(_: cudaStream_t, status: cudaError, parcel: *mut c_void) {
            // SAFETY: this is the box made below, and CUDA calls back exactly once.
            let (sender, mut job) = *unsafe { Box::from_raw(parcel.cast::<Parcel>()) };
            job.status = status;
            // The threads never stop, so this cannot fail.
            mem::forget(sender.send(job));
        }

        let (sources, device) = (self.live()?.sources().clone(), self.device().ordinal());
        let pending = Pending::new(threads, self.timeline.raw(), guarded, State::Waiting(None));
        let shared = pending.0.clone();
        let job = threads.job(move |code| {
            let ended = match code {
                cudaError::cudaSuccess => sources.check().and_then(|()| shared.guarded.check()),
                _ => Err(Cause::of_call("cudaStreamAddCallback", code, device)),
            };
            let outcome = catch_unwind(AssertUnwindSafe(|| ended.map(|()| callback())));
            shared.resolve(outcome.unwrap_or_else(|panic| Err(panicked(&*panic))));
        });
        let parcel = Box::into_raw(Box::<Parcel>::new((threads.sender()?, job)));
        // Unlike `cudaLaunchHostFunc`, this call also calls back after a fault.
        // SAFETY: the stream is live, and `deliver` takes the box.
        let queued =
            self.submit([], |stream| unsafe { call!(cudaStreamAddCallback(stream, Some(deliver), parcel.cast(), 0)) });
        if queued.is_err() {
            // SAFETY: CUDA did not take the box.
            drop(unsafe { Box::from_raw(parcel) });
        }
        queued.map(|()| pending)
    }
}

fn panicked(panic: &(dyn Any + Send)) -> Cause {
    UNSEEN_PANICS.fetch_add(1, SeqCst);
    let message = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    Cause::new(ErrorKind::CallbackPanicked, format!("it panicked: {}", message.unwrap_or("(no message)")))
}

fn awaitable(start: impl FnOnce() -> Attempt<Pending<()>>) -> Pending<()> {
    start().unwrap_or_else(|cause| {
        Pending::new(&WAKERS, ptr::null_mut(), Dependencies::default(), State::Ready(Err(cause)))
    })
}

impl IntoFuture for &Stream {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    /// Resolves when the work queued so far has ended.
    fn into_future(self) -> Pending<()> {
        awaitable(|| self.notify(&WAKERS, self.guarded_so_far(), || ()))
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    /// Resolves when the work before the event has ended.
    fn into_future(self) -> Pending<()> {
        awaitable(|| {
            let watcher = Stream::new(self.device())?;
            mutant!(watcher.wait(self)?, (), "end_in_faults");
            watcher.notify(&WAKERS, self.guarded.clone(), || ())
        })
    }
}
