//! The same inputs through PyTorch.

use std::fs;
use std::process::Command;

use cuda_libs::blas::{self, Layout, Matrix, MatrixMut, Scalar};
use cuda_libs::{algorithms, fft};
use cuda_safe::bytemuck::{cast_slice, pod_collect_to_vec};
use cuda_safe::half::bf16;
use cuda_safe::num_complex::Complex32;
use cuda_safe::{DeviceBuffer, Pod, Result, Stream, ViewMut};

use crate::{Value, assert_near, poisoned, stream, widened};

const SHAPE: [usize; 3] = [4, 96, 160];
const LEN: usize = SHAPE[0] * SHAPE[1] * SHAPE[2];

fn result<T: Pod + Into<f64>>(
    stream: &Stream,
    len: usize,
    work: impl FnOnce(ViewMut<T>) -> Result<()>,
) -> Result<Vec<f64>> {
    let mut out = poisoned(stream, len)?;
    work(out.view_mut())?;
    Ok(stream.to_vec(&out)?.into_iter().map(T::into).collect())
}

fn product<T: Scalar<Factor = f32> + Into<f64>>(
    stream: &Stream,
    inputs: &[Vec<f32>; 2],
    narrow: fn(f32) -> T,
) -> Result<Vec<f64>> {
    let [a, b] = inputs
        .clone()
        .map(|input| DeviceBuffer::from_slice(stream, &input.into_iter().map(narrow).collect::<Vec<_>>()));
    let ([count, rows, columns], a, b) = (SHAPE, a?, b?);
    let batch = |columns| Layout::row_major(rows, columns).batched(count, rows * columns);
    let (a, b) = (Matrix::new(&a, batch(columns))?, Matrix::new(&b, batch(columns))?);
    result(stream, count * rows * rows, |out| {
        blas::gemm(stream, 1.0, a, b.transposed(), 0.0, MatrixMut::new(out, batch(rows))?)
    })
}

#[test]
#[ignore = "needs a GPU and PyTorch"]
fn the_results_are_pytorchs() -> Result<()> {
    let (stream, folder) = (&stream()?, tempfile::tempdir().unwrap());
    // Multiples of 1/1024 make the sums exact, and give the sort some ties.
    let mut random = fastrand::Rng::with_seed(1);
    let inputs = [(); 2]
        .map(|()| f32::randoms(&mut random, LEN).iter().map(|x| (x * 1024.0).floor() / 1024.0).collect::<Vec<_>>());
    ["a", "b"]
        .iter()
        .zip(&inputs)
        .for_each(|(name, input)| fs::write(folder.path().join(name), cast_slice(input)).unwrap());
    assert!(
        Command::new("python3").args(["-c", include_str!("pytorch.py")]).arg(folder.path()).status().unwrap().success()
    );

    let (a, b) = (DeviceBuffer::from_slice(stream, &inputs[0])?, DeviceBuffer::from_slice(stream, &inputs[1])?);
    let complex = a.view().cast::<Complex32>()?;
    for (name, slack, ours) in [
        ("gemm", 1e-4, product(stream, &inputs, |x| x)?),
        ("gemm_bf16", 0.13, product(stream, &inputs, bf16::from_f32)?),
        ("dot", 1e-2, result(stream, 1, |out| blas::dot(stream, &a, &b, out))?),
        ("nrm2", 1e-2, result(stream, 1, |out| blas::nrm2(stream, &a, out))?),
        ("fft", 1e-3, result::<f32>(stream, LEN, |out| fft::forward(stream, [96, 80], complex, out.cast()?))?),
        (
            "fft_real",
            2e-3,
            result::<f32>(stream, 2 * fft::spectrum_len(SHAPE), |out| {
                fft::forward_real(stream, SHAPE, &a, out.cast()?)
            })?,
        ),
        ("argsort", 0.0, result(stream, LEN, |out| algorithms::argsort(stream, &a, out))?),
        ("scan", 0.0, result(stream, LEN, |out| algorithms::inclusive_scan(stream, &a, out))?),
        ("histogram", 0.0, result(stream, 64, |out| algorithms::histogram(stream, &a, -1.0..1.0, out))?),
        ("argmax", 0.0, result(stream, 1, |out| algorithms::argmax(stream, &a, out))?),
    ] {
        let theirs: Vec<f64> = pod_collect_to_vec(&fs::read(folder.path().join(name)).unwrap());
        assert_near(&ours, &widened(&theirs), slack, name);
    }
    Ok(())
}
