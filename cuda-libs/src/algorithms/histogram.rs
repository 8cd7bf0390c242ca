//! Counting values in equal bins.

use std::ops::Range;

use cuda_safe::{Result, Stream, View, ViewMut};

use super::{Number, check_len};
use crate::check::invalid;

mod launchers {
    cuda_safe::kernels! {
        #[source = "kernels/histogram.cu"]
        unsafe extern "CUDA" {
            #[host]
            #[instances(T = [i32, u32, f32, i64, u64, f64])]
            #[requires(!counts.is_empty())]
            pub safe fn histogram<T>(
                values: &[T], #[len(values)] n: i32, low: T, high: T, counts: &mut [u32], #[len(counts)] bins: u32,
                #[stream] stream: Stream,
            );
        }
    }
}

/// Cuts `range` into as many equal bins as there are `counts`, and sets each to the number of values in its bin.
///
/// A bin has its lower edge and not its upper one. NaN and values outside the range are not counted. It is an error if the
/// range is empty, or its width times the bins is not finite.
#[doc(alias = "DeviceHistogram", alias = "HistogramEven", alias = "bincount")]
pub fn histogram<'v, 'c, T: Number>(
    stream: &Stream,
    values: impl Into<View<'v, T>>,
    range: Range<T>,
    counts: impl Into<ViewMut<'c, u32>>,
) -> Result<()> {
    let (values, counts) = (values.into().unpadded()?, counts.into().unpadded()?);
    check_len("count values", values.len().max(counts.len()))?;
    if counts.is_empty() {
        return stream.fill(counts, 0);
    } else if range.is_empty() || !((range.end.to_f64() - range.start.to_f64()) * counts.len() as f64).is_finite() {
        let operation = format!("count values in {} bins of {range:?}", counts.len());
        return invalid(operation, "the range must run forwards, with a finite width");
    }
    launchers::histogram(stream, values, range.start, range.end, counts)
}
