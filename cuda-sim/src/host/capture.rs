//! Stream capture. A graph is its work in the order in which it was captured, which respects every dependency.

use super::Runtime;
use super::queue::Role;
use super::work::Work;
use crate::base::{Handle, Result, Status, require, thread_number};
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// For each stream of a capture, how many of its nodes come before some point.
pub type Frontier = FxHashMap<Handle, usize>;

/// `cudaStreamCaptureMode`.
const GLOBAL: u32 = 0;
pub const RELAXED: u32 = 2;

thread_local! {
    pub static THREAD_MODE: Cell<u32> = const { Cell::new(GLOBAL) };
}

pub struct Capture {
    pub origin: Handle,
    pub mode: u32,
    pub thread: u64,
    pub nodes: Vec<Work>,
    /// What the origin must have waited for by the end.
    pub everything: Frontier,
    pub is_invalidated: bool,
}

impl Runtime {
    /// Takes `work` into the graph that `stream` is capturing, and says whether there is one.
    pub fn capture(&mut self, stream: Handle, work: &Work) -> Result<bool> {
        self.forbid_implicit_capture(stream)?;
        let Some((id, frontier)) = self.streams.get_mut(&stream).and_then(|stream| stream.capture.as_mut()) else {
            return Ok(false);
        };
        let capture = self.captures.get_mut(id).expect("a capture lasts while streams are in it");
        require(!capture.is_invalidated, Status::STREAM_CAPTURE_INVALIDATED)?;
        capture.nodes.push(work.clone());
        frontier.insert(stream, capture.nodes.len());
        capture.everything.insert(stream, capture.nodes.len());
        Ok(true)
    }

    /// The capture that `stream` is in.
    pub fn capture_of(&self, stream: Handle) -> Option<Handle> {
        self.streams[&stream].capture.as_ref().map(|capture| capture.0)
    }

    /// Invalidates these captures, and gives `error` if there are any.
    pub fn invalidate(&mut self, captures: impl IntoIterator<Item = Handle>, error: Status) -> Result {
        let mut outcome = Ok(());
        for id in captures {
            self.captures.entry(id).and_modify(|capture| capture.is_invalidated = true);
            outcome = Err(error);
        }
        outcome
    }

    /// The captures that work on `stream` would wait for, if it is a default stream.
    pub fn implicit_captures(&self, stream: Handle) -> Vec<Handle> {
        let own = &self.streams[&stream];
        if self.captures.is_empty() || own.role != Role::Default {
            return Vec::new();
        }
        let blocking =
            self.streams.values().filter(|other| other.is_blocking() && other.device.ordinal == own.device.ordinal);
        blocking.filter_map(|other| Some(other.capture.as_ref()?.0)).collect()
    }

    pub fn forbid_implicit_capture(&mut self, stream: Handle) -> Result {
        self.invalidate(self.implicit_captures(stream), Status::STREAM_CAPTURE_IMPLICIT)
    }

    /// For calls that cannot be captured, such as waiting for `stream`.
    pub fn forbid_capture(&mut self, stream: Handle) -> Result {
        self.forbid_implicit_capture(stream)?;
        self.invalidate(self.capture_of(stream), Status::STREAM_CAPTURE_UNSUPPORTED)
    }

    /// For calls such as `cudaMalloc`, which only a relaxed capture allows.
    pub fn forbid_strict_capture(&mut self) -> Result {
        let mode = THREAD_MODE.get();
        let forbids = |capture: &Capture| match capture.thread == thread_number() {
            true => mode != RELAXED && capture.mode != RELAXED,
            false => mode == GLOBAL && capture.mode == GLOBAL,
        };
        let strict: Vec<_> = self.captures.iter().filter(|(_, capture)| forbids(capture)).map(|(&id, _)| id).collect();
        self.invalidate(strict, Status::STREAM_CAPTURE_UNSUPPORTED)
    }

    /// Takes every stream out of a capture.
    pub fn end_capture(&mut self, id: Handle) -> Option<Capture> {
        for stream in self.streams.values_mut() {
            stream.capture.take_if(|capture| capture.0 == id);
        }
        self.captures.remove(&id)
    }
}
