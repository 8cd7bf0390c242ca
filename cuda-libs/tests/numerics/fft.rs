//! Transforms against their defining sums.

use std::f64::consts::TAU;
use std::ptr;

use cuda_libs::fft::{self, Float};
use cuda_safe::num_complex::{Complex, Complex32, Complex64};
use cuda_safe::{DeviceBuffer, Graph, InPlace, Result, Stream};
use fastrand::Rng;

use crate::{Value, assert_near, poisoned, says, scaled, stream, widened};

/// The transform of each array of a batch, by the sum along one axis after another.
fn by_sums(shape: &[usize], sign: f64, input: &[Complex64]) -> Vec<Complex64> {
    let along = |(data, step): (Vec<Complex64>, usize), &len: &usize| {
        let sum = |at: usize| {
            let k = at / step % len;
            (0..len)
                .map(|j| {
                    data[at - k * step + j * step] * Complex64::cis(sign * TAU * (j * k % len) as f64 / len as f64)
                })
                .sum()
        };
        ((0..data.len()).map(sum).collect(), step * len)
    };
    shape.iter().rev().fold((input.to_vec(), 1), along).0
}

/// Each view starts a few real numbers into its buffer, and the numbers before it must not change.
fn one_of_each_transform<T: Float + Value>(stream: &Stream, seed: u64) -> Result<()>
where
    Complex<T>: Value,
{
    let random = &mut Rng::with_seed(seed);
    let rank = random.usize(1..=3);
    let shape: Vec<_> = (0..rank).map(|_| random.usize(1..=[scaled(600, 130), 17, 7][rank - 1])).collect();
    let (size, width, batch) = (shape.iter().product::<usize>(), shape[rank - 1], random.usize(..4));
    let (len, [from, to]) = (batch * size, [(); 2].map(|()| random.usize(..3)));
    let (slack, case) =
        (20.0 * T::EPSILON * (size as f64).sqrt() * (size as f64 + 1.0).log2(), (seed, &shape, batch, from, to));

    let values = Complex::<T>::randoms(random, len);
    let (mut input, mut output) = (poisoned::<T>(stream, from + 2 * len)?, poisoned::<T>(stream, to + 2 * len)?);
    let (mut x, mut y) =
        (input.slice_mut(from..)?.cast::<Complex<T>>()?, output.slice_mut(to..)?.cast::<Complex<T>>()?);
    stream.upload(&values, &mut x)?;
    fft::forward(stream, &shape, &x, &mut y)?;
    assert_near(&stream.to_vec(&y)?, &by_sums(&shape, -1.0, &widened(&values)), slack, case);
    fft::backward(stream, &shape, InPlace, &mut x)?;
    assert_near(&stream.to_vec(&x)?, &by_sums(&shape, 1.0, &widened(&values)), slack, case);

    let (values, mut x) = (T::randoms(random, len), input.slice_mut(from..from + len)?);
    let mut spectrum = y.slice_mut(..batch * fft::spectrum_len(&shape))?;
    stream.upload(&values, &mut x)?;
    fft::forward_real(stream, &shape, &x, &mut spectrum)?;
    let kept: Vec<_> =
        by_sums(&shape, -1.0, &widened(&values)).chunks(width).flat_map(|row| row[..=width / 2].to_vec()).collect();
    assert_near(&stream.to_vec(&spectrum)?, &kept, slack, case);
    assert_near(&stream.to_vec(&x)?, &widened(&values), 0.0, "the input is kept");
    stream.fill(&mut x, T::narrow(f64::NAN.into()))?;
    fft::backward_real(stream, &shape, &mut spectrum, &mut x)?;
    let multiplied: Vec<_> = values.iter().map(|value| value.widen() * size as f64).collect();
    assert_near(&stream.to_vec(&x)?, &multiplied, slack * (size as f64).sqrt(), case);
    for before in [input.slice(..from)?, output.slice(..to)?] {
        assert!(stream.to_vec(before.cast::<u8>()?)?.iter().all(|&byte| byte == 0xF7));
    }
    Ok(())
}

#[test]
fn both_precisions_agree_with_the_sums() -> Result<()> {
    let (stream, cases) = (stream()?, if cuda_safe::SIMULATED { 60 } else { scaled(16, 5) as u64 });
    (0..cases).try_for_each(|seed| one_of_each_transform::<f32>(&stream, seed))?;
    (cases..2 * cases).try_for_each(|seed| one_of_each_transform::<f64>(&stream, seed))
}

#[test]
fn a_graph_keeps_a_plan_that_the_device_has_dropped() -> Result<()> {
    let (stream, values) = (stream()?, Complex32::randoms(&mut Rng::with_seed(1), 1009));
    let mut data = DeviceBuffer::from_slice(&stream, &values)?;
    let graph = Graph::capture(stream.device(), |stream| fft::forward(stream, [1009], InPlace, &mut data))?;
    stream.device().trim()?;
    graph.launch(&stream)?;
    drop(graph);
    assert_near(&stream.to_vec(&data)?, &by_sums(&[1009], -1.0, &widened(&values)), 1e-3, "a prime");
    Ok(())
}

/// cuFFT waits for its context while it plans for a large prime. The other tests, which start cuBLAS on several threads at once,
/// must leave the capture alone too.
/// Not under compute-sanitizer: the tool then waits for the primary context as well.
#[test]
#[cfg_attr(cuda_sim, ignore = "needs a driver's green contexts")]
fn planning_leaves_another_librarys_capture_intact() -> Result<()> {
    let (stream, values) = (stream()?, Complex32::randoms(&mut Rng::with_seed(2), 1013));
    let (mut data, mut raw, mut graph) =
        (DeviceBuffer::from_slice(&stream, &values)?, ptr::null_mut(), ptr::null_mut());
    let ok = |status| assert_eq!(status, cuda_sys::cudaError::cudaSuccess);
    // SAFETY: each pointer is valid for a write, and each handle is destroyed once.
    unsafe {
        ok(cuda_sys::cudaStreamCreateWithFlags(&mut raw, cuda_sys::cudaStreamNonBlocking));
        ok(cuda_sys::cudaStreamBeginCapture(raw, cuda_sys::cudaStreamCaptureMode::cudaStreamCaptureModeGlobal));
        fft::forward(&stream, [1013], InPlace, &mut data)?;
        stream.device().trim()?;
        ok(cuda_sys::cudaStreamEndCapture(raw, &mut graph));
        ok(cuda_sys::cudaGraphDestroy(graph));
        ok(cuda_sys::cudaStreamDestroy(raw));
    }
    assert_near(&stream.to_vec(&data)?, &by_sums(&[1013], -1.0, &widened(&values)), 1e-3, "a prime");
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_errors_with_their_values() -> Result<()> {
    let stream = stream()?;
    let (real, mut complex) = (DeviceBuffer::<f32>::zeros(&stream, 12)?, DeviceBuffer::zeros(&stream, 12)?);
    says(fft::forward(&stream, [5], InPlace, &mut complex), &["12 elements as arrays of [5]", "a multiple of 5"]);
    says(fft::forward(&stream, [0, 3], InPlace, &mut complex), &["a multiple of 0"]);
    says(fft::forward(&stream, [usize::MAX, 2], InPlace, &mut complex), &["a multiple of"]);
    says(fft::backward(&stream, [], InPlace, &mut complex), &["1, 2 or 3 axes"]);
    says(fft::backward(&stream, [1, 2, 2, 3], InPlace, &mut complex), &["1, 2 or 3 axes"]);
    says(fft::forward(&stream, [6], real.view().cast()?, &mut complex), &["the output has 12 elements, and needs 6"]);
    says(fft::forward_real(&stream, [6], &real, &mut complex), &["the spectrum has 12 elements, and needs 8"]);
    fft::forward_real(&stream, [0, 4], real.slice(..0)?, complex.slice_mut(..0)?)
}
