//! Host launchers are declared like kernels, and each way that they fail is an error.

use cuda_safe::num_complex::Complex64;
use cuda_safe::profile::Profiler;
use cuda_safe::{DeviceBuffer, ErrorKind, Graph, Result};

use super::shared::{Mode, Transform};
use crate::{floats, integers, mapped, on_another_stream_and_in_a_graph, says, stream};

cuda_safe::kernels! {
    #[source = "kernels/launchers.cu"]
    unsafe extern "CUDA" {
        #[host]
        safe fn run_axpy(a: f32, x: &[f32], y: &mut [f32], #[len(x, y)] n: i32, #[stream] stream: Stream);

        #[host]
        #[name = "run_axpy"]
        #[requires(a != 0)]
        safe fn run_integers(a: i32, x: &[i32], y: &mut [i32], #[len(x, y)] n: i32, #[stream] stream: Stream);

        #[host]
        #[name = "library::repeat"]
        #[instances(T = [i32, f32], TIMES = [3])]
        safe fn repeat<T, const TIMES: i32>(#[stream] stream: Stream, x: &[T], y: &mut [T], #[len(x, y)] n: i32);

        #[name = "bias"]
        static BIAS: i32;
        #[host]
        safe fn run_bias(y: &mut [i32], #[len(y)] n: i32, #[stream] stream: Stream);

        #[host]
        safe fn on_default_stream(x: &[i32], y: &mut [i32], #[len(x, y)] n: i32);
        #[host]
        safe fn amount_of(transform: Transform, extra: Complex64) -> f64;
        #[host]
        safe fn fail(way: i32, x: &[i32], y: &mut [i32], #[len(x, y)] n: i32, #[stream] stream: Stream);
        #[host]
        safe fn overrun(x: &[i32], y: &mut [i32], #[len(y)] n: i32, #[stream] stream: Stream);
    }
}

unsafe extern "C" {
    safe fn leave_an_error();
}

#[test]
fn a_launcher_runs_whatever_error_was_left_before_it() -> Result<()> {
    let (stream, values) = (stream()?, floats(1));
    let (x, mut y) = (DeviceBuffer::from_slice(&stream, &values)?, DeviceBuffer::filled(&stream, values.len(), 1.0)?);
    leave_an_error();
    run_axpy(&stream, 2.0, &x, &mut y)?;
    repeat::<f32, 3>(&stream, &x, &mut y)?;
    assert_eq!(stream.to_vec(&y)?, mapped(&values, |x| 5.0 * x + 1.0));
    assert_eq!(amount_of(&stream, Transform { mode: Mode::Shift, amount: 1.5 }, Complex64::new(9.0, 2.0))?, 3.5);
    Ok(())
}

#[test]
fn it_is_ordered_captured_and_profiled() -> Result<()> {
    let profiler = Profiler::start()?;
    on_another_stream_and_in_a_graph(|stream, y, x| run_integers(stream, 7, x, y), |y, x| y + 7 * x)?;
    on_another_stream_and_in_a_graph(|stream, y, x| repeat::<i32, 3>(stream, x, y), |y, x| y + 3 * x)?;
    BIAS.write(&stream()?, &11)?;
    on_another_stream_and_in_a_graph(|stream, y, _| run_bias(stream, y), |y, _| y + 11)?;
    let profile = profiler.finish()?;
    assert!(
        ["run_integers", "repeat<i32, 3>"].iter().all(|name| profile.activities().iter().any(|row| row.name == *name))
    );
    Ok(())
}

#[test]
fn a_launcher_with_no_stream_is_ordered_and_cannot_be_captured() -> Result<()> {
    let (first, second, values) = (stream()?, stream()?, integers(2));
    let (x, mut y) = (DeviceBuffer::from_slice(&first, &values)?, DeviceBuffer::zeros(&first, values.len())?);
    for round in 0..20 {
        first.fill(&mut y, round)?;
        on_default_stream(&second, &x, &mut y)?;
        assert_eq!(first.to_vec(&y)?, mapped(&values, |x| 5 * x + round));
    }
    says(
        Graph::capture(first.device(), |stream| on_default_stream(stream, &x, &mut y)),
        &["only if it takes a stream"],
    );
    Ok(())
}

#[test]
fn each_way_to_fail_is_an_error_and_the_queued_work_stays_in_order() -> Result<()> {
    let (stream, reader, values) = (stream()?, stream()?, integers(3));
    let (x, mut y) = (DeviceBuffer::from_slice(&stream, &values)?, DeviceBuffer::zeros(&stream, values.len())?);
    for (way, kind, words) in [
        (0, Some(ErrorKind::Unsupported), "cudaErrorNotSupported"),
        (1, None, "[the launcher: cudaErrorInvalid"),
        (2, Some(ErrorKind::Exception), "it threw an exception: no kernel for 1003 rows"),
        (3, Some(ErrorKind::Exception), "plain text"),
        (4, Some(ErrorKind::Exception), "no `std::exception`"),
    ] {
        let error = says(fail(&stream, way, &x, &mut y), &["cannot call `fail` on device 0", words]);
        assert!(kind.is_none_or(|kind| kind == error.kind()) && error.is_recoverable());
        assert_eq!(reader.to_vec(&y)?, mapped(&values, |x| (way + 1) * x));
    }
    says(run_integers(&stream, 0, &x, &mut y), &["cannot launch `run_integers`: it requires `a != 0`, but a = 0"]);
    fail(&stream, 5, &x, &mut y)
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the checker")]
fn the_checker_holds_every_kernel_of_a_launcher_to_its_slices() {
    cuda_safe::checker::expect_report("at byte 16 of the 16-byte slice", || {
        let stream = stream()?;
        let (x, mut y) = (DeviceBuffer::zeros(&stream, 8)?, DeviceBuffer::zeros(&stream, 8)?);
        overrun(&stream, &x, y.slice_mut(..4)?)
    });
}
