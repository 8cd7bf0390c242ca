//! Lists the GPUs and their main properties.
#![forbid(unsafe_code)]

mod common;

use clap::Parser;
use common::{Outcome, say};
use cuda_safe::Device;

/// Lists the GPUs and their main properties.
#[derive(Parser)]
struct Args {}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}

fn run(Args {}: Args) -> Outcome {
    let devices = Device::all()?;
    say!("Available CUDA devices - {}", devices.len());
    for device in devices {
        let props = device.props()?;
        say!("\nCUDA Device #{}", device.ordinal());
        for (label, value) in [
            ("Name", props.name),
            ("Total global memory (MB)", (props.total_memory >> 20).to_string()),
            ("Total constant memory (KB)", (props.constant_memory >> 10).to_string()),
            ("Shared memory per block (KB)", (props.shared_memory_per_block >> 10).to_string()),
            ("Total registers per block", props.registers_per_block.to_string()),
            ("Maximum threads per block", props.max_threads_per_block.to_string()),
            ("Clock rate (kHz)", props.clock_rate_khz.to_string()),
            ("Number of multi-processors", props.multiprocessors.to_string()),
        ] {
            say!("{label:<28} - {value}");
        }
    }
    Ok(())
}
