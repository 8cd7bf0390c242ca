//! The command line.

use std::path::PathBuf;
use std::{env, thread};

use cuda_kernels::laplace::Stop;

use crate::common::{Outcome, parse_size};

/// Past any machine's cores, and quick to start.
const MOST_THREADS: usize = 1024;

/// Relaxes a square grid that is all 0 but for its first column, which is 1.
#[derive(clap::Parser)]
#[command(name = env!("CARGO_BIN_NAME"), allow_negative_numbers = true)]
pub struct Args {
    /// The cells on a side [default: 4096, or 96 on the simulator]
    #[arg(long, value_parser = parse_positive)]
    pub size: Option<usize>,
    /// The most iterations to do
    #[arg(long, default_value = "1000", value_parser = parse_size)]
    pub iterations: usize,
    /// Stop once no cell changes by more than this
    #[arg(long, default_value = "1e-6", value_parser = parse_tolerance, allow_hyphen_values = true)]
    tolerance: f64,
    /// Also solve on this many CPU threads, such as 1,2,4,10. With no list: OMP_NUM_THREADS, or else the cores allowed
    #[arg(long, value_name = "THREADS", num_args = 0..=1, value_delimiter = ',', value_parser = parse_threads)]
    cpu: Option<Vec<usize>>,
    /// Draw the field
    #[arg(long, value_name = "FILE.png")]
    pub plot: Option<PathBuf>,
    /// Split the rows over this many GPUs [default: one for each process]
    #[arg(long, value_name = "K", value_parser = parse_positive)]
    pub devices: Option<usize>,
}

impl Args {
    pub fn size(&self) -> usize {
        self.size.unwrap_or(if cuda_safe::SIMULATED { 96 } else { 4096 })
    }

    pub fn stop(&self) -> Stop {
        Stop { iterations: self.iterations, tolerance: self.tolerance }
    }

    /// The number of threads in each solve on the CPU.
    pub fn cpu_threads(&self) -> Outcome<Vec<usize>> {
        if self.cpu != Some(Vec::new()) {
            return Ok(self.cpu.clone().unwrap_or_default());
        }
        // OpenMP takes a list, with a number for each level of nesting.
        let list = env::var_os("OMP_NUM_THREADS").unwrap_or_default().to_string_lossy().into_owned();
        Ok(vec![match list.split(',').next().filter(|_| !list.is_empty()) {
            Some(first) => parse_threads(first).map_err(|why| format!("OMP_NUM_THREADS is {list:?}: {why}"))?,
            None => thread::available_parallelism().map_or(1, usize::from),
        }])
    }
}

fn parse_positive(text: &str) -> Result<usize, String> {
    Some(parse_size(text)?).filter(|&number| number > 0).ok_or_else(|| "expected at least 1".into())
}

fn parse_threads(text: &str) -> Result<usize, String> {
    let threads = text.trim().parse().ok().filter(|threads| (1..=MOST_THREADS).contains(threads));
    threads.ok_or_else(|| format!("expected a number of threads from 1 to {MOST_THREADS}"))
}

fn parse_tolerance(text: &str) -> Result<f64, String> {
    let tolerance = text.parse().ok().filter(|&tolerance| tolerance >= 0.0);
    tolerance.ok_or_else(|| "expected a number that is not negative, such as 1e-6".into())
}
