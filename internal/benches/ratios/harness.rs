//! Times two sides in turn under criterion, and keeps the table.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fmt::Write;
use std::io::Write as _;
use std::process::Command;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use cuda_safe::report::OutputFile;
use cuda_safe::{Device, Result};

/// The median time of one call on each side.
#[derive(Clone, Copy)]
pub struct Medians {
    pub ours: Duration,
    pub peer: Duration,
}

impl Medians {
    pub fn ratio(self) -> f64 {
        self.peer.as_secs_f64() / self.ours.as_secs_f64()
    }

    /// For calls that each do the work `times` times.
    pub fn per(self, times: usize) -> Self {
        Self { ours: self.ours / times as u32, peer: self.peer / times as u32 }
    }
}

pub struct Bench {
    pub device: Device,
    criterion: Criterion,
    pub measurements: Vec<(String, Medians)>,
    rows: Vec<(&'static str, Medians, f64)>,
}

impl Bench {
    pub fn new() -> Result<Self> {
        let criterion = Criterion::default().sample_size(10).nresamples(2000).configure_from_args();
        Ok(Self { device: Device::new(0)?, criterion, measurements: Vec::new(), rows: Vec::new() })
    }

    /// Measures a row of `ratios.tsv`. Each closure does its work once, and waits for it. Returns false if the command
    /// line filtered the row out, and so there is no result to check.
    pub fn row(&mut self, name: &'static str, target: f64, ours: impl FnMut(), peer: impl FnMut()) -> bool {
        let medians = self.measure(name, Duration::from_millis(500), ours, peer);
        medians.map(|medians| self.add_row(name, target, medians)).is_some()
    }

    /// Whether the command line's filter could pick this row. It spares the set-up of rows that are slow to start.
    pub fn is_wanted(name: &str) -> bool {
        let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
        filter.is_none_or(|filter| filter.split('|').any(|part| name.contains(part)))
    }

    pub fn add_row(&mut self, name: &'static str, target: f64, medians: Medians) {
        self.rows.push((name, medians, target));
    }

    /// Adds the one with the lowest ratio, if there are any.
    pub fn add_worst(&mut self, name: &'static str, target: f64, all: Vec<Medians>) {
        let worst = all.into_iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio()));
        self.rows.extend(worst.map(|worst| (name, worst, target)));
    }

    /// Measures for about `time`, as a line of `measurements.tsv`.
    ///
    /// Clocks and other tenants drift, so each of criterion's samples runs our side and then the peer, equally often.
    /// criterion reports ours; the medians are over the single calls of all samples.
    pub fn measure(&mut self, name: &str, time: Duration, ours: impl FnMut(), peer: impl FnMut()) -> Option<Medians> {
        self.measure_in_turns(name, time, u64::MAX, ours, peer)
    }

    /// [`Self::measure`] that changes sides after at most `turn` calls. A host's speed can change by a fifth from one sample
    /// to the next, which would hide a difference of a few percent.
    pub fn measure_in_turns(
        &mut self,
        name: &str,
        time: Duration,
        turn: u64,
        mut ours: impl FnMut(),
        mut peer: impl FnMut(),
    ) -> Option<Medians> {
        let times = RefCell::new([Vec::new(), Vec::new()]);
        let mut run = |side: usize, calls: u64| {
            let work: &mut dyn FnMut() = if side == 0 { &mut ours } else { &mut peer };
            let timed = |_| {
                let start = Instant::now();
                work();
                let elapsed = start.elapsed();
                times.borrow_mut()[side].push(elapsed);
                elapsed
            };
            (0..calls).map(timed).sum::<Duration>()
        };
        let mut group = self.criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat).warm_up_time(time / 5).measurement_time(time);
        let mut warm = false;
        group.bench_function("ours", |bencher| {
            if !std::mem::replace(&mut warm, true) {
                run(0, 1);
                run(1, 1);
                times.take();
            }
            bencher.iter_custom(|calls| {
                let turns = (0..calls).step_by(turn as usize).map(|done| turn.min(calls - done));
                turns.map(|calls| (run(0, calls), run(1, calls)).0).sum()
            });
        });
        group.finish();
        let [ours, peer] = times.take().map(|mut times| {
            times.sort();
            times.get(times.len() / 2).copied()
        });
        let medians = Medians { ours: ours?, peer: peer? };
        self.measurements.push((name.into(), medians));
        Some(medians)
    }

    pub fn finish(self) {
        self.criterion.final_summary();
        let (mut measurements, mut ratios) = (String::from("name\tours_us\tpeer_us\n"), String::new());
        for (name, Medians { ours, peer }) in &self.measurements {
            writeln!(measurements, "{name}\t{:.3}\t{:.3}", ours.as_secs_f64() * 1e6, peer.as_secs_f64() * 1e6).unwrap();
        }
        let (name, threads) = (self.device.props().unwrap().name, cuda_safe::copy_threads().unwrap());
        println!("\n{name}, {} host cores, {threads} copy threads", std::thread::available_parallelism().unwrap());
        println!("{:<16}{:>12}{:>12}{:>9}{:>8}", "name", "ours", "peer", "ratio", "target");
        for (name, medians, target) in &self.rows {
            let (ratio, Medians { ours, peer }) = (medians.ratio(), medians);
            let verdict = if ratio < *target { "  missed" } else { "" };
            println!("{name:<16}{ours:>12.3?}{peer:>12.3?}{ratio:>9.3}{target:>8}{verdict}");
            writeln!(ratios, "{name}\t{ratio:.3}").unwrap();
        }
        for (name, text) in [("measurements.tsv", measurements), ("ratios.tsv", ratios)] {
            OutputFile::new(name).and_then(|output| output.write(|file| file.write_all(text.as_bytes()))).expect(name);
        }
    }
}

/// Runs this program again with these variables, and returns the nanoseconds that it prints.
pub fn time_in_child(variables: &[(&str, &OsStr)]) -> Duration {
    let output = Command::new(std::env::current_exe().unwrap()).envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    Duration::from_nanos(String::from_utf8_lossy(&output.stdout).trim().parse().unwrap())
}

/// Random floats in 0..1. Zeros can move faster than real data.
pub fn random_floats(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| random.f32()).collect()
}

#[track_caller]
pub fn check_sums(a: &[f32], b: &[f32], c: &[f32]) {
    assert_eq!(c.len(), a.len());
    let wrong = a.iter().zip(b).zip(c).position(|((a, b), c)| a + b != *c);
    assert_eq!(wrong, None, "a wrong sum");
}
