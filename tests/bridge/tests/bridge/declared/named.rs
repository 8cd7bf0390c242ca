//! Aliases, constants, enums, complex numbers and the structs of another module.

use cuda_safe::num_complex::Complex;
use cuda_safe::{DeviceBuffer, Launch, Result};

use super::shared::{Mode, Real, TAPS, Transform, Weights};
use crate::{floats, mapped, says, stream};

#[cfg(target_os = "linux")]
type Part = f32;
#[cfg(not(target_os = "linux"))]
type Part = f64;
type Window = [Real; TAPS];

cuda_safe::kernels! {
    #[source = "kernels/named.cu"]
    unsafe extern "CUDA" {
        enum Sign { Minus = -1, Plus = 1 }

        #[launch(Launch::over(data.len()))]
        safe fn apply(data: &mut [Real], #[len(data)] n: c_int, transform: Transform, sign: Sign);

        #[launch(Launch::over(out.len()))]
        #[requires(weights.len() == 1)]
        safe fn weigh(out: &mut [Real], windows: &[Window], weights: &[super::shared::Weights], #[len(out, windows)] n: i32);

        #[launch(Launch::over(n))]
        safe fn rotate(data: &mut [Complex<Part>], by: Complex<Part>, #[len(data)] n: usize);

        #[launch(Launch::new(1, out.len() as u32))]
        #[requires(out.len() == input.len())]
        safe fn imaginary(out: &mut [f64], input: &[Complex64]);
    }
}

#[test]
fn enums_and_shared_structs_arrive() -> Result<()> {
    let (stream, values) = (stream()?, mapped(&floats(1), Real::from));
    let mut data = DeviceBuffer::from_slice(&stream, &values)?;
    apply(&stream, &mut data, Transform { mode: Mode::Scale, amount: 3.0 }, Sign::Minus)?;
    apply(&stream, &mut data, Transform { mode: Mode::Shift, amount: 0.5 }, Sign::Plus)?;
    assert_eq!(stream.to_vec(&data)?, mapped(&values, |x| 0.5 - 3.0 * x));

    let windows = values.as_chunks::<TAPS>().0;
    let weights = DeviceBuffer::from_slice(&stream, &[Weights { taps: [1.0, -2.0, 4.0, 8.0] }])?;
    let mut out = DeviceBuffer::filled(&stream, windows.len(), Real::NAN)?;
    weigh(&stream, &mut out, &DeviceBuffer::from_slice(&stream, windows)?, &weights)?;
    assert_eq!(stream.to_vec(&out)?, mapped(windows, |[a, b, c, d]| a - 2.0 * b + 4.0 * c + 8.0 * d));
    Ok(())
}

#[test]
fn complex_numbers_arrive_if_cpp_can_load_them() -> Result<()> {
    let (stream, parts, by) = (stream()?, floats(2), Complex::new(2.0, -3.0));
    let values = mapped(parts.as_chunks::<2>().0, |[re, im]| Complex::new(re, im));
    let mut data = DeviceBuffer::from_slice(&stream, &values)?;
    rotate(&stream, &mut data, by)?;
    assert_eq!(stream.to_vec(&data)?, mapped(&values, |z| z * by));

    let mut out = DeviceBuffer::filled(&stream, 2, f64::NAN)?;
    imaginary(
        &stream,
        &mut out,
        &DeviceBuffer::from_slice(&stream, &[Complex::new(1.0, 2.0), Complex::new(3.0, 4.0)])?,
    )?;
    assert_eq!(stream.to_vec(&out)?, [2.0, 4.0]);

    let mut floats = DeviceBuffer::from_slice(&stream, &parts)?;
    says(rotate(&stream, floats.slice_mut(1..3)?.cast()?, by), &["`data` starts at", "a multiple of 8"]);
    Ok(())
}
