//! Reductions of a whole buffer, or of its segments.

use cuda_safe::{Result, Stream, View, ViewMut};
pub use launchers::Reduction;

use super::scratch::with_scratch;
use super::{Number, check_len};
use crate::check::has_len;

/// The names are those that the profiler shows.
mod launchers {
    use crate::algorithms::scratch::Scratch;

    cuda_safe::kernels! {
        /// What [`reduce`](super::reduce) makes of the elements. A NaN among them gives NaN.
        pub enum Reduction {
            /// Their sum, or 0 if there are none. Integers wrap. Floats give the same bits on every run on one GPU.
            Sum,
            /// The least, or the type's greatest value (infinity for a float) if there are none.
            Min,
            /// The greatest, or the type's least value (minus infinity for a float) if there are none.
            Max,
        }

        #[source = "kernels/reduce.cu"]
        unsafe extern "CUDA" {
            #[host]
            #[instances(T = [i32, u32, f32, i64, u64, f64])]
            pub unsafe fn reduce<T>(
                how: Reduction, input: &[T], #[len(input)] n: i32, offsets: Option<&[u32]>, output: &mut [T],
                #[len(output)] segments: i32, scratch: Scratch, #[stream] stream: Stream,
            );

            #[host]
            #[name = "locate"]
            #[instances(T = [i32, u32, f32, i64, u64, f64])]
            pub unsafe fn arg_reduce<T>(
                how: Reduction, input: &[T], #[len(input)] n: i32, offsets: Option<&[u32]>, output: &mut [u32],
                #[len(output)] segments: i32, scratch: Scratch, #[stream] stream: Stream,
            );
        }
    }
}

/// The index that [`argmax`] and its kin give where there are no elements.
pub const NOWHERE: u32 = u32::MAX;

/// Writes the sum, the least or the greatest of the input to the one element of `output`.
#[doc(alias = "DeviceReduce", alias = "sum", alias = "min", alias = "max")]
pub fn reduce<'i, 'o, T: Number>(
    stream: &Stream,
    how: Reduction,
    input: impl Into<View<'i, T>>,
    output: impl Into<ViewMut<'o, T>>,
) -> Result<()> {
    values(stream, how, input.into(), None, output.into())
}

/// [`reduce`] for each segment `offsets[i]..offsets[i + 1]`, so there is one more offset than there are outputs.
///
/// The offsets are on the device, where nothing can refuse them. A segment is the part of its range that lies within the
/// input, and one that runs backwards is empty.
#[doc(alias = "DeviceSegmentedReduce")]
pub fn reduce_segments<'i, 's, 'o, T: Number>(
    stream: &Stream,
    how: Reduction,
    input: impl Into<View<'i, T>>,
    offsets: impl Into<View<'s, u32>>,
    output: impl Into<ViewMut<'o, T>>,
) -> Result<()> {
    values(stream, how, input.into(), Some(offsets.into()), output.into())
}

macro_rules! arg_functions {
    ($whole:ident, $segments:ident, $how:ident, $word:literal) => {
        #[doc = concat!("Writes the index of the ", $word, " element to the one element of `index`.")]
        ///
        /// Of equal elements the first wins, and a NaN wins over any number. With no elements it is [`NOWHERE`].
        pub fn $whole<'i, 'o, T: Number>(
            stream: &Stream,
            input: impl Into<View<'i, T>>,
            index: impl Into<ViewMut<'o, u32>>,
        ) -> Result<()> {
            indices(stream, Reduction::$how, input.into(), None, index.into())
        }

        #[doc = concat!("[`", stringify!($whole), "`] for each [segment](reduce_segments). An index counts from the input's start.")]
        pub fn $segments<'i, 's, 'o, T: Number>(
            stream: &Stream,
            input: impl Into<View<'i, T>>,
            offsets: impl Into<View<'s, u32>>,
            output: impl Into<ViewMut<'o, u32>>,
        ) -> Result<()> {
            indices(stream, Reduction::$how, input.into(), Some(offsets.into()), output.into())
        }
    };
}

arg_functions!(argmax, argmax_segments, Max, "greatest");
arg_functions!(argmin, argmin_segments, Min, "least");

fn values<T: Number>(
    stream: &Stream,
    how: Reduction,
    input: View<'_, T>,
    offsets: Option<View<'_, u32>>,
    mut output: ViewMut<'_, T>,
) -> Result<()> {
    check(input, offsets, output.view())?;
    if output.is_empty() {
        return stream.fill(output, T::zeroed());
    }
    // SAFETY: the lengths were checked, and the scratch's pointer is valid for a write.
    with_scratch(stream, 64 << 10, |scratch| unsafe {
        launchers::reduce(stream, how, input, offsets, &mut output, scratch)
    })
}

fn indices<T: Number>(
    stream: &Stream,
    how: Reduction,
    input: View<'_, T>,
    offsets: Option<View<'_, u32>>,
    mut output: ViewMut<'_, u32>,
) -> Result<()> {
    check(input, offsets, output.view())?;
    if output.is_empty() {
        return stream.fill(output, 0);
    }
    // SAFETY: as in `values`.
    with_scratch(stream, 64 << 10, |scratch| unsafe {
        launchers::arg_reduce(stream, how, input, offsets, &mut output, scratch)
    })
}

fn check<T: Number, O: Number>(input: View<'_, T>, offsets: Option<View<'_, u32>>, output: View<'_, O>) -> Result<()> {
    let output = output.unpadded()?.len();
    check_len("reduce", input.unpadded()?.len().max(output))?;
    match offsets.map(View::unpadded).transpose()? {
        Some(offsets) if offsets.is_empty() && output == 0 => Ok(()),
        Some(offsets) => {
            has_len(format_args!("reduce {output} segments"), "the buffer of offsets", offsets.len(), output + 1)
        }
        None => has_len("reduce", "the output", output, 1),
    }
}
