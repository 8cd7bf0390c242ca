//! The one thing that a profile says to change.

use std::time::Duration;

use super::data::{Direction, Kind, Profile};
use super::table::{percent, time};

/// Less than this is not worth changing.
const NOTICEABLE: Duration = Duration::from_micros(500);
const DWARFS: u32 = 5;
/// About what the host takes to launch a kernel.
const LAUNCH: Duration = Duration::from_micros(5);
const MANY: u64 = 1000;

impl Profile {
    /// What to change, in one line, if the figures show something: launches that leave nearly all of the GPU idle, copies
    /// that dwarf the kernels, or many kernels that are shorter than their launches.
    pub fn advice(&self) -> Option<String> {
        self.short_kernels().or_else(|| self.sliver()).or_else(|| self.copies())
    }

    fn total(&self, counts: impl Fn(Kind) -> bool) -> Duration {
        self.activities.iter().filter(|row| counts(row.kind)).map(|row| row.total).sum()
    }

    fn sliver(&self) -> Option<String> {
        let slivers = self.activities.iter().filter_map(|row| Some((row, row.slivers?)));
        let (row, slivers) = slivers.max_by_key(|(_, slivers)| slivers.total)?;
        let (share, (_, threads, resident)) = (percent(slivers.total, self.total(|_| true)), slivers.longest);
        (share >= 50.0 && slivers.total >= NOTICEABLE).then(|| {
            format!(
                "`{}` takes {share:.0}% of the GPU's time on {threads} of the {resident} threads that it can run at \
                 once. Spread the work over more blocks and threads, as Launch::over does.",
                row.name
            )
        })
    }

    fn copies(&self) -> Option<String> {
        let crosses_the_bus = |kind| matches!(kind, Kind::Copy(Direction::HostToDevice | Direction::DeviceToHost));
        let copies: Duration = self.activities.iter().filter(|row| crosses_the_bus(row.kind)).map(|row| row.busy).sum();
        let kernels = self.total(|kind| matches!(kind, Kind::Kernel | Kind::Graph | Kind::Library));
        let is_most = copies >= self.total(|kind| kind == Kind::KernelOnHostMemory);
        (is_most && !kernels.is_zero() && copies >= NOTICEABLE.max(kernels * DWARFS)).then(|| {
            format!(
                "Copies to and from the host take {:.0} times as long as the kernels. Keep the data on the device from \
                 one kernel to the next, or overlap the steps with a Pipeline.",
                copies.div_duration_f64(kernels)
            )
        })
    }

    fn short_kernels(&self) -> Option<String> {
        let row = self.activities.first().filter(|row| row.kind == Kind::Kernel)?;
        (row.calls >= MANY && row.average() < LAUNCH).then(|| {
            format!(
                "`{}` runs {} times for {} each, which is less than a launch costs. Record the launches in a Graph, or \
                 give each more work.",
                row.name,
                row.calls,
                time(row.average())
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::kernel::Launch;
    use crate::profile::Track;
    use crate::profile::ledger::{Entry, Ledger, Subject};

    const UP: Kind = Kind::Copy(Direction::HostToDevice);

    /// Each activity is its kind, its threads, how often it ran, and for how many microseconds.
    fn advice(activities: &[(Kind, u32, u32, u64)]) -> Option<String> {
        let mut ledger = Ledger::without_timeline();
        for (at, &(kind, threads, calls, microseconds)) in activities.iter().enumerate() {
            let launch = (threads > 0).then(|| Launch::new(threads, 1));
            let mut entry = Entry {
                subject: Subject { launch, ..Subject::new(format!("work{at}"), kind) },
                track: Track::Stream { device: 0, stream: 1 },
                start: Instant::now(),
                duration: Duration::from_micros(microseconds),
                resident_threads: 200_000,
            };
            for _ in 0..calls {
                ledger.enter(&entry);
                entry.start += entry.duration;
            }
        }
        ledger.close().advice()
    }

    #[test]
    fn a_long_launch_of_few_threads_is_named() {
        let advice = advice(&[(UP, 0, 2, 5000), (Kind::Kernel, 256, 1, 90_000)]).unwrap();
        assert!(advice.starts_with("`work1` takes 90% of the GPU's time on 256 of the 200000 threads"), "{advice}");
    }

    #[test]
    fn copies_that_dwarf_the_kernels_are_named() {
        let advice = advice(&[(UP, 0, 3, 1000), (Kind::Kernel, 1_000_000, 1, 50)]).unwrap();
        assert!(advice.starts_with("Copies to and from the host take 60 times as long"), "{advice}");
    }

    #[test]
    fn many_short_kernels_are_named() {
        let advice = advice(&[(Kind::Kernel, 32, 5000, 2)]).unwrap();
        assert!(advice.starts_with("`work0` runs 5000 times for 2.000us each"), "{advice}");
    }

    #[test]
    fn a_sound_or_tiny_program_gets_no_advice() {
        assert_eq!(advice(&[]), None);
        assert_eq!(advice(&[(UP, 0, 2, 1000), (Kind::Kernel, 1_000_000, 100, 50)]), None);
        assert_eq!(advice(&[(Kind::Kernel, 1, 1, 1000), (Kind::Kernel, 1_000_000, 100, 50)]), None);
        assert_eq!(advice(&[(UP, 0, 2, 10), (Kind::Kernel, 5, 1, 2)]), None);
        assert_eq!(advice(&[(UP, 0, 2, 1000)]), None);
    }
}
