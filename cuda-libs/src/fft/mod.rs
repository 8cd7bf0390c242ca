//! Fourier transforms, on cuFFT.
//!
//! A shape is `[n]`, `[height, width]` or `[depth, height, width]`, in row-major order. A buffer that holds several arrays of
//! that shape is a batch. As in FFTW, nothing is scaled: a transform forward and backward multiplies by the shape's size.

mod plan;

use cuda_safe::interop::Use;
use cuda_safe::num_complex::Complex;
use cuda_safe::{Element, Input, Result, Stream, View, ViewMut};

use self::plan::Problem;
use crate::check::{has_len, invalid, unset};
use crate::sys::cudaDataType;
use crate::sys::cufft::{CUFFT_FORWARD, CUFFT_INVERSE};

/// The precision of a transform: `f32` or `f64`.
pub trait Float: Element + sealed::Typed {}

mod sealed {
    pub trait Typed {
        /// The real type and the complex one.
        const TYPES: [super::cudaDataType; 2];
    }
}

impl Float for f32 {}
impl sealed::Typed for f32 {
    const TYPES: [cudaDataType; 2] = [cudaDataType::CUDA_R_32F, cudaDataType::CUDA_C_32F];
}

impl Float for f64 {}
impl sealed::Typed for f64 {
    const TYPES: [cudaDataType; 2] = [cudaDataType::CUDA_R_64F, cudaDataType::CUDA_C_64F];
}

/// `output[k] = sum of input[j] exp(-2πi jk/n)`, along each axis. The input may be [`InPlace`](cuda_safe::InPlace).
///
/// It fails if the two differ in length, or hold no whole number of arrays.
#[doc(alias = "cufftExecC2C", alias = "cufftExecZ2Z", alias = "fft", alias = "fftn")]
pub fn forward<'i, 'o, T: Float>(
    stream: &Stream,
    shape: impl AsRef<[usize]>,
    input: impl Input<'i, Complex<T>>,
    output: impl Into<ViewMut<'o, Complex<T>>>,
) -> Result<()> {
    complex(stream, "fft", CUFFT_FORWARD, shape.as_ref(), input.into_view(), output.into())
}

/// [`forward`] with the other sign in the exponent. Divide by the shape's size to get the inverse.
#[doc(alias = "inverse", alias = "ifft")]
pub fn backward<'i, 'o, T: Float>(
    stream: &Stream,
    shape: impl AsRef<[usize]>,
    input: impl Input<'i, Complex<T>>,
    output: impl Into<ViewMut<'o, Complex<T>>>,
) -> Result<()> {
    complex(stream, "fft_backward", CUFFT_INVERSE as i32, shape.as_ref(), input.into_view(), output.into())
}

/// [`forward`] of real numbers. Of the last axis's `n` frequencies it keeps the first `n / 2 + 1`, since the rest mirror
/// them: see [`spectrum_len`].
#[doc(alias = "cufftExecR2C", alias = "cufftExecD2Z", alias = "rfft")]
pub fn forward_real<'i, 'o, T: Float>(
    stream: &Stream,
    shape: impl AsRef<[usize]>,
    input: impl Into<View<'i, T>>,
    spectrum: impl Into<ViewMut<'o, Complex<T>>>,
) -> Result<()> {
    let (input, spectrum, [real, complex]) = (input.into().unpadded()?, spectrum.into().unpadded()?, T::TYPES);
    let problem = real_problem(shape.as_ref(), [real, complex], input.len(), spectrum.len())?;
    run::<T>(stream, "fft_real", &problem, CUFFT_FORWARD, Source::Read(input), spectrum.cast()?)
}

/// [`backward`] of a spectrum like that of [`forward_real`]. `shape` is that of the real numbers.
///
/// cuFFT overwrites the spectrum, which is why it is borrowed mutably. One that no real numbers have, such as one with an
/// imaginary mean, gives unspecified numbers.
#[doc(alias = "cufftExecC2R", alias = "cufftExecZ2D", alias = "irfft")]
pub fn backward_real<'i, 'o, T: Float>(
    stream: &Stream,
    shape: impl AsRef<[usize]>,
    spectrum: impl Into<ViewMut<'i, Complex<T>>>,
    output: impl Into<ViewMut<'o, T>>,
) -> Result<()> {
    let (spectrum, output, [real, complex]) = (spectrum.into().unpadded()?, output.into().unpadded()?, T::TYPES);
    let problem = real_problem(shape.as_ref(), [complex, real], output.len(), spectrum.len())?;
    run(stream, "fft_backward_real", &problem, CUFFT_INVERSE as i32, Source::Overwritten(spectrum.cast()?), output)
}

/// The number of complex numbers in the spectrum of one real array of this shape.
pub fn spectrum_len(shape: impl AsRef<[usize]>) -> usize {
    match shape.as_ref().split_last() {
        Some((&last @ 1.., outer)) => outer.iter().fold(last / 2 + 1, |len, &size| len.saturating_mul(size)),
        _ => 0,
    }
}

fn complex<T: Float>(
    stream: &Stream,
    name: &str,
    sign: i32,
    shape: &[usize],
    input: Option<View<'_, Complex<T>>>,
    output: ViewMut<'_, Complex<T>>,
) -> Result<()> {
    let (input, output) = (input.map(View::unpadded).transpose()?, output.unpadded()?);
    let problem = problem(shape, [T::TYPES[1]; 2], input.map_or(output.len(), |input| input.len()))?;
    let source = match input {
        Some(input) => {
            has_len("take a transform", "the output", output.len(), input.len()).and(input.cast().map(Source::Read))?
        }
        None => Source::Output,
    };
    run::<T>(stream, name, &problem, sign, source, output.cast()?)
}

fn real_problem(shape: &[usize], types: [cudaDataType; 2], real: usize, complex: usize) -> Result<Problem> {
    let problem = problem(shape, types, real)?;
    let (batch, needed) = (problem.batch, problem.batch * spectrum_len(shape));
    has_len(format_args!("take a real transform of {batch} arrays of {shape:?}"), "the spectrum", complex, needed)?;
    Ok(problem)
}

fn problem(shape: &[usize], types: [cudaDataType; 2], len: usize) -> Result<Problem> {
    let refuse = |why: &str| invalid(format!("transform {len} elements as arrays of {shape:?}"), why);
    let size = shape.iter().fold(1, |size: usize, &axis| size.saturating_mul(axis));
    let Some((last, outer @ ([] | [_] | [_, _]))) = shape.split_last() else {
        return refuse("a shape has 1, 2 or 3 axes");
    };
    if !len.is_multiple_of(size) {
        return refuse(&format!("the length must be a multiple of {size}"));
    } else if len > 0 && size > i32::MAX as usize {
        return refuse(&format!("an array has {size} elements, and cuFFT takes at most {}", i32::MAX));
    }
    // An axis of one element changes nothing.
    let axes = outer.iter().filter(|&&axis| axis > 1).chain([last]).map(|&axis| axis as i64).collect();
    Ok(Problem { axes, types, batch: len.checked_div(size).unwrap_or(0) })
}

/// What a transform reads.
enum Source<'a, T> {
    Read(View<'a, T>),
    Overwritten(ViewMut<'a, T>),
    Output,
}

/// Both sides are given as real numbers, and have the lengths that `problem` says.
fn run<T: Float>(
    stream: &Stream,
    name: &str,
    problem: &Problem,
    sign: i32,
    source: Source<'_, T>,
    mut output: ViewMut<'_, T>,
) -> Result<()> {
    // cuFFT wants even real numbers aligned as complex ones. Those that are not go through scratch memory.
    let is_odd = |view: View<'_, T>| !view.as_ptr().addr().is_multiple_of(2 * size_of::<T>());
    let input = match &source {
        Source::Read(view) => *view,
        Source::Overwritten(view) => view.view(),
        Source::Output => output.view(),
    };
    if output.is_empty() {
        stream.fill(output, T::zeroed())
    } else if is_odd(input) {
        let mut aligned = unset(stream, input.len())?;
        stream.copy(input, &mut aligned)?;
        let is_kept = !matches!(source, Source::Overwritten(_));
        let source = if is_kept { Source::Read(aligned.view()) } else { Source::Overwritten(aligned.view_mut()) };
        run(stream, name, problem, sign, source, output)
    } else if is_odd(output.view()) {
        let mut aligned = unset(stream, output.len())?;
        run(stream, name, problem, sign, source, aligned.view_mut())?;
        stream.copy(&aligned, output)
    } else {
        let addresses = [input.as_ptr().cast_mut().cast(), output.as_mut_ptr().cast()];
        let input = match source {
            Source::Read(view) => Use::read(view),
            Source::Overwritten(view) => Use::write(view),
            Source::Output => Use::NONE,
        };
        // SAFETY: both are aligned, and have the problem's lengths. Only a transform to real numbers overwrites its input.
        unsafe { plan::execute(stream, name, problem, sign, addresses, [input, Use::write(output)]) }
    }
}
