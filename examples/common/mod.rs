//! What the examples share: sizes on the command line, printing, timing and the exit status.
#![allow(dead_code, unused_imports, reason = "each example uses a part")]

mod size;

use std::fmt::{Arguments, Display};
use std::io::{self, ErrorKind, Write};
use std::process::{self, ExitCode};
use std::time::{Duration, Instant};

use cuda_safe::{DeviceBuffer, Stream};
pub use size::parse_size;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// `println!`, but a closed pipe is no panic.
macro_rules! say {
    ($($text:tt)*) => { $crate::common::print_line(format_args!($($text)*)) };
}
pub(crate) use say;

pub fn print_line(line: Arguments<'_>) {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            report(Err(format!("cannot write the output: {error}").into()));
            process::exit(1);
        }
        _ => {}
    }
}

/// Writes a line to stderr in one piece, so that those of several tasks do not mix.
pub fn tell(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// The `main` of an example whose one argument is a number of elements.
pub fn run_with_size(about: &'static str, default: &'static str, run: fn(usize) -> Outcome) -> ExitCode {
    let size = clap::arg!([N] "The number of elements, such as 1000000, 1e6 or 1M").default_value(default);
    let size = size.value_parser(parse_size).allow_negative_numbers(true);
    let matches = clap::Command::new(env!("CARGO_CRATE_NAME")).about(about).arg(size).get_matches();
    report(run(*matches.get_one("N").expect("it has a default")))
}

/// Prints the error, if there is one, and gives the exit status.
pub fn report(outcome: Outcome) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    let _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}

/// Fails at the first element that is not what `expected` gives for its index.
pub fn check<T: PartialEq + Display>(actual: &[T], expected: impl Fn(usize) -> T) -> Outcome {
    match actual.iter().enumerate().find(|&(i, value)| *value != expected(i)) {
        Some((i, value)) => Err(format!("element {i} is {value}, and should be {}", expected(i)).into()),
        None => Ok(()),
    }
}

/// How long `work` takes by the host's clock.
pub fn timed(work: impl FnOnce() -> cuda_safe::Result<()>) -> Outcome<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

/// How long the work that `queue` gives to `stream` takes, by the GPU's clock.
pub fn timed_on_gpu(stream: &Stream, queue: impl FnOnce() -> cuda_safe::Result<()>) -> Outcome<Duration> {
    let start = stream.record()?;
    queue()?;
    Ok(stream.record()?.elapsed_since(&start)?)
}

/// Refuses a size that the host or the GPU cannot hold, before any time is spent on filling it.
pub fn ensure_memory(stream: &Stream, bytes: usize) -> Outcome {
    cuda_safe::ensure_host_memory(bytes)?;
    Ok(DeviceBuffer::<u8>::zeros(stream, bytes).map(drop)?)
}

pub fn conclude(count: usize, things: &str) -> Outcome {
    say!("All {count} {things} are right.");
    disclaim_simulated_times();
    Ok(())
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// Says, on the simulator, that the times above are not a GPU's.
pub fn disclaim_simulated_times() {
    if cuda_safe::SIMULATED {
        say!("These are the CPU simulator's times. They say nothing about a GPU.");
    }
}
