//! The listings of `docs/libraries.md`.

use cuda_libs::algorithms::{self, Reduction};
use cuda_libs::blas::{self, Layout, Matrix, MatrixMut};
use cuda_libs::fft;
use cuda_libs::random::Generator;
use cuda_safe::num_complex::Complex;
use cuda_safe::{DeviceBuffer, Result};

use crate::stream;

#[test]
fn a_product() -> Result<()> {
    let stream = stream()?;
    let data = DeviceBuffer::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let mut out = DeviceBuffer::zeros(&stream, 4)?;
    let a = Matrix::row_major(&data, 2, 3)?;
    blas::gemm(&stream, 1.0, a, a.transposed(), 0.0, MatrixMut::row_major(&mut out, 2, 2)?)?;
    assert_eq!(stream.to_vec(&out)?, [14.0, 32.0, 32.0, 77.0]);

    let (tokens, heads, width) = (2, 3, 1);
    let mut scores = DeviceBuffer::zeros(&stream, heads * tokens * tokens)?;
    let each_head = Matrix::new(&data, Layout::row_major(tokens, width).leading(heads * width).batched(heads, width))?;
    let squares = Layout::row_major(tokens, tokens).batched(heads, tokens * tokens);
    blas::gemm(&stream, 1.0, each_head, each_head.transposed(), 0.0, MatrixMut::new(&mut scores, squares)?)?;
    assert_eq!(stream.to_vec(&scores)?, [1.0, 4.0, 4.0, 16.0, 4.0, 10.0, 10.0, 25.0, 9.0, 18.0, 18.0, 36.0]);
    Ok(())
}

#[test]
fn a_spectrum() -> Result<()> {
    let stream = stream()?;
    let signal = DeviceBuffer::from_slice(&stream, &[2.0f32, 1.0, 0.0, 1.0])?;
    let mut spectrum = DeviceBuffer::zeros(&stream, fft::spectrum_len([4]))?;
    fft::forward_real(&stream, [4], &signal, &mut spectrum)?;
    assert_eq!(stream.to_vec(&spectrum)?, [4.0, 2.0, 0.0].map(Complex::from));
    Ok(())
}

#[test]
fn dice() -> Result<()> {
    let stream = stream()?;
    let mut dice = DeviceBuffer::zeros(&stream, 1001)?;
    let mut generator = Generator::new(&stream, 42)?;
    generator.integers(&stream, &mut dice, 1..7)?;

    let mut greatest = DeviceBuffer::zeros(&stream, 1)?;
    algorithms::reduce(&stream, Reduction::Max, &dice, &mut greatest)?;
    algorithms::sort(&stream, &mut dice)?;
    assert_eq!(stream.get(&greatest, 0)?, stream.get(&dice, 1000)?);
    assert_eq!([stream.get(&dice, 0)?, stream.get(&greatest, 0)?], [1, 6]);
    Ok(())
}
