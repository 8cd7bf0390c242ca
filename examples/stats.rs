//! Lists the GPUs and their properties, what they are doing, or whether this program fits this machine.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, say};
use cuda_safe::report::Report;

// For the values themselves, call `Device::props`, `Device::usage` or `Environment::detect`.
fn run(args: Args) -> Outcome {
    let report = match args {
        Args { all: true, .. } => Report::properties()?,
        Args { usage: true, .. } => Report::usage()?,
        Args { env: true, .. } => Report::environment(),
        _ => Report::summary()?,
    };
    say!("{}", if args.json { report.to_json() } else { report.to_string() });
    Ok(())
}

/// Lists the GPUs and their main properties.
#[derive(Parser)]
struct Args {
    /// List every property, as deviceQuery does
    #[arg(long, group = "report")]
    all: bool,
    /// Show what the GPUs are doing now, as nvidia-smi does
    #[arg(long, group = "report")]
    usage: bool,
    /// Show how this program was built and whether that fits this machine. It needs no GPU
    #[arg(long, group = "report")]
    env: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
