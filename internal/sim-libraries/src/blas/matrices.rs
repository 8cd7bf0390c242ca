//! Matrix products, on `matrixmultiply`.

use matrixmultiply::CGemmOption::Standard;
use num_complex::Complex64;

use super::handle::{Factor, Handle};
use super::{INVALID_VALUE, NOT_INITIALIZED, NOT_SUPPORTED, numbers};
use crate::numbers::{Numbers, Type};
use crate::runtime::Operand;
use crate::{Result, require};

const ZERO: Complex64 = Complex64::new(0.0, 0.0);

// `cublasOperation_t`.
const PLAIN: u32 = 0;
const TRANSPOSED: u32 = 1;
const ADJOINT: u32 = 2;

// `cublasComputeType_t`. The first three have a pedantic twin, whose value is the next.
pub(super) const IN_F16: u32 = 64;
pub(super) const IN_F32: u32 = 68;
pub(super) const IN_F64: u32 = 70;
const IN_TF32: u32 = 77;

/// A batch of column-major matrices, as an operation shows them.
#[derive(Clone, Copy)]
struct Batch {
    numbers: Numbers,
    operation: u32,
    shape: (usize, usize),
    leading: usize,
    stride: usize,
}

impl Batch {
    fn new(numbers: Numbers, operation: u32, (rows, columns): (i32, i32), leading: i32, stride: i64) -> Result<Self> {
        let size = |size: i32| usize::try_from(size).or(Err(INVALID_VALUE));
        let (shape, leading) = ((size(rows)?, size(columns)?), size(leading)?);
        let batch = Self { numbers, operation, shape, leading, stride: stride.try_into().or(Err(NOT_SUPPORTED))? };
        require(operation <= ADJOINT && leading >= batch.stored().1.max(1), INVALID_VALUE).map(|()| batch)
    }

    /// The number and the length of the stored columns.
    fn stored(&self) -> (usize, usize) {
        if self.operation == PLAIN { (self.shape.1, self.shape.0) } else { self.shape }
    }

    fn operand(&self, index: usize, reads: bool, writes: bool) -> Operand {
        let start = self.numbers.skip(index.saturating_mul(self.stride));
        start.operand((self.stored().0, self.stored().1, self.leading), reads, writes)
    }

    /// Where a matrix's elements are, row by row.
    fn places(&self, index: usize) -> impl Iterator<Item = usize> {
        let (down, across) = if self.operation == PLAIN { (1, self.leading) } else { (self.leading, 1) };
        let ((rows, columns), start) = (self.shape, index * self.stride);
        (0..rows).flat_map(move |row| (0..columns).map(move |column| start + row * down + column * across))
    }

    unsafe fn gather<T>(&self, index: usize, convert: impl Fn(Complex64) -> T) -> Vec<T> {
        // SAFETY: the caller's promise.
        let values = self.places(index).map(|at| unsafe { self.numbers.get(at) });
        values.map(|value| convert(if self.operation == ADJOINT { value.conj() } else { value })).collect()
    }
}

/// The product of one pair of matrices, row by row, with sums in single or double precision.
unsafe fn product(a: &Batch, b: &Batch, index: usize, compute: u32) -> Vec<Complex64> {
    let ((m, k), n) = (a.shape, b.shape.1);
    let tf32 = |x: f32| if x.is_finite() { f32::from_bits((x.to_bits() + 0x1000) & !0x1fff) } else { x };
    let single = |x: f64| if compute == IN_TF32 { tf32(x as f32) } else { x as f32 };
    macro_rules! with {
        ($function:ident($($option:expr),*), $narrow:expr, $widen:expr) => {{
            let (one, zero) = ($narrow(Complex64::new(1.0, 0.0)), $narrow(ZERO));
            let mut c = vec![zero; m * n];
            // SAFETY: the caller's promise, and the three vectors have these shapes.
            unsafe {
                let (a, b, steps) = (a.gather(index, $narrow), b.gather(index, $narrow), [k as isize, n as isize]);
                matrixmultiply::$function($($option,)* m, k, n, one, a.as_ptr(), steps[0], 1, b.as_ptr(), steps[1], 1, zero, c.as_mut_ptr(), steps[1], 1);
            }
            c.into_iter().map($widen).collect()
        }};
    }
    match a.numbers.ty {
        Type::F32 | Type::F16 | Type::Bf16 => with!(sgemm(), |z: Complex64| single(z.re), |x| f64::from(x).into()),
        Type::F64 => with!(dgemm(), |z: Complex64| z.re, Complex64::from),
        Type::C32 => {
            with!(cgemm(Standard, Standard), |z: Complex64| [single(z.re), single(z.im)], |[re, im]| Complex64::new(
                re.into(),
                im.into()
            ))
        }
        Type::C64 => with!(zgemm(Standard, Standard), |z: Complex64| [z.re, z.im], |[re, im]| Complex64::new(re, im)),
    }
}

/// The type of alpha and beta, if cuBLAS has a product of these types.
fn factor_type([a, b, c]: [Type; 3], compute: u32) -> Option<Type> {
    let is_narrow = a.size() == 2;
    match compute {
        _ if a != b || (a != c && !(is_narrow && c == Type::F32)) => None,
        64 | 65 => (c == Type::F16).then_some(c),
        70 | 71 => c.is_double().then_some(c),
        68 | 69 | 74..=IN_TF32 => (!c.is_double()).then_some(if is_narrow { Type::F32 } else { c }),
        _ => None,
    }
}

/// `c = alpha * a * b + beta * c`, for `count` matrices.
///
/// # Safety
///
/// As for `cublasGemmEx`.
unsafe fn multiply(
    handle: Handle,
    [a, b, c]: [Batch; 3],
    [alpha, beta]: [usize; 2],
    count: i32,
    compute: u32,
) -> Result {
    let (state, count) = (handle.ok_or(NOT_INITIALIZED)?, usize::try_from(count).or(Err(INVALID_VALUE))?);
    let ty = factor_type([a, b, c].map(|it| it.numbers.ty), compute).ok_or(NOT_SUPPORTED)?;
    // SAFETY: the caller's promise, and the work lists its operands.
    unsafe {
        let (alpha, beta) =
            (state.factor(Numbers { address: alpha, ty })?, state.factor(Numbers { address: beta, ty })?);
        let reads_c = matches!(beta, Factor::Known(beta) if beta != ZERO);
        let each =
            |index| [a.operand(index, true, false), b.operand(index, true, false), c.operand(index, reads_c, true)];
        let operands = (0..count).flat_map(each).chain(alpha.operand()).chain(beta.operand());
        state.queue(c"cuBLAS's gemm", operands, move || {
            let (alpha, beta) = (alpha.get(), beta.get());
            let scaled = |factor: Complex64, value| if factor == ZERO { ZERO } else { factor * value };
            for index in 0..count {
                for (at, sum) in c.places(index).zip(product(&a, &b, index, compute)) {
                    c.numbers.set(at, scaled(alpha, sum) + scaled(beta, c.numbers.get(at)));
                }
            }
        })
    }
}

/// `y = alpha * a * x + beta * y`. A vector is a transposed row, whose leading dimension is its step.
///
/// # Safety
///
/// As for `cublasSgemv`.
pub(super) unsafe fn multiply_vector(
    handle: Handle,
    operation: u32,
    (m, n): (i32, i32),
    [(a, lda), (x, incx), (y, incy)]: [(Numbers, i32); 3],
    factors: [usize; 2],
    compute: u32,
) -> Result {
    require(incx >= 0 && incy >= 0, NOT_SUPPORTED)?;
    let (rows, columns) = if operation == PLAIN { (m, n) } else { (n, m) };
    let a = Batch::new(a, operation, (rows, columns), lda, 0)?;
    let (x, y) = (Batch::new(x, TRANSPOSED, (columns, 1), incx, 0)?, Batch::new(y, TRANSPOSED, (rows, 1), incy, 0)?);
    // SAFETY: the caller's promise. BLAS leaves `y` as it is if the matrix is empty.
    unsafe { multiply(handle, [a, x, y], factors, i32::from(m > 0 && n > 0), compute) }
}

library_calls! {
    fn cublasGemmStridedBatchedEx(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: usize,
        a: usize, of_a: u32, lda: i32, stride_a: i64, b: usize, of_b: u32, ldb: i32, stride_b: i64,
        beta: usize, c: usize, of_c: u32, ldc: i32, stride_c: i64, count: i32, compute: u32, _: i32,
    ) {
        let a = Batch::new(numbers(a, of_a)?, op_a, (m, k), lda, stride_a)?;
        let b = Batch::new(numbers(b, of_b)?, op_b, (k, n), ldb, stride_b)?;
        let c = Batch::new(numbers(c, of_c)?, PLAIN, (m, n), ldc, stride_c)?;
        // SAFETY: the caller's promise.
        unsafe { multiply(handle, [a, b, c], [alpha, beta], count, compute) }
    }
}

library_aliases! {
    fn cublasGemmEx(
        handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: usize, a: usize, of_a: u32, lda: i32,
        b: usize, of_b: u32, ldb: i32, beta: usize, c: usize, of_c: u32, ldc: i32, compute: u32, algorithm: i32,
    ) => cublasGemmStridedBatchedEx(
        handle, op_a, op_b, m, n, k, alpha, a, of_a, lda, 0, b, of_b, ldb, 0, beta, c, of_c, ldc, 0, 1, compute, algorithm
    );
}
