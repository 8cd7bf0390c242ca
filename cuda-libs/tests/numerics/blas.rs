//! Products and vector operations, over shapes, strides, orders and offsets.

use cuda_libs::blas::{self, Layout, Matrix, MatrixMut, Scalar, Vector, VectorMut};
use cuda_safe::half::{bf16, f16};
use cuda_safe::num_complex::{Complex32, Complex64};
use cuda_safe::{DeviceBuffer, ErrorKind, Result, Stream};
use fastrand::Rng;

use crate::{Value, assert_near, poisoned, says, scaled, stream, widened};

/// A batch of matrices at some place in a buffer, whose other elements must not change.
#[derive(Debug)]
struct Placement {
    layout: Layout,
    is_row_major: bool,
    offset: usize,
    /// The distances between matrices, rows and columns.
    steps: [usize; 3],
    len: usize,
}

impl Placement {
    fn new(random: &mut Rng, count: usize, rows: usize, columns: usize) -> Self {
        let (is_row_major, offset, gap) = (random.bool(), random.usize(..4), random.usize(..2) * random.usize(..4));
        let (lines, line) = if is_row_major { (rows, columns) } else { (columns, rows) };
        let (leading, stride) = match random.bool() {
            true => (line + gap, lines * (line + gap) + random.usize(..3)),
            false => (count.max(1) * (line + gap), line + gap),
        };
        let (layout, steps) = match is_row_major {
            true => (Layout::row_major(rows, columns), [stride, leading, 1]),
            false => (Layout::column_major(rows, columns), [stride, 1, leading]),
        };
        let steps = [if count > 1 { steps[0] } else { 0 }, steps[1], steps[2]];
        let len = offset + count * stride + lines * leading + 2;
        Self { layout: layout.leading(leading).batched(count, stride), is_row_major, offset, steps, len }
    }

    fn at(&self, matrix: usize, row: usize, column: usize) -> usize {
        self.offset + matrix * self.steps[0] + row * self.steps[1] + column * self.steps[2]
    }
}

fn size(random: &mut Rng, most: usize) -> usize {
    [0, 1, 1, 2, 8].get(random.usize(..16)).copied().unwrap_or_else(|| random.usize(2..most))
}

fn one_product<T: Scalar<Factor: Value> + Value>(stream: &Stream, seed: u64) -> Result<()> {
    let random = &mut Rng::with_seed(seed);
    let ([m, n, k], count) = ([(); 3].map(|()| size(random, scaled(70, 20))), [1, 1, 1, 2, 5, 0][random.usize(..6)]);
    // Each input is as it is, or is stored turned, and is then viewed as its transpose or its adjoint.
    let (turns, counts) =
        ([random.u8(..3), random.u8(..3)], [(); 2].map(|()| if random.u8(..4) == 0 { 1 } else { count }));
    let places = [(0, m, k), (1, k, n)].map(|(side, rows, columns)| match turns[side] {
        0 => Placement::new(random, counts[side], rows, columns),
        _ => Placement::new(random, counts[side], columns, rows),
    });
    let (out, alpha) = (Placement::new(random, count, m, n), T::Factor::random(random));
    let beta = if random.bool() { T::Factor::random(random) } else { T::Factor::narrow(0.0.into()) };
    let inputs = places.each_ref().map(|place| T::randoms(random, place.len));
    let old = if beta.widen() == 0.0.into() {
        vec![T::narrow(f64::NAN.into()); out.len]
    } else {
        T::randoms(random, out.len)
    };

    let buffers = [DeviceBuffer::from_slice(stream, &inputs[0])?, DeviceBuffer::from_slice(stream, &inputs[1])?];
    let view = |side: usize| {
        let matrix = Matrix::new(buffers[side].slice(places[side].offset..)?, places[side].layout)?;
        Result::Ok([matrix, matrix.transposed(), matrix.adjoint()][turns[side] as usize])
    };
    let mut result = DeviceBuffer::from_slice(stream, &old)?;
    let c = MatrixMut::new(result.slice_mut(out.offset..)?, out.layout)?;
    if let Err(error) = blas::gemm(stream, alpha, view(0)?, view(1)?, beta, c) {
        let is_mixed = (0..2).any(|side| turns[side] == 2 && places[side].is_row_major != out.is_row_major);
        assert!(error.kind() == ErrorKind::Unsupported && is_mixed && size_of::<T>() > size_of::<T::Real>(), "{error}");
        return Ok(());
    }

    let get = |side: usize, matrix, row, column| match turns[side] {
        0 => inputs[side][places[side].at(matrix, row, column)].widen(),
        1 => inputs[side][places[side].at(matrix, column, row)].widen(),
        _ => inputs[side][places[side].at(matrix, column, row)].widen().conj(),
    };
    let mut expected = widened(&old);
    for (matrix, row, column) in (0..count * m * n).map(|at| (at / n / m, at / n % m, at % n)) {
        let sum: Complex64 = (0..k).map(|inner| get(0, matrix, row, inner) * get(1, matrix, inner, column)).sum();
        let element = &mut expected[out.at(matrix, row, column)];
        *element = alpha.widen() * sum + if element.is_nan() { 0.0.into() } else { beta.widen() * *element };
    }
    // The smallest f16 is in the slack too.
    let slack = 4.0 * (k + 2) as f64 * T::Factor::EPSILON;
    assert_near(&stream.to_vec(&result)?, &expected, slack, (seed, turns, &places, &out));
    Ok(())
}

fn one_of_each_vector_operation<T: Scalar<Factor: Value, Real: Value> + Value>(
    stream: &Stream,
    seed: u64,
) -> Result<()> {
    let random = &mut Rng::with_seed(seed);
    let ([n, m], alpha, beta) =
        ([size(random, scaled(3000, 200)), size(random, 30)], T::Factor::random(random), T::Factor::random(random));
    let (offset, [sx, sy, sz]) = (random.usize(..3), [(); 3].map(|()| random.usize(1..4)));
    let place = Placement::new(random, 1, m, n);
    let [a, x, y, z] = [place.len, offset + n * sx, n * sy, m * sz].map(|len| T::randoms(random, len));
    let [on_a, on_x, on_y, on_z] = [&a, &x, &y, &z].map(|values| DeviceBuffer::from_slice(stream, values));
    let (on_a, on_x, mut on_y, mut on_z) = (on_a?, on_x?, on_y?, on_z?);
    let (vector, x, mut y, mut z) =
        (Vector::strided(on_x.slice(offset..)?, sx)?, widened(&x[offset..]), widened(&y), widened(&z));
    let (slack, case) = (4.0 * (n + 2) as f64 * T::Factor::EPSILON, (seed, n, sx, sy, sz, &place));

    let (mut dots, mut norm) = (poisoned::<T>(stream, 2)?, poisoned::<T::Real>(stream, 1)?);
    blas::dot(stream, vector, Vector::strided(&on_y, sy)?, dots.slice_mut(..1)?)?;
    blas::dotc(stream, vector, Vector::strided(&on_y, sy)?, dots.slice_mut(1..)?)?;
    blas::nrm2(stream, vector, &mut norm)?;
    let sums = [(0..n).map(|i| x[i * sx] * y[i * sy]).sum(), (0..n).map(|i| x[i * sx].conj() * y[i * sy]).sum()];
    assert_near(&stream.to_vec(&dots)?, &sums, slack, case);
    assert_near(
        &stream.to_vec(&norm)?,
        &[(0..n).map(|i| x[i * sx].norm_sqr()).sum::<f64>().sqrt().into()],
        slack,
        case,
    );

    blas::axpy(stream, alpha, vector, VectorMut::strided(&mut on_y, sy)?)?;
    (0..n).for_each(|i| y[i * sy] += alpha.widen() * x[i * sx]);
    assert_near(&stream.to_vec(&on_y)?, &y, 8.0 * T::Factor::EPSILON, case);
    y = widened(&stream.to_vec(&on_y)?);
    blas::scal(stream, beta, VectorMut::strided(&mut on_y, sy)?)?;
    (0..n).for_each(|i| y[i * sy] *= beta.widen());
    assert_near(&stream.to_vec(&on_y)?, &y, 8.0 * T::Factor::EPSILON, case);

    let matrix = Matrix::new(on_a.slice(place.offset..)?, place.layout)?;
    blas::gemv(stream, alpha, matrix, vector, beta, VectorMut::strided(&mut on_z, sz)?)?;
    for row in 0..m {
        let sum: Complex64 = (0..n).map(|i| a[place.at(0, row, i)].widen() * x[i * sx]).sum();
        z[row * sz] = alpha.widen() * sum + beta.widen() * z[row * sz];
    }
    assert_near(&stream.to_vec(&on_z)?, &z, slack, case);
    Ok(())
}

macro_rules! for_each_scalar {
    ($($test:ident: $scalar:ty),*) => {$(
        #[test]
        fn $test() -> Result<()> {
            let stream = stream()?;
            (0..scaled(300, 120) as u64).try_for_each(|seed| one_product::<$scalar>(&stream, seed))?;
            (0..scaled(60, 30) as u64).try_for_each(|seed| one_of_each_vector_operation::<$scalar>(&stream, seed))
        }
    )*};
}

for_each_scalar! {
    f16_agrees_with_plain_loops: f16, bf16_agrees_with_plain_loops: bf16, f32_agrees_with_plain_loops: f32,
    f64_agrees_with_plain_loops: f64, complex32_agrees_with_plain_loops: Complex32, complex64_agrees_with_plain_loops: Complex64
}

/// Not under initcheck: it reports cuBLAS's own split-K kernel, for reading the partial sums in its workspace.
/// Not under racecheck: it reports cuBLAS's own kernel for those sums.
#[test]
fn sums_keep_f32s_precision_unless_tf32_is_asked_for() -> Result<()> {
    let (stream, size) = (stream()?, 128);
    // In TF32 this number is 1.
    let near_one = DeviceBuffer::filled(&stream, size * size, 1.0 + 1.0 / 8192.0f32)?;
    let (a, mut c) = (Matrix::row_major(&near_one, size, size)?, poisoned::<f32>(&stream, size * size)?);
    blas::gemm(&stream, 1.0, a, a, 0.0, MatrixMut::row_major(&mut c, size, size)?)?;
    assert_near(&stream.to_vec(&c)?, &vec![(128.0 + 1.0 / 32.0).into(); size * size], 1e-3, "exact");
    blas::gemm_tf32(&stream, 2.0, a, a, 0.0, MatrixMut::row_major(&mut c, size, size)?)?;
    let is_rounded = stream.device().props()?.compute_capability.0 >= 8;
    assert_near(&stream.to_vec(&c)?, &vec![256.0.into(); size * size], if is_rounded { 0.0 } else { 0.1 }, "TF32");

    // The halves nearly cancel, so a partial sum in bf16 would lose the answer.
    let terms: Vec<_> = (0..1 << 15).map(|i| bf16::from_f32(if i <= 1 << 14 { 1.0 } else { -1.0 })).collect();
    let (terms, ones) =
        (DeviceBuffer::from_slice(&stream, &terms)?, DeviceBuffer::filled(&stream, 8 << 15, bf16::ONE)?);
    let mut sums = poisoned(&stream, 9)?;
    blas::gemv(&stream, 1.0, Matrix::row_major(&ones, 8, 1 << 15)?, &terms, 0.0, sums.slice_mut(..8)?)?;
    blas::dot(&stream, ones.slice(..1 << 15)?, &terms, sums.slice_mut(8..)?)?;
    assert_eq!(stream.to_vec(&sums)?, [bf16::from_f32(2.0); 9]);
    Ok(())
}

#[test]
fn shapes_that_do_not_fit_are_errors_with_their_values() -> Result<()> {
    let stream = stream()?;
    let (x, mut y) = (DeviceBuffer::<f32>::zeros(&stream, 12)?, DeviceBuffer::filled(&stream, 12, 7.0f32)?);
    let (wide, huge) = (Layout::row_major(3, 4), usize::MAX);
    says(Matrix::row_major(&x, 3, 3), &["cannot view 12 elements as a matrix of 3x3: it has 9"]);
    says(Matrix::column_major(&x, huge, huge), &["it has 340282366920938463426481119284349108225"]);
    says(Matrix::new(&x, wide.leading(3)), &["the leading dimension is 3, and must be at least 4"]);
    says(Matrix::new(&x, wide.leading(5)), &["it needs 14"]);
    says(Matrix::new(&x, Layout::row_major(huge, huge).batched(huge, huge)), &["it needs"]);
    says(MatrixMut::new(&mut y, Layout::row_major(2, 2).leading(3).batched(2, 2)), &["its matrices may overlap"]);
    says(Vector::strided(&x, 0), &["a step above 0"]);

    let (a, one) = (Matrix::new(&x, wide)?, Matrix::new(&x, Layout::row_major(1, 1))?);
    says(
        blas::gemm(&stream, 1.0, a, a, 0.0, MatrixMut::new(&mut y, wide)?),
        &["a matrix of 3x4 by a matrix of 3x4", "MxK"],
    );
    let (two, three) = (Matrix::new(&x, Layout::row_major(1, 1).batched(2, 1))?, Layout::row_major(1, 1).batched(3, 1));
    says(
        blas::gemm(&stream, 1.0, one, two, 0.0, MatrixMut::new(&mut y, three)?),
        &["2 matrices of 1x1 into 3 matrices"],
    );
    let (tall, none) = (Layout::row_major(1 << 31, 0), Matrix::new(&x, Layout::row_major(0, 0))?);
    says(
        blas::gemm(&stream, 1.0, Matrix::new(&x, tall)?, none, 0.0, MatrixMut::new(&mut y, tall)?),
        &["the height is 2147483648"],
    );
    says(blas::gemv(&stream, 1.0, a, &x, 0.0, &mut y), &["`x` has 12 elements, and needs 4"]);
    says(blas::axpy(&stream, 1.0, x.slice(1..)?, &mut y), &["`y` has 12 elements, and needs 11"]);
    says(blas::dot(&stream, &x, &x, &mut y), &["the result has 12 elements, and needs 1"]);
    says(blas::scal(&stream, Complex32::ONE, y.slice_mut(1..3)?.cast::<Complex32>()?), &["a multiple of 8"]);
    assert_eq!(stream.to_vec(&y)?, [7.0; 12]);
    Ok(())
}

#[test]
fn a_missing_or_damaged_library_is_an_error_that_names_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let open =
        |names| cuda_safe::interop::open_library(names, "Install it so", |path| std::fs::read_dir(path).map(drop));
    if std::env::var_os("CUDA_SAFE_LIBRARY_PATH").is_some_and(|path| path == ".") {
        says(
            open(["libnone.so.12", "libnone.so.13"]),
            &["cannot load libnone", "libnone.so.13", "in .", "Install it so"],
        );
        return says(open(["libtext.so.12", "libtext.so.13"]), &["./libtext.so.12 is damaged or of another release"]);
    }
    std::fs::write(folder.path().join("libtext.so.12"), "text").unwrap();
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact"]).env("CUDA_SAFE_LIBRARY_PATH", ".");
    let printed = String::from_utf8(child.current_dir(&folder).output().unwrap().stdout).unwrap();
    assert!(printed.contains("1 passed"), "{printed}");
}
