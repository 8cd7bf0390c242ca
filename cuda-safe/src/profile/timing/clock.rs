//! Reads a device's events as durations, and as moments on the host's clock.

use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use cuda_sys::{cudaDeviceAttr, cudaError, cudaEvent_t, cudaStream_t};

use super::gate::{Closed, Gate};
use crate::base::{Attempt, lock, wait};

/// CUDA gives times as `f32` milliseconds, which are exact to 0.1 µs only up to here.
const ANCHOR_AGE: Duration = Duration::from_secs(1);
const TRIALS: usize = 9;
/// Other work can hold up the trials.
const TRIALS_PATIENCE: Duration = Duration::from_millis(50);

/// An event with a time. It is made, used and dropped with its device selected.
pub(super) struct Stamp(cudaEvent_t);

// SAFETY: an event may be used from any thread.
unsafe impl Send for Stamp {}
// SAFETY: as above.
unsafe impl Sync for Stamp {}

impl Stamp {
    pub(super) fn new() -> Option<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        unsafe { call!(unrecorded cudaEventCreateWithFlags(&mut raw, cuda_sys::cudaEventDefault)) }.ok()?;
        Some(Self(raw))
    }

    /// Says whether that worked. `stream` is live.
    pub(super) fn record(&self, stream: cudaStream_t) -> bool {
        // SAFETY: the event and the stream are live.
        unsafe { call!(unrecorded cudaEventRecord(self.0, stream)) }.is_ok()
    }

    pub(super) fn wait(&self) {
        // SAFETY: the event is live.
        unsafe {
            wait::for_event(None, self.0);
            let _ = call!(unrecorded cudaEventSynchronize(self.0));
        }
    }

    /// It is negative if `earlier` is not.
    fn seconds_since(&self, earlier: &Self) -> Attempt<f64> {
        let mut ms = 0.0;
        // SAFETY: the events are live, and the pointer is valid for a write.
        unsafe { call!(unrecorded cudaEventElapsedTime(&mut ms, earlier.0, self.0)) }?;
        Ok(f64::from(ms) / 1e3)
    }
}

impl Drop for Stamp {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and its context has not been reset.
        let _ = unsafe { call!(unrecorded cudaEventDestroy(self.0)) };
    }
}

pub(super) struct Clock {
    pub(super) resident_threads: u64,
    gate: Option<Gate>,
    /// The time between two events with nothing between them.
    overhead: Duration,
    /// An event that has happened, and when.
    anchor: Mutex<Option<(Stamp, Instant)>>,
}

impl Clock {
    /// The device is selected.
    pub(super) fn start(ordinal: i32) -> Self {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the pointer is valid for a write.
            let _ = unsafe { call!(unrecorded cudaDeviceGetAttribute(&mut value, attribute, ordinal)) };
            u64::try_from(value).unwrap_or(0)
        };
        let resident_threads = attribute(cudaDeviceAttr::cudaDevAttrMultiProcessorCount)
            * attribute(cudaDeviceAttr::cudaDevAttrMaxThreadsPerMultiProcessor);
        let mut clock =
            Self { resident_threads, gate: Gate::new(), overhead: Duration::ZERO, anchor: Mutex::new(None) };
        let mut stream = ptr::null_mut();
        // SAFETY: the pointer is valid for a write.
        if unsafe { call!(unrecorded cudaStreamCreateWithFlags(&mut stream, cuda_sys::cudaStreamNonBlocking)) }.is_ok()
        {
            clock.calibrate(stream);
            // SAFETY: the stream is ours.
            let _ = unsafe { call!(unrecorded cudaStreamDestroy(stream)) };
        }
        clock
    }

    fn calibrate(&mut self, stream: cudaStream_t) -> Option<()> {
        let (start, end, deadline) = (Stamp::new()?, Stamp::new()?, Instant::now() + TRIALS_PATIENCE);
        let mut gaps = [Duration::ZERO; TRIALS];
        let mut released = Instant::now();
        for gap in &mut gaps {
            let gate = self.close_gate(stream);
            (start.record(stream) && end.record(stream)).then_some(())?;
            released = Instant::now();
            drop(gate);
            *gap = loop {
                match self.duration(&start, &end) {
                    Err(cause) if cause.is(cudaError::cudaErrorNotReady) && Instant::now() < deadline => {}
                    outcome => break outcome.ok()?,
                }
            };
        }
        gaps.sort();
        // With no gate, the gap is the host's and says nothing of the device.
        self.overhead = if self.gate.is_some() { gaps[TRIALS / 2] } else { Duration::ZERO };
        self.anchor = Mutex::new(Some((start, released)));
        Some(())
    }

    pub(super) fn close_gate(&self, stream: cudaStream_t) -> Option<Closed<'_>> {
        self.gate.as_ref()?.close(stream)
    }

    /// How long the work between two events took. It fails with "not ready" if that is still running.
    pub(super) fn duration(&self, start: &Stamp, end: &Stamp) -> Attempt<Duration> {
        Ok(Duration::try_from_secs_f64(end.seconds_since(start)?).unwrap_or_default().saturating_sub(self.overhead))
    }

    /// When finished work began. It may swap `start` for another event.
    ///
    /// The device's clock drifts against the host's. Work cannot begin before it is queued nor end after it is read, and
    /// whenever it seems to, the anchor moves by the difference.
    pub(super) fn place(&self, start: &mut Stamp, queued: Instant, duration: Duration) -> Instant {
        let mut anchor = lock(&self.anchor);
        let Some((stamp, at)) = &mut *anchor else {
            *anchor = Stamp::new().map(|other| (mem::replace(start, other), queued));
            return queued;
        };
        let Ok(offset) = start.seconds_since(stamp) else { return queued };
        let latest = Instant::now().checked_sub(duration).unwrap_or(queued);
        let began = shifted(*at, offset).min(latest).max(queued);
        if offset > ANCHOR_AGE.as_secs_f64() {
            mem::swap(stamp, start);
            *at = began;
        } else {
            *at = shifted(began, -offset);
        }
        began
    }
}

fn shifted(moment: Instant, seconds: f64) -> Instant {
    let by = Duration::try_from_secs_f64(seconds.abs()).unwrap_or_default();
    (if seconds < 0.0 { moment.checked_sub(by) } else { moment.checked_add(by) }).unwrap_or(moment)
}
