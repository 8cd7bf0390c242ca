//! Profiles a part of a program from inside it, and measures what that costs.
#![forbid(unsafe_code)]

mod common;

use std::time::Duration;

use clap::Parser;
use common::{Outcome, check, say, timed};
use cuda_safe::profile::{Profiler, range};
use cuda_safe::{Device, DeviceBuffer, Graph, Stream};

fn run(Args { launches }: Args) -> Outcome {
    let device = Device::new(0)?;
    let stream = Stream::new(device)?;
    let ones = DeviceBuffer::from_slice(&stream, &[1.0f32; 32])?;
    let mut twos = DeviceBuffer::from_slice(&stream, &[f32::NAN; 32])?;
    let mut queue =
        |stream: &Stream| (0..launches).try_for_each(|_| cuda_kernels::add(stream, &ones, &ones, &mut twos));

    let off = median_of_five(|| queue(&stream).and_then(|()| stream.synchronize()))?;

    let profiler = Profiler::start()?;
    let on = median_of_five(|| {
        let _range = range("one by one");
        queue(&stream).and_then(|()| stream.synchronize())
    })?;
    {
        let _range = range("as a graph");
        Graph::capture(device, &mut queue)?.launch(&stream)?;
        stream.synchronize()?;
    }
    let profile = profiler.finish()?;

    check(&stream.to_vec(&twos)?, |_| 2.0)?;
    say!("{profile}\n");
    let [off, on] = [off, on].map(|time| time.as_secs_f64() * 1e6 / launches as f64);
    say!("A launch takes {off:.2} us with the profiler off, and {on:.2} us with it on.");
    common::disclaim_simulated_times();
    Ok(())
}

fn median_of_five(mut work: impl FnMut() -> cuda_safe::Result<()>) -> Outcome<Duration> {
    let mut times = (0..5).map(|_| timed(&mut work)).collect::<Outcome<Vec<_>>>()?;
    times.sort();
    Ok(times[2])
}

/// Launches a tiny kernel many times, with the profiler off and on, and prints the profile.
#[derive(Parser)]
struct Args {
    /// The number of launches, such as 1000, 1e3 or 1k
    #[arg(default_value = "2000", value_parser = parse_launches, allow_negative_numbers = true)]
    launches: usize,
}

fn parse_launches(text: &str) -> Result<usize, String> {
    let launches = Some(common::parse_size(text)?).filter(|launches| (1..=100_000).contains(launches));
    launches.ok_or_else(|| "expected from 1 to 100000 launches".into())
}

fn main() -> std::process::ExitCode {
    common::report(run(Args::parse()))
}
