//! Named parts of a program.

use std::time::Instant;

use super::data::Kind;
use super::ledger::Subject;
use super::{nvtx, sessions};

const MAX_NAME_BYTES: usize = 1000;

/// A named part of the host's time, which ends when this is dropped. [`range()`] makes one.
#[derive(Debug)]
#[must_use = "the range ends when this is dropped: bind it to a name, such as `_range`"]
pub struct Range {
    recording: Option<(String, Instant)>,
    nvtx_id: Option<u64>,
}

/// Names the time until the result is dropped, in the profile and, through NVTX, in Nsight.
///
/// Ranges can nest, overlap and end in any order. One is shown on the thread that ends it. They time the host, so end one
/// with a wait if it should cover the work that it queued. The name can be any text; one of more than 1000 bytes is cut
/// there and ends in `…`. With no profiler or tool, this allocates nothing.
#[doc(alias = "nvtxRangeStart", alias = "nvtxRangeEnd", alias = "nvtxRangePush", alias = "nvtxRangePop")]
pub fn range(name: &str) -> Range {
    let nvtx_id = nvtx::start(|| shortened(name));
    let recording = sessions::is_on().then(|| (shortened(name), Instant::now()));
    Range { recording, nvtx_id }
}

pub(super) fn shortened(name: &str) -> String {
    match (0..=MAX_NAME_BYTES).rev().find_map(|end| name.get(..end)) {
        Some(start) if start.len() < name.len() => format!("{start}…"),
        _ => name.to_owned(),
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        if let Some((name, start)) = self.recording.take() {
            sessions::enter_from_thread(Subject::new(name, Kind::Range), start);
        }
        if let Some(id) = self.nvtx_id {
            nvtx::end(id);
        }
    }
}
