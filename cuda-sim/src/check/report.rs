//! Prints what the checker finds. A report holds no address and no time, so it is the same on every run.

use super::Line;
use crate::config::CONFIG;
use crate::memory::region::Region;
use crate::{lock, say};
use std::collections::BTreeSet;
use std::sync::Mutex;

pub const FREED: &str = "access to freed memory";
pub const UNSET: &str = "read of unset memory";

const MOST_PRINTED: usize = 20;

/// Each kind of error with its lines, which is reported only once however many threads repeat it.
type Key = (&'static str, [Option<Line>; 2]);

static REPORTED: Mutex<BTreeSet<Key>> = Mutex::new(BTreeSet::new());

pub fn count() -> usize {
    lock(&REPORTED).len()
}

/// Reports an error, which makes the run fail. `details` is the text that follows `kind`.
pub fn error(kind: &'static str, mut lines: [Option<Line>; 2], details: impl FnOnce() -> String) {
    lines.sort();
    let mut reported = lock(&REPORTED);
    if reported.insert((kind, lines)) && reported.len() <= MOST_PRINTED {
        say(&format!("error: {kind}{}", details()));
    }
}

/// Says why a kernel was ended, where the error code alone would leave the user guessing.
pub fn fault(text: String) {
    if CONFIG.check { error("", [None; 2], || text) } else { say(&text) }
}

/// Where in a region something happened.
pub fn place(region: &Region, offset: isize) -> String {
    format!(", at byte {offset} of {}", region.describe())
}
