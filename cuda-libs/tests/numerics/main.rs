//! The libraries against plain loops, on random shapes and data. The same tests run on a GPU and on the simulator.

mod algorithms;
mod blas;
mod fft;
mod manual;
mod pytorch;
mod random;
mod streams;

use cuda_safe::half::{bf16, f16};
use cuda_safe::num_complex::{Complex32, Complex64};
use cuda_safe::{Device, DeviceBuffer, Pod, Result, Stream};

fn stream() -> Result<Stream> {
    Stream::new(Device::new(0)?)
}

/// `full` on a bare GPU, and `reduced` on the simulator and under compute-sanitizer, which are far slower.
fn scaled(full: usize, reduced: usize) -> usize {
    if cuda_safe::SIMULATED || std::env::var_os("CUDA_SAFE_SANITIZER").is_some() { reduced } else { full }
}

/// Asserts that the outcome is an error whose text has each of `parts`.
#[track_caller]
fn says<T>(outcome: Result<T>, parts: &[&str]) {
    let error = outcome.err().expect("it should fail").to_string();
    parts.iter().for_each(|part| assert!(error.contains(part), "no {part:?} in: {error}"));
}

/// A buffer whose every byte is 0xF7: an unlikely integer, and a huge float.
fn poisoned<T: Pod>(stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
    DeviceBuffer::filled(stream, len, cuda_safe::bytemuck::pod_read_unaligned(&vec![0xF7; size_of::<T>()]))
}

/// A float or a complex number, as the references see it.
trait Value: Pod {
    /// The relative error of rounding to it.
    const EPSILON: f64;

    fn widen(self) -> Complex64;
    fn narrow(value: Complex64) -> Self;

    fn random(random: &mut fastrand::Rng) -> Self {
        Self::narrow(Complex64::new(random.f64() * 2.0 - 1.0, random.f64() * 2.0 - 1.0))
    }

    fn randoms(random: &mut fastrand::Rng, len: usize) -> Vec<Self> {
        (0..len).map(|_| Self::random(random)).collect()
    }
}

macro_rules! values {
    ($($value:ty: $bits:literal, $widen:expr, $narrow:expr;)*) => {$(
        impl Value for $value {
            const EPSILON: f64 = 1.0 / (1u64 << $bits) as f64;

            fn widen(self) -> Complex64 {
                $widen(self)
            }

            fn narrow(value: Complex64) -> Self {
                $narrow(value)
            }
        }
    )*};
}

values! {
    f16: 10, |x| f64::from(x).into(), |z: Complex64| f16::from_f64(z.re);
    bf16: 7, |x| f64::from(x).into(), |z: Complex64| bf16::from_f64(z.re);
    f32: 23, |x| f64::from(x).into(), |z: Complex64| z.re as f32;
    f64: 52, Complex64::from, |z: Complex64| z.re;
    Complex32: 23, |z: Complex32| Complex64::new(z.re.into(), z.im.into()), |z: Complex64| Complex32::new(z.re as f32, z.im as f32);
    Complex64: 52, Complex64::from, Complex64::from;
}

/// Asserts that each element is within `slack`, plus its own rounding, of the expected one. NaN is near only to NaN.
#[track_caller]
fn assert_near<T: Value>(actual: &[T], expected: &[Complex64], slack: f64, case: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len());
    for (at, (actual, expected)) in actual.iter().map(|it| it.widen()).zip(expected).enumerate() {
        let is_near =
            (actual - expected).norm() <= slack + T::EPSILON * expected.norm() || actual.is_nan() && expected.is_nan();
        assert!(
            is_near,
            "element {at} of {} is {actual}, and should be {expected}: {case:?}",
            std::any::type_name::<T>()
        );
    }
}

fn widened<T: Value>(values: &[T]) -> Vec<Complex64> {
    values.iter().map(|value| value.widen()).collect()
}
