//! What this crate keeps for a device that it has used, until the process ends or the device is reset.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use super::Device;
use super::pool::{Pool, memory_info};
use super::values::Values;
use super::wait::DeviceWait;
use crate::base::{Attempt, lock, os};
use crate::runtime::{Sources, Timeline, deferred};

pub(crate) struct Context {
    /// Unique in the process, so that what is cached about a context does not outlive a reset.
    pub(crate) id: u64,
    pub(crate) device: Device,
    pub(crate) total_memory: usize,
    pub(crate) pool: Pool,
    /// What higher layers and other crates keep here: until a trim, and until the end.
    pub(super) values: Values,
    pub(super) lasting_values: Values,
    /// The devices that any of its streams, live or dropped, has waited for.
    pub(crate) sources: Sources,
    /// The devices whose memory this one's kernels may use.
    pub(super) peers: Mutex<Vec<Device>>,
    timelines: Mutex<Vec<Weak<Timeline>>>,
    /// Whether a stream was dropped with work whose end the host has not seen.
    has_dropped_work: AtomicBool,
    device_wait: DeviceWait,
}

impl Context {
    /// `device` is selected.
    pub(super) fn start(device: Device) -> Attempt<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let total_memory = memory_info()?.total;
        crate::runtime::exit::register()?;
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device,
            total_memory,
            pool: Pool::new(device, total_memory)?,
            values: Values::default(),
            lasting_values: Values::default(),
            sources: Sources::new(device),
            peers: Mutex::default(),
            timelines: Mutex::default(),
            has_dropped_work: AtomicBool::new(false),
            device_wait: DeviceWait::default(),
        })
    }

    /// Frees what the context holds, ahead of a reset.
    pub(super) fn release(&'static self) {
        deferred::free_all();
        let _ = self.synchronize(); // Not a mutant: the reset waits again.
        self.release_all_values();
        self.pool.destroy();
    }

    pub(crate) fn release_all_values(&'static self) {
        self.release_idle();
        self.live_timelines().iter().for_each(|timeline| timeline.release_records());
        self.lasting_values.clear();
    }

    /// Frees what is kept for reuse, except the pool's memory.
    pub(crate) fn release_idle(&'static self) {
        self.values.clear();
        self.trim_excess();
        self.device_wait.release(self.device);
    }

    /// Adds a stream to those that [`Self::synchronize`] waits for by name.
    pub(crate) fn add_stream(&self, timeline: &Arc<Timeline>) {
        let mut timelines = lock(&self.timelines);
        if timelines.len() == timelines.capacity() {
            timelines.retain(|timeline| timeline.strong_count() > 0);
            let live = timelines.len();
            timelines.reserve(live);
        }
        timelines.push(Arc::downgrade(timeline));
    }

    /// Waits for all work on the device, other libraries' too, and ruins no graph capture.
    pub(crate) fn synchronize(&'static self) -> Attempt<()> {
        self.device.select()?;
        let borrowed = self.live_timelines().into_iter().filter(|timeline| timeline.is_borrowed());
        let borrowed: Vec<_> = borrowed.map(|timeline| (timeline.last_ticket(), timeline)).collect();
        let had_dropped_work = self.has_dropped_work.swap(false, Ordering::AcqRel);
        // The wait for the whole device stalls other threads' launches, so the long part is done stream by stream.
        let own = self.finish_own_streams(); // Not a mutant: the wait for the device covers these too.
        let rest = || {
            self.device.select()?;
            wait!(self.device_wait.wait(), "waits::a_device_waits")?;
            // Only a wait for a stream makes CUDA print what kernels have printed.
            self.free_stream()?.synchronize()?; // Not a mutant: it orders no memory.
            borrowed.iter().try_for_each(|(ticket, timeline)| timeline.note_completed(*ticket))?;
            self.sources.check()
        };
        own.and(rest()).inspect_err(|_| _ = self.has_dropped_work.fetch_or(had_dropped_work, Ordering::AcqRel))
    }

    /// Like [`Self::synchronize`], and says whether the work has certainly ended, if only by a fault.
    pub(crate) fn stop(&'static self) -> bool {
        if wait!(self.synchronize(), "dlpack::an_export_is_freed").is_ok() {
            return true;
        }
        let again = self.device.select().map(|()| self.device_wait.wait()); // Not a mutant: it follows a failed wait.
        again.is_ok_and(|waited| waited.err().is_none_or(|cause| !cause.is_recoverable()))
    }

    /// Like [`Self::synchronize`], for work that may use borrowed memory: if it cannot tell that the work has ended, the
    /// process ends.
    pub(crate) fn drain(&'static self) -> Attempt<()> {
        wait!(self.synchronize(), "a_launcher_with_no_stream").inspect_err(|_| {
            if !self.stop() {
                os::say(&format!("cuda-safe: error: cannot wait for {}, whose work may still use memory that the program would get back\n", self.device));
                std::process::abort();
            }
        })
    }

    pub(crate) fn finish_own_streams(&self) -> Attempt<()> {
        // The pool gives back its excess only in a wait for the stream that has the frees.
        let finish = |timeline: Arc<Timeline>| match timeline.has_frees.swap(false, Ordering::AcqRel) {
            true => wait!(timeline.synchronize(), "the_pool_keeps"),
            false => timeline.finish(), // Not a mutant: see callers.
        };
        self.own_timelines().map(finish).fold(Ok(()), Attempt::and)
    }

    /// Whether any live stream of ours has work left.
    pub(crate) fn is_busy(&self) -> bool {
        self.own_timelines().any(|timeline| timeline.has_unconfirmed_work() && matches!(timeline.is_idle(), Ok(false)))
    }

    pub(crate) fn note_dropped_work(&self) {
        self.has_dropped_work.store(true, Ordering::Release);
    }

    /// Whether this crate has queued work whose end the host has not seen.
    pub(crate) fn has_unconfirmed_work(&self) -> bool {
        self.live_timelines().iter().any(|timeline| timeline.has_unconfirmed_work())
            || self.has_dropped_work.load(Ordering::Acquire)
    }

    fn live_timelines(&self) -> Vec<Arc<Timeline>> {
        lock(&self.timelines).iter().filter_map(Weak::upgrade).collect()
    }

    fn own_timelines(&self) -> impl Iterator<Item = Arc<Timeline>> {
        self.live_timelines().into_iter().filter(|timeline| !timeline.is_borrowed())
    }
}
