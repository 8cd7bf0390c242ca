//! Sum, minimum and maximum.

use cuda_safe::{DeviceBuffer, Error, ErrorKind, Launch, Pod, Result, Stream, View, ViewMut};

cuda_safe::kernels! {
    #[source = "kernels/reduce.cu"]
    unsafe extern "CUDA" {
        #[name = "reduce<float>"]
        #[requires(output.len() == tiles(input) && launch == block_for_each(output.len()))]
        safe fn reduce_f32(how: u32, input: &[f32], #[len(input)] n: usize, identity: f32, output: &mut [f32]);

        #[name = "reduce<double>"]
        #[requires(output.len() == tiles(input) && launch == block_for_each(output.len()))]
        safe fn reduce_f64(how: u32, input: &[f64], #[len(input)] n: usize, identity: f64, output: &mut [f64]);

        #[name = "reduce<int32_t>"]
        #[requires(output.len() == tiles(input) && launch == block_for_each(output.len()))]
        safe fn reduce_i32(how: u32, input: &[i32], #[len(input)] n: usize, identity: i32, output: &mut [i32]);

        #[name = "reduce<int64_t>"]
        #[requires(output.len() == tiles(input) && launch == block_for_each(output.len()))]
        safe fn reduce_i64(how: u32, input: &[i64], #[len(input)] n: usize, identity: i64, output: &mut [i64]);
    }
}

/// How many values one launch leaves of `input`.
fn tiles<T: Pod>(input: View<T>) -> usize {
    input.len().div_ceil((64 << 10) / size_of::<T>()).max(1)
}

fn block_for_each(tiles: usize) -> Launch {
    Launch::covering([tiles.saturating_mul(512), 1, 1], 512)
}

/// What [`reduce`] makes of the elements. A NaN among them gives NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum, or 0 if there are none. Integers wrap.
    Sum = 0,
    /// The least, or the type's greatest value (infinity for a float) if there are none.
    Min = 1,
    /// The greatest, or the type's least value (minus infinity for a float) if there are none.
    Max = 2,
}

/// The element types that [`reduce`] takes: `f32`, `f64`, `i32` and `i64`. The trait is sealed.
pub trait Reducible: Pod + sealed::HasKernel {}

mod sealed {
    use super::{Reduction, Result, Stream, View, ViewMut};

    pub trait HasKernel: Sized {
        fn reduce_tiles(stream: &Stream, how: Reduction, input: View<Self>, output: ViewMut<Self>) -> Result<()>;
    }
}

macro_rules! reducibles {
    ($($element:ident from $least:ident to $greatest:ident => $kernel:ident),*) => {$(
        impl Reducible for $element {}

        impl sealed::HasKernel for $element {
            fn reduce_tiles(stream: &Stream, how: Reduction, input: View<Self>, output: ViewMut<Self>) -> Result<()> {
                let identity = match how {
                    Reduction::Sum => Self::default(),
                    Reduction::Min => Self::$greatest,
                    Reduction::Max => Self::$least,
                };
                $kernel(stream, block_for_each(output.len()), how as u32, input, identity, output)
            }
        }
    )*};
}

reducibles!(
    f32 from NEG_INFINITY to INFINITY => reduce_f32,
    f64 from NEG_INFINITY to INFINITY => reduce_f64,
    i32 from MIN to MAX => reduce_i32,
    i64 from MIN to MAX => reduce_i64
);

/// Reduces `input` to one value, and waits for it. It fails if the work before it faulted. A graph's capture cannot wait,
/// so there use [`reduce_into`].
///
/// The order of a sum depends only on the length, so the same elements give the same bits on every run and every device.
pub fn reduce<'a, T: Reducible>(stream: &Stream, how: Reduction, input: impl Into<View<'a, T>>) -> Result<T> {
    let mut output = DeviceBuffer::zeros(stream, 1)?;
    reduce_into(stream, how, input, &mut output)?;
    Ok(stream.to_vec(&output)?[0])
}

/// Queues [`reduce`], and leaves the value in the one element of `output`. Any other length is an error.
pub fn reduce_into<'a, 'b, T: Reducible>(
    stream: &Stream,
    how: Reduction,
    input: impl Into<View<'a, T>>,
    output: impl Into<ViewMut<'b, T>>,
) -> Result<()> {
    let (input, output) = (input.into().unpadded()?, output.into().unpadded()?);
    if output.len() != 1 {
        let operation = format!("reduce {} elements into {}", input.len(), output.len());
        return Err(Error::new(
            ErrorKind::InvalidLaunch,
            operation,
            "the result is one value, so give an output of 1 element",
        ));
    }
    if tiles(input) == 1 {
        return T::reduce_tiles(stream, how, input, output);
    }
    let in_two_steps = |scratch: ViewMut<'_, u8>| {
        let mut partial = scratch.cast()?;
        T::reduce_tiles(stream, how, input, partial.view_mut())?;
        reduce_into(stream, how, partial.view(), output)
    };
    // SAFETY: the first step sets every element.
    unsafe { stream.with_scratch(tiles(input) * size_of::<T>(), in_two_steps) }
}
