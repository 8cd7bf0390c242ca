//! The runtime's lock, and the waits that let it go.

use super::Runtime;
use super::order::Point;
use super::work::Work;
use crate::base::{Handle, Line, Result, Seq, lock};
use crate::device::output;
use std::ops::{Deref, DerefMut};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(Mutex::default);
static PROGRESS: Condvar = Condvar::new();

/// Holds the runtime's lock. Other threads may change anything during a method that waits.
pub struct RuntimeGuard {
    /// Absent only during a wait.
    guard: Option<MutexGuard<'static, Runtime>>,
    /// Where CUDA C++ made the call.
    pub caller: Option<Line>,
}

impl Deref for RuntimeGuard {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        self.guard.as_ref().expect("no wait is under way")
    }
}

impl DerefMut for RuntimeGuard {
    fn deref_mut(&mut self) -> &mut Runtime {
        self.guard.as_mut().expect("no wait is under way")
    }
}

impl RuntimeGuard {
    pub fn open() -> Self {
        Self { guard: Some(lock(&RUNTIME)), caller: None }
    }

    /// Notes that a worker has finished some work, and wakes the host threads that wait.
    pub fn finish_work(stream: Handle, seq: Seq) {
        Self::open().finish(stream, seq);
        PROGRESS.notify_all();
    }

    /// Waits where CUDA promises no wait, so this orders nothing for the checker.
    pub fn stall(&mut self, point: &Point) {
        self.want(point);
        let wait = |guard| PROGRESS.wait_while(guard, |runtime: &mut Runtime| !runtime.is_finished(point.seq));
        self.guard = self.guard.take().map(|guard| wait(guard).unwrap_or_else(PoisonError::into_inner));
    }

    /// Waits for all work, but no longer than `limit`.
    pub fn drain(&mut self, limit: Duration) {
        self.tails(None).iter().for_each(|tail| self.want(tail));
        let wait = |guard| PROGRESS.wait_timeout_while(guard, limit, |runtime: &mut Runtime| !runtime.is_idle());
        self.guard = self.guard.take().map(|guard| wait(guard).unwrap_or_else(PoisonError::into_inner).0);
    }

    /// Notes that the host has seen `point` reached.
    pub fn learn(&mut self, point: &Point) {
        self.order.learn(point);
        self.collect_garbage();
        output::flush();
    }

    /// Waits for these points, as a synchronising call does.
    pub fn synchronize(&mut self, points: &[Point]) {
        self.wait_for(points);
        self.trim_pools(points.iter().map(|point| point.seq).max().unwrap_or(0));
    }

    fn wait_for(&mut self, points: &[Point]) {
        for point in points {
            self.stall(point);
            self.learn(point);
        }
    }

    /// The end of each stream of a device, or of every device.
    pub fn tails(&self, device: Option<usize>) -> Vec<Point> {
        let streams =
            self.streams.values().filter(|stream| device.is_none_or(|device| stream.device.ordinal == device));
        streams.map(|stream| stream.tail.clone()).collect()
    }

    /// The wait that is part of another call, such as `cudaFree`. It leaves the pools their excess.
    pub fn synchronize_device(&mut self, device: Option<usize>) {
        self.wait_for(&self.tails(device));
        self.trim_pools(0);
    }

    /// Adds work to a stream, or to the graph that it is capturing, and returns the point after it.
    pub fn submit(&mut self, stream: Handle, work: Work) -> Result<Point> {
        if self.capture(stream, &work)? {
            return Ok(Point::default());
        }
        let caller = self.caller;
        let end = self.push(stream, work, None, caller);
        // As on a GPU, a host that runs far ahead is held back.
        if let Some(backlog) = self.streams.get(&stream).and_then(|stream| stream.backlog()) {
            self.stall(&backlog);
        }
        Ok(end)
    }
}
