//! Each kind of declaration, guarded: its results, and what it says when its kernel strays.

use cuda_safe::module::Source;
use cuda_safe::{AtomicWord, DeviceBuffer, Element, ErrorKind, Launch, Result};

use crate::{N, floats, integers, mapped, on_another_stream_and_in_a_graph, one_thread, says, stream};

cuda_safe::kernels! {
    #[source = "kernels/guarded.cu"]
    extern "CUDA" {
        #[instances(T = [f32, i32], STRIDE = [1, 2])]
        #[launch(Launch::over(x.len()))]
        fn scatter<T, const STRIDE: usize>(out: &mut [T], x: &[T], shift: i32, #[len(x)] n: i32);

        struct Inner<'a> { charge: &'a [i32], #[len(charge)] n: i32 }
        struct Particles<'a> { inner: Inner<'a>, position: &'a mut [i32], velocity: &'a [i16] }
        #[launch(Launch::over(N))]
        fn drift(p: Particles, bias: Option<&[i32]>, extra: i32);

        fn overwrite(x: &[i32], value: i32);
        fn read_wide(out: &mut [i32], bytes: &[u8], at: i32);
        fn rotate(data: &mut [i32], by: i32);

        fn insist(value: i32);
        fn signal_host(word: &AtomicWord<u32>, at: i32);
        fn sum_of_three_warps(out: &mut [i32], x: &[i32]);
        fn pick(out: &mut [i32], x: &[i32], bytes: i32, at: i32);
        fn divide(x: &mut [i32], at: i32);
    }

    #[source = "kernels/guarded_variables.cu"]
    extern "CUDA" {
        #[name = "tables::weights"]
        static WEIGHTS: [i32; 4];
        #[name = "calls"]
        static mut CALLS: u64;
        #[launch(Launch::over(x.len()))]
        fn weigh(out: &mut [i32], x: &[i32], #[len(out, x)] n: i32, last: i32);
    }

    #[module(Shifter)]
    extern "CUDA" {
        #[name = "step"]
        static STEP: i32;
        #[launch(Launch::over(x.len()))]
        fn advance(x: &mut [i32], y: &[i32], #[len(x)] n: i32);
    }
}

#[track_caller]
fn stopped<T>(outcome: Result<T>, parts: &[&str]) {
    let error = says(outcome, parts);
    assert_eq!((error.kind(), error.is_recoverable()), (ErrorKind::GuardFault, true));
}

/// Scatters into the middle third of a buffer, between canaries.
fn scatter_between<T: Element + PartialEq + std::fmt::Debug, const STRIDE: usize>(
    values: &[T],
    canary: T,
    name: &str,
) -> Result<()> {
    let (stream, len) = (stream()?, STRIDE * (N - 1) + 1);
    let (x, mut all) = (DeviceBuffer::from_slice(&stream, values)?, DeviceBuffer::filled(&stream, 3 * len, canary)?);
    for (shift, index) in [(1, len as i64), (-1, -1)] {
        scatter::<T, STRIDE>(&stream, all.slice_mut(len..2 * len)?, &x, shift)?;
        let what = format!("write `out` at index {index}, and its length is {len}");
        stopped(stream.synchronize(), &[&format!("`{name}` was stopped at kernels/guarded.cu:6:"), &what]);
    }
    stream.fill(all.slice_mut(len..2 * len)?, canary)?;
    scatter::<T, STRIDE>(&stream, all.slice_mut(len..2 * len)?, &x, 0)?;
    let mut expected = vec![canary; 3 * len];
    (0..N).for_each(|i| expected[len + i * STRIDE] = values[i]);
    assert_eq!(stream.to_vec(&all)?, expected);
    Ok(())
}

#[test]
fn each_instance_of_a_template_is_kept_to_its_view() -> Result<()> {
    scatter_between::<f32, 1>(&floats(1), -1e9, "scatter<f32, 1>")?;
    scatter_between::<i32, 2>(&integers(2), i32::MIN, "scatter<i32, 2>")
}

#[test]
fn the_slices_of_nested_structs_have_their_own_lengths_and_names() -> Result<()> {
    let (stream, [start, speeds, charges]) = (stream()?, [3, 4, 5].map(integers));
    let velocity = DeviceBuffer::from_slice(&stream, &mapped(&speeds, |speed| speed as i16))?;
    let (charge, bias) = (DeviceBuffer::from_slice(&stream, &charges)?, DeviceBuffer::filled(&stream, 1, 9)?);
    let run = |bias, extra| {
        let mut position = DeviceBuffer::from_slice(&stream, &start)?;
        let p = Particles {
            inner: Inner { charge: charge.view() },
            position: position.view_mut(),
            velocity: velocity.view(),
        };
        drift(&stream, p, bias, extra)?;
        stream.to_vec(&position)
    };
    stopped(run(Some(bias.view()), 1), &["guarded.cu:22:", "read `p.velocity` at index 1003, and its length is 1003"]);
    stopped(run(None, 0), &["guarded.cu:22:", "read `bias` at index 0, and its length is 0"]);
    assert_eq!(run(Some(bias.view()), 0)?, Vec::from_iter((0..N).map(|i| start[i] + speeds[i] * charges[i] + 9)));
    Ok(())
}

#[test]
fn a_cast_gains_neither_permission_nor_alignment() -> Result<()> {
    let (stream, values) = (stream()?, integers(6));
    let (x, mut out) = (DeviceBuffer::from_slice(&stream, &values)?, DeviceBuffer::filled(&stream, 1, i32::MIN)?);
    overwrite(&stream, one_thread(), &x, i32::MIN)?;
    stopped(stream.synchronize(), &["guarded.cu:26:", "write `x` at index 0", "may only read"]);
    assert_eq!(stream.to_vec(&x)?, values);

    let bytes = DeviceBuffer::from_slice(&stream, &cuda_safe::bytemuck::cast_slice(&values)[..10])?;
    for (at, words) in [(2, "misaligned"), (8, "4 bytes of `bytes` from index 8 (byte 8), and its length is 10. Check")]
    {
        read_wide(&stream, one_thread(), &mut out, &bytes, at)?;
        stopped(stream.synchronize(), &["guarded.cu:30:", words]);
    }
    read_wide(&stream, one_thread(), &mut out, &bytes, 4)?;
    assert_eq!(stream.to_vec(&out)?, [values[1]]);
    Ok(())
}

#[test]
fn shared_memory_has_bounds_too() -> Result<()> {
    let (stream, mut values) = (stream()?, integers(7)[..64].to_vec());
    let run = |by| {
        let mut data = DeviceBuffer::from_slice(&stream, &values)?;
        rotate(&stream, Launch::new(1, 64), &mut data, by).and_then(|()| stream.to_vec(&data))
    };
    stopped(run(64), &["guarded.cu:37:", "4 bytes at byte 256 of the shared array `tile`, which has 256"]);
    let rotated = run(0)?;
    values.rotate_left(1);
    assert_eq!(rotated, values);
    Ok(())
}

#[test]
fn what_nvcc_adds_to_a_load_is_no_stray() -> Result<()> {
    let (stream, values) = (stream()?, integers(9));
    let (x, mut out) = (DeviceBuffer::from_slice(&stream, &values)?, DeviceBuffer::filled(&stream, 1, i32::MIN)?);
    sum_of_three_warps(&stream, Launch::new(1, 96).with_shared_bytes(12), &mut out, &x)?;
    assert_eq!(stream.to_vec(&out)?, [values[..96].iter().sum::<i32>()]);
    sum_of_three_warps(&stream, Launch::new(1, 64).with_shared_bytes(8), &mut out, &x)?;
    stopped(stream.synchronize(), &["guarded.cu:56:", "which has 8"]);
    Ok(())
}

#[test]
fn a_local_array_has_bounds_too() -> Result<()> {
    let (stream, values) = (stream()?, integers(10));
    let (x, mut out) = (DeviceBuffer::from_slice(&stream, &values)?, DeviceBuffer::filled(&stream, 1, i32::MIN)?);
    let mut run = |bytes, at| pick(&stream, one_thread(), &mut out, &x, bytes, at).and_then(|()| stream.to_vec(&out));
    stopped(run(36, 0), &["guarded.cu:62:"]);
    stopped(run(32, -1), &["guarded.cu:63:"]);
    stopped(run(32, 8), &["guarded.cu:63:"]);
    assert_eq!(run(32, 7)?, [values[7]]);
    Ok(())
}

#[test]
fn what_follows_from_a_stray_fails_no_later_wait() -> Result<()> {
    let stream = stream()?;
    let mut x = DeviceBuffer::filled(&stream, 64, 7)?;
    divide(&stream, Launch::new(1, 64), &mut x, 64)?;
    stopped(stream.synchronize(), &["guarded.cu:68:"]);
    stream.fill(&mut x, 7)?;
    divide(&stream, Launch::new(1, 64), &mut x, 63)?;
    assert_eq!(stream.to_vec(&x)?, [1; 64]);
    Ok(())
}

#[test]
fn one_error_has_the_faults_of_several_streams() -> Result<()> {
    let (first, second, both) = (stream()?, stream()?, stream()?);
    insist(&first, one_thread(), 1)?;
    insist(&second, one_thread(), 2)?;
    both.wait(&first.record()?)?;
    both.wait(&second.record()?)?;
    stopped(both.synchronize(), &["an `assert` failed", "it trapped"]);
    both.synchronize()
}

#[test]
fn variables_are_shared_with_the_host_and_have_bounds() -> Result<()> {
    let (stream, values, weights) = (stream()?, integers(8), [3, -5, 7, 11]);
    let (x, mut out) = (DeviceBuffer::from_slice(&stream, &values)?, DeviceBuffer::filled(&stream, N, i32::MIN)?);
    WEIGHTS.write(&stream, &weights)?;
    weigh(&stream, &mut out, &x, 4)?;
    stopped(
        CALLS.read(&stream),
        &["guarded_variables.cu:10:", "4 bytes at byte 16 of the variable `weights`, which has 16"],
    );
    CALLS.write(&stream, &0)?;
    weigh(&stream, &mut out, &x, (N as i32 - 1) % 4)?;
    assert_eq!(stream.to_vec(&out)?, Vec::from_iter((0..N).map(|i| values[i] * weights[i % 4])));
    assert_eq!(CALLS.read(&stream)?, N as u64);
    Ok(())
}

#[test]
fn a_failed_assertion_or_a_trap_leaves_the_device_usable() -> Result<()> {
    let stream = stream()?;
    let run = |value| insist(&stream, Launch::new(2, 64), value).and_then(|()| stream.synchronize());
    stopped(run(1), &["guarded.cu:41: an `assert` failed"]);
    stopped(run(2), &["guarded.cu:42: it trapped"]);
    run(0)
}

#[test]
fn an_atomic_word_is_one_element() -> Result<()> {
    let stream = stream()?;
    let word = AtomicWord::new(stream.device(), 1)?;
    signal_host(&stream, one_thread(), &word, 1)?;
    stopped(stream.synchronize(), &["guarded.cu:46:", "update `word` at index 1, and its length is 1"]);
    signal_host(&stream, one_thread(), &word, 0)?;
    stream.synchronize()?;
    assert_eq!(word.load()?, 6);
    Ok(())
}

#[test]
fn a_text_is_guarded_at_run_time() -> Result<()> {
    let text = "__constant__ int step;
        __global__ void advance(int* x, const int* y, int n) {
            const int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) x[i] += step * y[i];
        }";
    let stream = stream()?;
    let module = Shifter::compile(stream.device(), &Source::new(text).named("shifter.cu"))?;
    module.STEP.write(&stream, &3)?;
    on_another_stream_and_in_a_graph(|stream, x, y| module.advance(stream, x, y), |x, y| x + 3 * y)?;

    let (mut x, y) = (DeviceBuffer::zeros(&stream, N)?, DeviceBuffer::zeros(&stream, N)?);
    module.advance(&stream, &mut x, y.slice(1..)?)?;
    drop(module);
    stopped(
        stream.synchronize(),
        &["`advance` was stopped at shifter.cu:4:", "read `y` at index 1002, and its length is 1002"],
    );
    Ok(())
}
