//! Streams: each runs its work in order, once what that work waits for has finished.

use super::Runtime;
use super::capture::Frontier;
use super::guard::RuntimeGuard;
use super::order::Point;
use super::work::{Queued, Work};
use crate::base::{CONFIG, Handle, Line, Result, Seq, Status, thread_number};
use crate::check::caller::Caller;
use crate::check::op::Op;
use crate::check::report::Origin;
use crate::device::task::{Device, Task};
use std::collections::VecDeque;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// The legacy default stream, which synchronises with every blocking stream of its device.
    Default,
    PerThread,
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub device: Arc<Device>,
    pub role: Role,
    pub priority: i32,
    /// Counts the streams that the program made, for reports.
    pub number: usize,
    pub tail: Point,
    /// The capture that takes this stream's work, and which of its nodes the next work comes after.
    pub capture: Option<(Handle, Frontier)>,
    pub is_destroyed: bool,
    queue: VecDeque<Queued>,
    is_running: bool,
    /// The last work that may run. It limits only a lazy stream.
    wanted: Seq,
}

impl Stream {
    pub fn is_blocking(&self) -> bool {
        matches!(self.role, Role::Blocking | Role::PerThread)
    }

    pub fn is_created(&self) -> bool {
        matches!(self.role, Role::Blocking | Role::NonBlocking)
    }

    /// The work that must finish before more is enqueued, if the queue is full.
    pub fn backlog(&self) -> Option<Point> {
        const DEPTH: usize = 4096;
        (self.queue.len() >= DEPTH).then(|| self.queue[DEPTH / 2].end.clone())
    }
}

impl Runtime {
    pub fn new_stream(&mut self, device: Arc<Device>, role: Role) -> Handle {
        let handle = self.new_handle();
        self.streams_made += usize::from(role != Role::Default);
        let stream = Stream {
            device,
            role,
            priority: 0,
            number: if role == Role::Default { 0 } else { self.streams_made },
            tail: Point::default(),
            capture: None,
            is_destroyed: false,
            queue: VecDeque::new(),
            is_running: false,
            wanted: if CONFIG.lazy { 0 } else { Seq::MAX },
        };
        self.streams.insert(handle, stream);
        handle
    }

    /// Resolves a `cudaStream_t`, which may name a default stream of the current device.
    pub fn find_stream(&mut self, handle: Handle) -> Result<Handle> {
        let current = super::CURRENT_DEVICE.get();
        match if handle == 0 && super::IS_PER_THREAD.get() { 2 } else { handle } {
            0 | 1 => Ok(self.context(current).default_stream),
            2 => match self.context(current).thread_streams.get(&thread_number()) {
                Some(&stream) => Ok(stream),
                None => {
                    let device = self.context(current).device.clone();
                    let stream = self.new_stream(device, Role::PerThread);
                    self.context(current).thread_streams.insert(thread_number(), stream);
                    Ok(stream)
                }
            },
            _ if self.streams.get(&handle).is_some_and(|stream| !stream.is_destroyed) => Ok(handle),
            _ => Err(Status::INVALID_RESOURCE_HANDLE),
        }
    }

    /// As [`find_stream`](Self::find_stream), unless a kernel has faulted on the stream's device.
    pub fn healthy_stream(&mut self, handle: Handle) -> Result<Handle> {
        let stream = self.find_stream(handle)?;
        self.streams[&stream].device.health()?;
        Ok(stream)
    }

    pub fn stream_mut(&mut self, stream: Handle) -> &mut Stream {
        self.streams.get_mut(&stream).expect("a stream stays until its work is done")
    }

    /// Destroys a stream. Its work still runs.
    pub fn close_stream(&mut self, stream: Handle) {
        self.stream_mut(stream).is_destroyed = true;
        self.closing.push(stream);
        self.collect_garbage();
    }

    /// The ends of the other streams that new work on `stream` waits for, by the default stream's rules.
    pub fn implicit_waits(&self, stream: Handle) -> Vec<Point> {
        let own = &self.streams[&stream];
        let tails = |(&handle, other): (&Handle, &Stream)| {
            (!self.order.knows(handle, other.tail.seq)).then(|| other.tail.clone())
        };
        match own.role {
            Role::NonBlocking => Vec::new(),
            Role::Default => {
                let blocks = |other: &Stream| other.is_blocking() && Arc::ptr_eq(&other.device, &own.device);
                self.streams.iter().filter(|(_, other)| blocks(other)).filter_map(tails).collect()
            }
            Role::Blocking | Role::PerThread => {
                let default = self.contexts.get(&own.device.ordinal).map(|context| &context.default_stream);
                default.and_then(|default| self.streams.get_key_value(default)).and_then(tails).into_iter().collect()
            }
        }
    }

    /// Adds work to a stream, after `after` too, and returns the stream's new end.
    pub fn push(&mut self, handle: Handle, work: Work, after: Option<Point>, caller: Option<Line>) -> Point {
        let waits: Vec<Point> = self.implicit_waits(handle).into_iter().chain(after).collect();
        let stream = self.streams.get_mut(&handle).expect("the caller found the stream");
        waits.iter().for_each(|point| stream.tail.follow(point));
        self.order.issue(handle, &mut stream.tail);
        let end = stream.tail.clone();
        let subject = if CONFIG.check { work.subject() } else { None };
        let op = subject.map(|subject| {
            let origin = Origin { caller: Caller::current(), stream: handle, seq: end.seq };
            Op::new(origin, stream.number, stream.device.ordinal, subject, caller, self.order.concurrent(&end))
        });
        // A lazy stream runs a host function at once, since the program may wait for it without calling the runtime.
        let is_awaited = matches!(work, Work::Host(_));
        let task = Task {
            stream: handle,
            seq: end.seq,
            device: stream.device.clone(),
            op,
            on_finish: RuntimeGuard::finish_work,
        };
        let waits = waits.iter().map(|point| point.seq).collect();
        stream.queue.push_back(Queued { work, task, waits, end: end.clone() });
        self.unfinished.insert(end.seq, Vec::new());
        self.advance(vec![handle]);
        if is_awaited {
            self.want(&end);
        }
        end
    }

    /// Lets lazy streams run everything before `point`.
    pub fn want(&mut self, point: &Point) {
        for &(handle, seq) in point.clock.iter().filter(|_| CONFIG.lazy) {
            self.streams.entry(handle).and_modify(|stream| stream.wanted = stream.wanted.max(seq));
            self.advance(vec![handle]);
        }
    }

    /// Whether `point` has been reached. A lazy stream starts to run towards it.
    pub fn poll(&mut self, point: &Point) -> bool {
        self.want(point);
        self.is_finished(point.seq)
    }

    pub fn is_finished(&self, seq: Seq) -> bool {
        !self.unfinished.contains_key(&seq)
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.is_empty()
    }

    /// Notes that a worker has finished some work, and starts the work that waited for it.
    pub fn finish(&mut self, stream: Handle, seq: Seq) {
        let woken = self.mark_finished(stream, seq);
        self.advance(woken);
    }

    /// Returns the streams that may now go on.
    fn mark_finished(&mut self, stream: Handle, seq: Seq) -> Vec<Handle> {
        self.stream_mut(stream).is_running = false;
        if !CONFIG.check {
            // Only the checker cares whether the host has waited for work that is done.
            self.order.learn_stream(stream, seq);
        }
        let mut woken = self.unfinished.remove(&seq).unwrap_or_default();
        woken.push(stream);
        woken
    }

    /// Starts the next work of each of these streams, if it is ready.
    fn advance(&mut self, mut streams: Vec<Handle>) {
        while let Some(handle) = streams.pop() {
            let Some(stream) = self.streams.get_mut(&handle).filter(|stream| !stream.is_running) else { continue };
            let is_wanted = stream.queue.front().is_some_and(|next| next.task.seq <= stream.wanted);
            let Some(next) = is_wanted.then(|| stream.queue.pop_front()).flatten() else { continue };
            if let Some(&seq) = next.waits.iter().find(|seq| self.unfinished.contains_key(seq)) {
                let waiters = self.unfinished.entry(seq).or_default();
                if !waiters.contains(&handle) {
                    waiters.push(handle);
                }
                stream.queue.push_front(next);
                continue;
            }
            stream.is_running = true;
            let seq = next.task.seq;
            if next.start() {
                streams.extend(self.mark_finished(handle, seq));
            }
        }
        self.collect_garbage();
    }

    /// Drops what is kept only for work that is now finished and known.
    pub fn collect_garbage(&mut self) {
        self.order.retire(self.unfinished.first_key_value().map_or(Seq::MAX, |(&seq, _)| seq));
        self.closing.retain(|handle| {
            let seq = self.streams[handle].tail.seq;
            let is_needed = self.unfinished.contains_key(&seq) || !self.order.knows(*handle, seq);
            if !is_needed {
                self.streams.remove(handle);
            }
            is_needed
        });
    }
}
