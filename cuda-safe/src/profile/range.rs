//! Named parts of a program.

use std::marker::PhantomData;
use std::time::Instant;

use super::data::Kind;
use super::ledger::Subject;
use super::{nvtx, sessions};

const MAX_NAME_BYTES: usize = 1000;

/// A named part of a thread's time, which ends when this is dropped. [`range()`] makes one.
#[derive(Debug)]
#[must_use = "the range ends when this is dropped: bind it to a name, such as `_range`"]
pub struct Range {
    recording: Option<(String, Instant)>,
    pushed: bool,
    /// NVTX keeps a stack of ranges for each thread.
    _on_one_thread: PhantomData<*const ()>,
}

/// Names the calling thread's time until the result is dropped, in the profile and, through NVTX, in Nsight.
///
/// Ranges nest. They time the host, so end one with a wait if it should cover the work that it queued. The name can be any
/// text; one of more than 1000 bytes is cut there and ends in `…`. With no profiler or tool, this allocates nothing.
#[doc(alias = "nvtxRangePush", alias = "nvtxRangePop")]
pub fn range(name: &str) -> Range {
    let shortened = || match (0..=MAX_NAME_BYTES).rev().find_map(|end| name.get(..end)) {
        Some(start) if start.len() < name.len() => format!("{start}…"),
        _ => name.to_owned(),
    };
    let pushed = nvtx::push(shortened);
    let recording = sessions::is_on().then(|| (shortened(), Instant::now()));
    Range { recording, pushed, _on_one_thread: PhantomData }
}

impl Drop for Range {
    fn drop(&mut self) {
        if let Some((name, start)) = self.recording.take() {
            sessions::enter_from_thread(Subject::new(name, Kind::Range), start);
        }
        if self.pushed {
            nvtx::pop();
        }
    }
}
