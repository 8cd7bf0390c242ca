//! The simulator's checker, which finds a kernel's races and bad accesses by file and line.
//!
//! It is on in a simulator build with debug assertions, and `CUDA_SIM_CHECK` overrides that. A report is printed, and
//! becomes the error of the next wait that covers the kernel, such as [`Stream::synchronize`] or [`Stream::to_vec`], on
//! the thread that launched it. So the test with the mistake fails, and the others go on. A report that no wait has
//! returned makes the process exit with status 66.
//!
//! [`Stream::synchronize`]: crate::Stream::synchronize
//! [`Stream::to_vec`]: crate::Stream::to_vec

use cuda_sys::checker::Findings;
use cuda_sys::{cudaError, cudaStream_t};

use crate::base::{Attempt, Cause, ErrorKind, Result};

const PREFACE: &str = "the simulator's checker found a mistake: ";

/// Whether kernels are checked in this process. They never are on a GPU.
pub fn is_on() -> bool {
    cuda_sys::checker::is_on()
}

/// Tests that the work which `body` queues has a mistake, and returns the checker's reports, without printing them.
/// `body` need not wait for its work.
///
/// Where checking is [off](is_on), a faulty kernel could do anything. So `body` does not run, a line on stderr says so,
/// and the result is `None`.
///
/// ```no_run
/// # use cuda_safe::{Device, DeviceBuffer, Launch, Result, Stream};
/// # fn sum_without_barrier(_: &Stream, _: Launch, _: &mut DeviceBuffer<f32>) -> Result<()> { Ok(()) }
/// cuda_safe::checker::expect_report("shared-memory race", || {
///     let stream = Stream::new(Device::new(0)?)?;
///     sum_without_barrier(&stream, Launch::new(1, 64), &mut DeviceBuffer::zeros(&stream, 64)?)
/// });
/// ```
///
/// # Panics
///
/// If no report contains `words`, or `body` fails for another reason.
#[track_caller]
pub fn expect_report<T>(words: &str, body: impl FnOnce() -> Result<T>) -> Option<String> {
    if !is_on() {
        eprintln!("cuda-safe: checking is off, so the work that should be reported as {words:?} was left out");
        return None;
    }
    let (outcome, left) = cuda_sys::checker::expecting(|| body().map(drop));
    let mut reports = Vec::new();
    if let Err(error) = outcome {
        match error.to_string().split_once(PREFACE) {
            Some((_, report)) => reports.push(report.to_owned()),
            None => panic!("expected a report of {words:?}, but got an error: {error}"),
        }
    }
    reports.extend(left.map(|findings| findings.text));
    assert!(!reports.is_empty(), "expected a report of {words:?}, but the checker found nothing");
    let text = reports.join("\n");
    assert!(text.contains(words), "expected a report of {words:?}, but the checker found: {text}");
    Some(text)
}

/// Makes the next [`verdict`] return any fault that left this memory without its results, and says whether there is one.
#[inline(always)]
pub(crate) fn inherit_faults<T>(start: *const T, bytes: usize) -> bool {
    cuda_sys::checker::inherit_faults(start.addr()..start.addr() + bytes)
}

/// Returns, as an error, the checker's reports on this thread's finished work and on that of `stream`.
///
/// Each public wait calls this once it has succeeded. Inner waits must not, since they may drop their errors.
#[inline(always)]
pub(crate) fn verdict(stream: Option<cudaStream_t>) -> Attempt<()> {
    let Some(Findings { text, fault }) = cuda_sys::checker::take(stream.map(|stream| stream.addr())) else {
        return Ok(());
    };
    let kind = if fault.is_some() { ErrorKind::Fault } else { ErrorKind::KernelBug };
    Err(Cause::new(kind, format!("{PREFACE}{text}")).with_code(fault.map(cudaError)))
}
