//! A launch that breaks a condition is an error that shows the values, and runs nothing.
#![forbid(unsafe_code)]

use cuda_safe::{DeviceBuffer, ErrorKind, Launch, Result, Stream, ViewMut};

use crate::{one_thread, stream};

mod exact;

cuda_safe::kernels! {
    #[source = "kernels/checked.cu"]
    unsafe extern "CUDA" {
        #[requires(launch.threads() == launch.block().x as u64)]
        #[requires(launch.shared_bytes() >= data.len() * 4)]
        safe fn reverse(data: &mut [i32], #[len(data)] n: i32);

        #[name = "accept<size_t, size_t>"]
        #[requires(!out.is_empty() && out.len() == rows * cols)]
        safe fn matrix(out: &mut [u8], rows: usize, cols: usize);

        #[name = "accept<int, int>"]
        #[requires(out.len() as i32 == a / b)]
        #[requires(!out.is_empty())]
        safe fn quotient(out: &mut [u8], a: i32, b: i32);

        #[name = "accept<long, unsigned>"]
        #[requires(!out.is_empty() && out.len() == (a as u8 as usize) << launch)]
        safe fn shifted(out: &mut [u8], a: i64, launch: u32);

        #[name = "accept<unsigned, unsigned>"]
        #[requires(!out.is_empty() && a.pow(2).div_ceil(b) < 10)]
        safe fn methods(out: &mut [u8], a: u32, b: u32);

        #[name = "accept<short, float>"]
        #[requires(n > 0 && (-x).abs() * 2.0 < 3.0)]
        safe fn short_length(out: &mut [u8], #[len(out)] n: i16, x: f32);

        #[gpu_only]
        #[requires(launch.threads() == 32 && launch.block().x == 32 && out.len() == 32)]
        safe fn lane(out: &mut [u32]);
    }

    #[source = "kernels/assembly.cu"]
    #[gpu_only]
    unsafe extern "CUDA" {
        #[requires(out.len() == 1 && launch.threads() == 1)]
        safe fn seven(out: &mut [u32]);
    }
}

/// Launches on `len` zeros. Returns the error's text, having checked that the kernel ran if and only if there is none.
fn attempt(len: usize, launch: impl FnOnce(&Stream, ViewMut<'_, u8>) -> Result<()>) -> String {
    let stream = stream().unwrap();
    let mut out = DeviceBuffer::zeros(&stream, len).unwrap();
    let error = launch(&stream, out.view_mut()).err();
    assert_eq!(stream.to_vec(&out).unwrap()[0], u8::from(error.is_none()));
    assert!(error.as_ref().is_none_or(|error| error.kind() == ErrorKind::InvalidLaunch));
    error.map(|error| error.to_string()).unwrap_or_default()
}

#[track_caller]
fn assert_says(message: String, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[test]
fn a_broken_requirement_shows_itself_and_its_values() {
    assert_eq!(attempt(6, |stream, out| matrix(stream, one_thread(), out, 2, 3)), "");
    let parts = ["`matrix`", "`!out.is_empty() && out.len() == rows * cols`", "out.len() = 6, rows = 2, cols = 4"];
    assert_says(attempt(6, |stream, out| matrix(stream, one_thread(), out, 2, 4)), &parts);
}

#[test]
fn arithmetic_that_would_wrap_to_the_right_answer_breaks_the_requirement() {
    assert_says(attempt(6, |stream, out| matrix(stream, one_thread(), out, (1 << 63) + 3, 2)), &["overflow"]);

    assert_eq!(attempt(6, |stream, out| shifted(stream, one_thread(), out, 3, 1)), "");
    for (a, bits) in [(256 + 3, 1), (-253, 1), (6, 64), (3, 65), (3, u32::MAX)] {
        assert_says(attempt(6, |stream, out| shifted(stream, one_thread(), out, a, bits)), &["overflow"]);
    }

    assert_eq!(attempt(1, |stream, out| methods(stream, one_thread(), out, 5, 3)), "");
    assert_says(attempt(1, |stream, out| methods(stream, one_thread(), out, 1 << 16, 1)), &["overflow", "a = 65536"]);
}

#[test]
fn arithmetic_that_would_panic_breaks_the_requirement() {
    assert_eq!(attempt(3, |stream, out| quotient(stream, one_thread(), out, -6, -2)), "");
    for (a, b) in [(3, 0), (i32::MIN, -1)] {
        assert_says(attempt(3, |stream, out| quotient(stream, one_thread(), out, a, b)), &["division by zero"]);
    }
    assert_says(attempt(1, |stream, out| methods(stream, one_thread(), out, 1, 0)), &["division by zero", "b = 0"]);
}

#[test]
fn a_length_that_does_not_fit_the_parameter_is_refused() {
    assert_eq!(attempt(32_767, |stream, out| short_length(stream, one_thread(), out, 1.0)), "");
    assert_says(
        attempt(32_768, |stream, out| short_length(stream, one_thread(), out, 1.0)),
        &["`short_length`", "32768", "`n`", "i16"],
    );
    assert_says(attempt(1, |stream, out| short_length(stream, one_thread(), out, f32::NAN)), &["n = 1, x = NaN"]);
}

#[test]
fn a_shape_past_the_devices_limits_is_refused() {
    for (launch, parts) in [
        (Launch::new(1, 2048), ["2048", "1024"]),
        (Launch::new(1, (1, 1, 128)), ["1x1x128", "1024x1024x64"]),
        (Launch::new((1, 70_000), 1), ["1x70000", "65535"]),
        (one_thread().with_shared_bytes(1 << 20), ["1048576", "at most"]),
    ] {
        assert_says(attempt(1, |stream, out| matrix(stream, launch, out, 1, 1)), &parts);
    }
}

#[test]
fn dynamic_shared_memory_goes_past_48_kib() -> Result<()> {
    let (stream, mut host) = (stream()?, (0..15_000).collect::<Vec<i32>>());
    let mut data = DeviceBuffer::from_slice(&stream, &host)?;
    let launch = Launch::new(1, 128);
    let short = reverse(&stream, launch.with_shared_bytes(59_999), &mut data).unwrap_err();
    assert_says(short.to_string(), &["59999 bytes", "data.len() = 15000"]);
    reverse(&stream, launch.with_shared_bytes(60_000), &mut data)?;
    host.reverse();
    assert_eq!(stream.to_vec(&data)?, host);
    Ok(())
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a GPU")]
fn gpu_only_kernels_run_on_a_gpu() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::filled(&stream, 33, u32::MAX)?;
    lane(&stream, Launch::new(1, 32), out.slice_mut(..32)?)?;
    seven(&stream, one_thread(), out.slice_mut(32..)?)?;
    assert_eq!(stream.to_vec(&out)?, (0..32).chain([7]).collect::<Vec<_>>());
    Ok(())
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator")]
fn gpu_only_kernels_are_an_error_on_the_simulator() -> Result<()> {
    let stream = stream()?;
    let mut out = DeviceBuffer::zeros(&stream, 32)?;
    assert_says(lane(&stream, Launch::new(1, 32), &mut out).unwrap_err().to_string(), &["`lane`", "simulator"]);
    assert_says(seven(&stream, one_thread(), out.slice_mut(..1)?).unwrap_err().to_string(), &["`seven`", "simulator"]);
    Ok(())
}
