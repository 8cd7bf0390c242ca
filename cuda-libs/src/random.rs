//! Seeded random numbers, from the counter-based generator Philox4x32-10.
//!
//! A seed gives the same bits, integers and uniform floats on every GPU and on the simulator. Normal ones can differ in
//! their last places. They are not for cryptography.

use std::ops::{Range, Sub};

use cuda_safe::bytemuck::cast;
use cuda_safe::{DeviceBuffer, Element, Result, Stream, ViewMut};

use crate::check::invalid;

cuda_safe::kernels! {
    #[source = "kernels/random.cu"]
    unsafe extern "CUDA" {
        #[host]
        #[instances(T = [u32, u64])]
        #[requires(counter.len() == 2)]
        safe fn random_bits<T>(key: u64, counter: &mut [u64], out: &mut [T], #[len(out)] n: usize, #[stream] stream: Stream);

        #[host]
        #[instances(T = [u32, u64])]
        #[requires(counter.len() == 2)]
        safe fn random_integers<T>(
            key: u64, counter: &mut [u64], out: &mut [T], #[len(out)] n: usize, low: T, span: T, #[stream] stream: Stream,
        );

        #[host]
        #[instances(T = [f32, f64])]
        #[requires(counter.len() == 2)]
        safe fn random_uniform<T>(
            key: u64, counter: &mut [u64], out: &mut [T], #[len(out)] n: usize, low: T, high: T, #[stream] stream: Stream,
        );

        #[host]
        #[instances(T = [f32, f64])]
        #[requires(counter.len() == 2)]
        safe fn random_normal<T>(
            key: u64, counter: &mut [u64], out: &mut [T], #[len(out)] n: usize, mean: T, deviation: T, #[stream] stream: Stream,
        );
    }
}

/// `f32` or `f64`.
pub trait Float: Element + PartialOrd + Sub<Output = Self> + Into<f64> + sealed::Float {}

/// `i32`, `u32`, `i64` or `u64`.
pub trait Integer: Element + Ord + sealed::Integer {}

mod sealed {
    pub trait Float {}

    pub trait Integer {
        type Unsigned: cuda_safe::Element;

        fn distance(self, other: Self) -> Self::Unsigned;
    }
}

impl Float for f32 {}
impl sealed::Float for f32 {}
impl Float for f64 {}
impl sealed::Float for f64 {}

macro_rules! integers {
    ($($integer:ty: $unsigned:ty),*) => {$(
        impl Integer for $integer {}
        impl sealed::Integer for $integer {
            type Unsigned = $unsigned;

            fn distance(self, other: Self) -> $unsigned {
                self.abs_diff(other)
            }
        }
    )*};
}

integers!(i32: u32, u32: u32, i64: u64, u64: u64);

/// A seed, and a position in its sequence. Each fill moves the position on, also each time that a graph replays it.
///
/// The position is kept on one device, and any stream of that device can draw from it.
#[derive(Debug)]
#[doc(alias = "curandGenerator_t", alias = "Rng")]
pub struct Generator {
    seed: u64,
    /// The position's low half, and its high half.
    counter: DeviceBuffer<u64>,
}

impl Generator {
    /// The start of a seed's sequence. It fails if the device has no free memory.
    pub fn new(stream: &Stream, seed: u64) -> Result<Self> {
        Self::at(stream, seed, 0)
    }

    /// A seed's sequence from `position` on, which is Philox's counter. Use it to resume a run, or with `rank << 64` to
    /// give each rank a part of its own. It fails as [`Self::new`] does.
    pub fn at(stream: &Stream, seed: u64, position: u128) -> Result<Self> {
        Ok(Self { seed, counter: DeviceBuffer::from_slice(stream, &[position as u64, (position >> 64) as u64])? })
    }

    /// The position after all queued fills, for [`Self::at`]. It blocks, and fails if that work faulted.
    pub fn position(&self, stream: &Stream) -> Result<u128> {
        stream.to_vec(&self.counter).map(|halves| u128::from(halves[1]) << 64 | u128::from(halves[0]))
    }

    /// Fills `out` with Philox's own output, so that every value is equally likely.
    #[doc(alias = "curandGenerate")]
    pub fn bits<'a, T: Integer>(&mut self, stream: &Stream, out: impl Into<ViewMut<'a, T>>) -> Result<()> {
        random_bits::<T::Unsigned>(stream, self.seed, &mut self.counter, out.into().unpadded()?.cast()?)
    }

    /// Fills `out` with equally likely integers of `range`. An empty range is an error.
    pub fn integers<'a, T: Integer>(
        &mut self,
        stream: &Stream,
        out: impl Into<ViewMut<'a, T>>,
        range: Range<T>,
    ) -> Result<()> {
        if range.is_empty() {
            return invalid(format!("draw integers from {range:?}"), "the range is empty");
        }
        let (low, span) = (cast(range.start), range.end.distance(range.start));
        random_integers(stream, self.seed, &mut self.counter, out.into().unpadded()?.cast()?, low, span)
    }

    /// Fills `out` with floats that are spread evenly over `range`, without its end. It is an error if the range is empty, or
    /// its width is not finite.
    #[doc(alias = "curandGenerateUniform")]
    pub fn uniform<'a, T: Float>(
        &mut self,
        stream: &Stream,
        out: impl Into<ViewMut<'a, T>>,
        range: Range<T>,
    ) -> Result<()> {
        if range.is_empty() || !(range.end - range.start).into().is_finite() {
            return invalid(format!("draw floats from {range:?}"), "the range must run forwards, with a finite width");
        }
        random_uniform(stream, self.seed, &mut self.counter, out.into().unpadded()?, range.start, range.end)
    }

    /// Fills `out` with normally distributed floats. It is an error if either number is not finite, or the standard deviation
    /// is negative.
    #[doc(alias = "curandGenerateNormal")]
    pub fn normal<'a, T: Float>(
        &mut self,
        stream: &Stream,
        out: impl Into<ViewMut<'a, T>>,
        mean: T,
        deviation: T,
    ) -> Result<()> {
        if !mean.into().is_finite() || !(0.0..f64::INFINITY).contains(&deviation.into()) {
            let operation = format!("draw floats with a mean of {mean:?} and a deviation of {deviation:?}");
            return invalid(operation, "both must be finite, and the deviation at least 0");
        }
        random_normal(stream, self.seed, &mut self.counter, out.into().unpadded()?, mean, deviation)
    }
}
