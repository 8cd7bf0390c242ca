//! A stream, with a count of the work given to it and events that mark points in that work.

use std::any::Any;
use std::collections::VecDeque;
use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use cuda_sys::{cudaEvent_t, cudaStream_t};

use super::Sources;
use super::faults::Faults;
use crate::base::{Attempt, finished, fork, lock, os, retry_once, wait};
use crate::runtime::{Context, Device, RawEvent};

/// Past this many marks the oldest event is recorded anew. A wait for its ticket then lasts longer than it must.
const MAX_MARKS: usize = 64;

pub(crate) struct Timeline {
    id: u64,
    raw: cudaStream_t,
    context: &'static Context,
    /// What keeps a borrowed stream valid. With `None`, the stream is ours to destroy.
    lender: Option<Box<dyn Any + Send + Sync>>,
    /// The last ticket given out. Work gets its ticket after it is queued, so whatever reads this count and then queues
    /// an event or a wait covers every ticket up to it.
    issued: AtomicU64,
    /// The host has seen all work up to this ticket end.
    completed: AtomicU64,
    pace: wait::Pace,
    /// Whether a free was queued since the last wait for the device. Frees take no ticket.
    pub(crate) has_frees: AtomicBool,
    /// Events, each with the last ticket that it covers, oldest first. They live as long as the timeline.
    marks: Mutex<VecDeque<(u64, RawEvent)>>,
    /// For some other timelines, by id, the last ticket that this one has waited for.
    waited: Mutex<[(u64, u64); 16]>,
    sources: Sources,
    pub(super) faults: Faults,
}

// SAFETY: a stream may be used from any thread, and from several at once.
unsafe impl Send for Timeline {}
// SAFETY: as above.
unsafe impl Sync for Timeline {}

impl Timeline {
    /// A new stream that does not wait for CUDA's default stream.
    pub(crate) fn create(context: &'static Context, priority: c_int) -> Attempt<Arc<Self>> {
        let timeline = Self::create_unlisted(context, priority)?;
        context.add_stream(&timeline);
        Ok(timeline)
    }

    /// A stream that the context does not know of. A stream that captures must be one, since a wait for it would fail.
    pub(crate) fn create_unlisted(context: &'static Context, priority: c_int) -> Attempt<Arc<Self>> {
        context.device.select()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        unsafe { call!(cudaStreamCreateWithPriority(&mut raw, cuda_sys::cudaStreamNonBlocking, priority)) }?;
        // SAFETY: the stream is new, and of this context.
        Ok(unsafe { Self::wrap(context, raw, None) })
    }

    /// # Safety
    ///
    /// `raw` is a stream of `context` that is valid as long as `lender` lives, or else is given away.
    pub(crate) unsafe fn wrap(
        context: &'static Context,
        raw: cudaStream_t,
        lender: Option<Box<dyn Any + Send + Sync>>,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            raw,
            context,
            lender,
            issued: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            pace: wait::Pace::default(),
            has_frees: AtomicBool::new(false),
            marks: Mutex::default(),
            waited: Mutex::default(),
            sources: Sources::new(context.device),
            faults: Faults::default(),
        })
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn raw(&self) -> cudaStream_t {
        self.raw
    }

    pub(crate) fn context(&self) -> &'static Context {
        self.context
    }

    pub(crate) fn device(&self) -> Device {
        self.context.device
    }

    /// Whether the stream is another library's, which may capture it once it has seen our work end.
    pub(crate) fn is_borrowed(&self) -> bool {
        self.lender.is_some()
    }

    /// Whether it has been given work whose end the host has not seen.
    pub(crate) fn has_unconfirmed_work(&self) -> bool {
        !self.has_completed(self.last_ticket())
    }

    pub(crate) fn last_ticket(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The ticket of work that has just been queued.
    #[inline]
    pub(crate) fn issue(&self) -> u64 {
        self.issued.fetch_add(1, Ordering::AcqRel) + 1
    }

    /// [`Self::issue`] for work that could take long, as an allocation does not.
    #[inline]
    pub(super) fn issue_to_work(&self) -> u64 {
        let ticket = self.issue();
        self.pace.note_work();
        ticket
    }

    pub(super) fn is_latest(&self, ticket: u64) -> bool {
        self.last_ticket() == ticket
    }

    #[inline]
    pub(super) fn has_completed(&self, ticket: u64) -> bool {
        ticket <= self.completed.load(Ordering::Acquire)
    }

    /// The earliest event that covers `ticket`, recorded now if there is none, and the last ticket that it covers.
    pub(super) fn mark(&self, ticket: u64) -> Attempt<(u64, cudaEvent_t)> {
        let mut marks = lock(&self.marks);
        if let Some((covers, event)) = marks.get(marks.partition_point(|&(covers, _)| covers < ticket)) {
            return Ok((*covers, event.raw()));
        }
        self.device().select()?;
        if marks.len() < MAX_MARKS && !marks.front().is_some_and(|&(covers, _)| self.has_completed(covers)) {
            marks.push_front((0, RawEvent::untimed(self.device())?));
        }
        let covers = self.last_ticket();
        let event = marks[0].1.raw();
        let record = || marks[0].1.record(self);
        mutant!(record(), if marks.len() == MAX_MARKS && marks[0].0 > 0 { Ok(()) } else { record() })?;
        marks[0].0 = covers;
        marks.rotate_left(1);
        Ok((covers, event))
    }

    /// Whether later work on this stream is known to come after `ticket` of `other`.
    pub(super) fn follows(&self, other: &Self, ticket: u64) -> bool {
        let (id, waited) = lock(&self.waited)[other.id as usize % 16];
        other.id == self.id || other.has_completed(ticket) || (id == other.id && ticket <= waited)
    }

    /// Makes later work on this stream wait for `ticket` of `other`. If that takes a call, it selects this device.
    pub(super) fn wait_for(&self, other: &Self, ticket: u64) -> Attempt<()> {
        if self.follows(other, ticket) {
            return Ok(());
        }
        let (covers, event) = other.mark(ticket)?;
        // SAFETY: `other` keeps the event live.
        unsafe { wait!(self.wait_for_event(event, &other.sources)) }?;
        lock(&self.waited)[other.id as usize % 16] = (other.id, covers);
        Ok(())
    }

    /// Makes later work on this stream wait for `event`, whose work has these sources. It selects this device.
    ///
    /// # Safety
    ///
    /// The event is live.
    pub(crate) unsafe fn wait_for_event(&self, event: cudaEvent_t, sources: &Sources) -> Attempt<()> {
        self.device().select()?;
        self.pace.note_work();
        // These come first, since another thread may wait for this stream as soon as the call is made.
        mutant!(self.sources.add(sources), (), "end_in_faults");
        mutant!(self.context.sources.add(sources), (), "faults::a_wait_on_the_healthy");
        // SAFETY: the stream is live, and the caller's promise.
        unsafe { wait!(call!(cudaStreamWaitEvent(self.raw, event, 0))) }
    }

    /// Blocks until the work with this ticket has ended.
    pub(crate) fn wait_on_host(&self, ticket: u64) -> Attempt<()> {
        if self.has_completed(ticket) {
            return Ok(());
        }
        if self.is_latest(ticket) && !self.is_borrowed() {
            return wait!(self.synchronize());
        }
        self.device().select()?;
        let (covers, event) = self.mark(ticket)?;
        // SAFETY: this timeline keeps the event live.
        unsafe {
            if wait::for_event(wait::FOR_EVENT, event) { Ok(()) } else { wait!(call!(cudaEventSynchronize(event))) }
        }?;
        self.note_completed(covers)
    }

    pub(crate) fn synchronize(&self) -> Attempt<()> {
        self.device().select()?;
        let covers = self.last_ticket();
        self.blocking(|has_ended| match has_ended && !self.is_latest(covers) {
            true => Ok(()),
            // SAFETY: the stream is live.
            false => unsafe { wait!(call!(cudaStreamSynchronize(self.raw))) },
        })?;
        self.pace.note_idle(self.is_latest(covers));
        self.note_completed(covers)
    }

    /// Makes a call that would spin until the work so far has ended, as [`wait::Pace::blocking`] does. The device is selected.
    pub(crate) fn blocking<R>(&self, call: impl FnOnce(bool) -> R) -> R {
        if self.is_borrowed() {
            self.pace.note_work();
        }
        let last = self.last_ticket();
        // SAFETY: the stream is live.
        unsafe { self.pace.blocking(self.raw, || !self.is_latest(last), call) }
    }

    /// Like [`Self::synchronize`], but makes no call if the host has seen all the work end.
    pub(crate) fn finish(&self) -> Attempt<()> {
        wait!(self.wait_on_host(self.last_ticket()), "end_in_faults")
    }

    /// Waits for the stream if it depends on another device or on a guarded kernel, to learn of a fault there. A copy to a
    /// plain slice needs that first, or it would overwrite the slice with wrong data.
    pub(crate) fn confirm_sources(&self) -> Attempt<()> {
        wait!(self.confirm_guarded_work(), "guard_faults::")?;
        if self.sources.has_others() { wait!(self.synchronize(), "end_in_faults") } else { Ok(()) }
    }

    /// Like [`Self::synchronize`], but nothing is running afterwards even if it reports a failure.
    pub(crate) fn drain(&self) -> Attempt<()> {
        wait!(self.synchronize()).inspect_err(|_| self.stop_or_abort())
    }

    /// [`Self::drain`] for the work up to `ticket`.
    pub(crate) fn drain_to(&self, ticket: u64) -> Attempt<()> {
        wait!(self.wait_on_host(ticket)).inspect_err(|_| self.stop_or_abort())
    }

    /// Comes after a failed wait, where the work may use memory that is about to go back to its owner.
    ///
    /// A failure proves that the work has ended only if the wait itself says that the context is lost. If no wait says
    /// that or succeeds, a return would let the device write memory that the program reuses, so the process ends.
    #[cold]
    fn stop_or_abort(&self) {
        const TRIES: usize = 3;
        for tried in (1..=TRIES).filter(|_| !fork::is_forked()) {
            // Only a default stream's handle depends on the selected device.
            let selected = self.device().select().or_else(|cause| if self.is_borrowed() { Err(cause) } else { Ok(()) });
            // SAFETY: the stream is live.
            let wait = || unsafe { wait!(call!(cudaStreamSynchronize(self.raw)), "waits::a_wait_for_borrowed") };
            let cause = match selected.map(|()| wait()) {
                Ok(Ok(())) => return,
                Ok(Err(cause)) if !cause.is_recoverable() => return,
                Ok(Err(cause)) | Err(cause) => cause,
            };
            if tried == TRIES {
                let error = cause.during(format!("wait for a stream of {}", self.device()));
                let text = "Its work may still use memory that the program would get back, so the process must end";
                os::say(&format!("cuda-safe: error: {error}. {text}\n"));
                std::process::abort();
            }
        }
    }

    pub(crate) fn is_idle(&self) -> Attempt<bool> {
        self.device().select()?;
        let covers = self.last_ticket();
        // SAFETY: the stream is live.
        let idle = finished(unsafe { call!(cudaStreamQuery(self.raw)) })?;
        if idle {
            self.note_completed(covers)?;
        }
        Ok(idle)
    }

    /// Notes that the work up to `ticket` has ended, unless its input may be wrong.
    pub(crate) fn note_completed(&self, ticket: u64) -> Attempt<()> {
        self.sources.check()?;
        if self.retire_records(ticket) {
            self.completed.fetch_max(ticket, Ordering::AcqRel);
        }
        Ok(())
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        if self.has_unconfirmed_work() {
            self.context.note_dropped_work();
            if !fork::is_forked() {
                self.leave_records();
            }
        }
        if self.lender.is_none() && !fork::is_forked() {
            // SAFETY: the stream is ours. The runtime lets its queued work finish.
            let _ = retry_once(|| self.device().select().and_then(|()| unsafe { call!(cudaStreamDestroy(self.raw)) }));
        }
    }
}
