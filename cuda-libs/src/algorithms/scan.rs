//! Prefix sums, and the selections that are built on them.

use cuda_safe::{BoolBuffer, InPlace, Input, Pod, Result, Stream, View, ViewMut};

use super::scratch::with_scratch;
use super::{Number, check_len};
use crate::check::{has_len, unset};

/// The names are those that the profiler shows.
mod launchers {
    use crate::algorithms::scratch::Scratch;

    cuda_safe::kernels! {
        #[source = "kernels/scan.cu"]
        unsafe extern "CUDA" {
            #[host]
            #[instances(T = [i32, u32, f32, i64, u64, f64])]
            pub unsafe fn scan<T>(
                output: &mut [T], #[in_place(output)] input: &[T], #[len(output, input)] n: i32, is_inclusive: bool,
                scratch: Scratch, #[stream] stream: Stream,
            );

            #[host]
            #[name = "select_flagged"]
            pub unsafe fn select(
                items: &[u8], size: usize, flags: &[bool], indices: &mut [u32], #[len(flags, indices)] n: i32,
                output: &mut [u8], count: &mut [u32], scratch: Scratch, #[stream] stream: Stream,
            );

            #[host]
            #[instances(T = [i32, u32, f32, i64, u64, f64])]
            pub unsafe fn unique<T>(
                input: &[T], #[len(input, output)] n: i32, output: &mut [T], count: &mut [u32], scratch: Scratch,
                #[stream] stream: Stream,
            );
        }
    }
}

/// `output[i]` is the sum of the input up to and including `i`. The input may be [`InPlace`].
///
/// Integers wrap. Floats are added in no fixed order, so their last places can differ between runs.
#[doc(alias = "DeviceScan", alias = "InclusiveSum", alias = "cumsum")]
pub fn inclusive_scan<'i, 'o, T: Number>(
    stream: &Stream,
    input: impl Input<'i, T>,
    output: impl Into<ViewMut<'o, T>>,
) -> Result<()> {
    scan(stream, input.into_view(), output.into(), true)
}

/// [`inclusive_scan`] without the element `i` itself, so `output[0]` is 0.
#[doc(alias = "ExclusiveSum")]
pub fn exclusive_scan<'i, 'o, T: Number>(
    stream: &Stream,
    input: impl Input<'i, T>,
    output: impl Into<ViewMut<'o, T>>,
) -> Result<()> {
    scan(stream, input.into_view(), output.into(), false)
}

fn scan<T: Number>(
    stream: &Stream,
    input: Option<View<'_, T>>,
    output: ViewMut<'_, T>,
    is_inclusive: bool,
) -> Result<()> {
    let (input, mut output) = (input.map(View::unpadded).transpose()?, output.unpadded()?);
    input.map_or(Ok(()), |input| has_len("scan", "the output", output.len(), input.len()))?;
    check_len("scan", output.len())?;
    if output.is_empty() {
        return stream.fill(output, T::zeroed());
    }
    // SAFETY: the scratch's pointer is valid for a write.
    with_scratch(stream, output.len() / 32, |scratch| unsafe {
        match input {
            Some(input) => launchers::scan(stream, &mut output, input, is_inclusive, scratch),
            None => launchers::scan(stream, &mut output, InPlace, is_inclusive, scratch),
        }
    })
}

/// Copies the items whose flag is set to the start of `output`, in their order, and writes their number to the one element
/// of `count`. The output is as long as the input, and the rest of it stays as it was.
#[doc(alias = "DeviceSelect", alias = "Flagged", alias = "filter", alias = "compact")]
pub fn select<'i, 'o, 'c, T: Pod>(
    stream: &Stream,
    items: impl Into<View<'i, T>>,
    flags: &BoolBuffer,
    output: impl Into<ViewMut<'o, T>>,
    count: impl Into<ViewMut<'c, u32>>,
) -> Result<()> {
    let (items, output, mut count) = (items.into().unpadded()?, output.into().unpadded()?, count.into().unpadded()?);
    has_len("select", "the buffer of flags", flags.len(), items.len())?;
    check_selection("select", items.len(), output.len(), count.len())?;
    if items.is_empty() {
        return stream.fill(count, 0);
    }
    let (mut indices, bytes, mut output) = (unset(stream, items.len())?, items.cast()?, output.cast()?);
    // SAFETY: the items and the output have an element for each flag, `count` has one, and the scratch's pointer is valid.
    with_scratch(stream, items.len() / 32, |scratch| unsafe {
        launchers::select(stream, bytes, size_of::<T>(), flags, &mut indices, &mut output, &mut count, scratch)
    })
}

/// [Selects](select) the first of each run of equal elements, as [`Vec::dedup`] does. Sort first to get each value once. No
/// NaN equals another.
#[doc(alias = "dedup")]
pub fn unique<'i, 'o, 'c, T: Number>(
    stream: &Stream,
    input: impl Into<View<'i, T>>,
    output: impl Into<ViewMut<'o, T>>,
    count: impl Into<ViewMut<'c, u32>>,
) -> Result<()> {
    let (input, mut output, mut count) =
        (input.into().unpadded()?, output.into().unpadded()?, count.into().unpadded()?);
    check_selection("select unique elements", input.len(), output.len(), count.len())?;
    if input.is_empty() {
        return stream.fill(count, 0);
    }
    // SAFETY: `count` has one element, and the scratch's pointer is valid for a write.
    with_scratch(stream, input.len() / 32, |scratch| unsafe {
        launchers::unique(stream, input, &mut output, &mut count, scratch)
    })
}

fn check_selection(operation: &str, input: usize, output: usize, count: usize) -> Result<()> {
    has_len(operation, "the output", output, input)
        .and(has_len(operation, "the count", count, 1))
        .and(check_len(operation, input))
}
