//! The time during which at least one of a set of spans was running.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Spans arrive out of order only while they wait to be read, and no stream keeps this many waiting.
const MAX_STRETCHES: usize = 1 << 14;

/// The latest stretches of time that spans cover, from start to end. No two touch.
#[derive(Default)]
pub(super) struct Busy(BTreeMap<Instant, Instant>);

impl Busy {
    /// Adds a span, and returns how much of it no earlier one covered.
    pub(super) fn add(&mut self, mut start: Instant, duration: Duration) -> Duration {
        let (mut end, mut covered) = (start + duration, Duration::ZERO);
        while let Some((&from, &to)) = self.0.range(..=end).next_back().filter(|&(_, &to)| to >= start) {
            self.0.remove(&from);
            covered += to - from;
            (start, end) = (start.min(from), end.max(to));
        }
        self.0.insert(start, end);
        if self.0.len() > MAX_STRETCHES {
            self.0.pop_first();
        }
        end - start - covered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_spans_count_once_in_any_order() {
        let (zero, mut random) = (Instant::now(), fastrand::Rng::with_seed(1));
        let (mut busy, mut total, mut is_covered) = (Busy::default(), Duration::ZERO, [false; 5050]);
        for _ in 0..400 {
            let (start, len) = (random.usize(..5000), random.usize(..50));
            total += busy.add(zero + Duration::from_micros(start as u64), Duration::from_micros(len as u64));
            is_covered[start..start + len].fill(true);
            assert_eq!(total.as_micros(), is_covered.iter().filter(|&&is| is).count() as u128);
        }
    }
}
