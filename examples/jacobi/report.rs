//! The output, from the heading to the comparison with the CPU.

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use cuda_safe::report::OutputFile;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Args, cpu, plot};
use crate::common::{self, Outcome, ms, say};

pub struct Report<'a> {
    args: &'a Args,
    cpu_threads: Vec<usize>,
    plot: Option<(&'a Path, OutputFile)>,
    progress: Progress,
}

impl<'a> Report<'a> {
    /// Prints the heading. What would fail only after a long solve fails here.
    pub fn start(args: &'a Args) -> Outcome<Self> {
        let (size, cpu_threads) = (args.size(), args.cpu_threads()?);
        let check = |path| OutputFile::new(path).map(|file| (path, file)).map_err(|error| cannot_write(path, error));
        let plot = args.plot.as_deref().map(check).transpose()?;
        if cuda_safe::SIMULATED && args.size.is_none() {
            common::tell(format!("note: on the simulator the default size is {size}, not 4096. See --size."));
        }
        say!("Jacobi relaxation Calculation: {size} x {size} mesh");
        Ok(Self { args, cpu_threads, plot, progress: Progress::new(args.iterations) })
    }

    pub fn observe(&self, iteration: usize, residual: f64) {
        if iteration.is_multiple_of(100) {
            self.progress.0.suspend(|| say!("{iteration:5}, {residual:.6}"));
        }
        self.progress.tick(iteration + 1);
    }

    /// Prints the result of a solve that took `time` on `hardware`, and does the extras that were asked for.
    pub fn finish(self, iterations: usize, checksum: u64, time: Duration, hardware: &str, pixels: &[u8]) -> Outcome {
        let Self { args, cpu_threads, plot, progress } = self;
        drop(progress);
        say!("iterations {iterations}\nchecksum {checksum:016x}\ntime {:.3} ms on {hardware}", ms(time));
        if let Some((path, file)) = plot {
            file.write(|file| Ok(plot::write(file, pixels)?)).map_err(|error| cannot_write(path, error))?;
            say!("The field is drawn in {}.", path.display());
        }

        if !cpu_threads.is_empty() {
            say!("\nCPU threads      time (ms)   times the GPU's");
        }
        for &threads in &cpu_threads {
            let progress = Progress::new(iterations);
            let (done, sum, cpu_time) = cpu::solve(args.size(), args.stop(), threads, |done| progress.tick(done))?;
            drop(progress);
            if (done, sum) != (iterations, checksum) {
                return Err(format!("the CPU disagrees: it has {done} iterations and the checksum {sum:016x}").into());
            }
            say!("{threads:11} {:14.3} {:17.2}", ms(cpu_time), cpu_time.div_duration_f64(time));
        }
        if !cpu_threads.is_empty() {
            say!("The CPU has the same iterations and checksum.");
            if cfg!(debug_assertions) {
                say!("This build slows the CPU down. For a fair comparison, add --release.");
            }
        }
        common::disclaim_simulated_times();
        Ok(())
    }
}

fn cannot_write(path: &Path, error: impl Display) -> String {
    format!("cannot write the plot to {}: {error}", path.display())
}

/// A bar that appears after half a second, and only if stderr is a terminal.
struct Progress(ProgressBar);

impl Progress {
    fn new(iterations: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} iterations, at most {eta} more");
        let bar = ProgressBar::hidden().with_style(style.expect("the template is valid"));
        bar.set_length(iterations as u64);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    fn tick(&self, done: usize) {
        if self.0.position() == 0 {
            if self.0.elapsed() < Duration::from_millis(500) {
                return;
            }
            self.0.set_draw_target(indicatif::ProgressDrawTarget::stderr());
        }
        self.0.set_position(done as u64);
    }
}
