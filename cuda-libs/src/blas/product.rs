//! Matrix products.

use cuda_safe::interop::Use;
use cuda_safe::{DeviceBuffer, Error, ErrorKind, Result, Stream};

use super::layout::Order;
use super::scalar::{Aligned, Scalar, address, integer};
use super::{Layout, Matrix, MatrixMut, Vector, VectorMut, session};
use crate::check::{has_len, invalid};
use crate::sys::cublas::{cublasComputeType_t as Compute, cublasGemmAlgo_t, cublasOperation_t as Operation};
use crate::sys::cudaDataType;

/// `c = alpha a b + beta c`. With a `beta` of 0, the old values of `c` are ignored, even NaN.
///
/// If `c` is a batch, each of `a` and `b` is a batch of as many, or one matrix that serves them all.
///
/// It fails if the shapes do not agree or a size is past `i32::MAX`. cuBLAS can take the [adjoint](Matrix::adjoint) only of a
/// matrix that is stored in the same order as `c`.
#[doc(alias = "cublasGemmEx", alias = "cublasSgemm", alias = "cublasGemmStridedBatchedEx", alias = "matmul")]
pub fn gemm<'c, T: Scalar>(
    stream: &Stream,
    alpha: T::Factor,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    beta: T::Factor,
    c: impl Into<MatrixMut<'c, T>>,
) -> Result<()> {
    multiply(stream, "gemm", exact::<T>(), [alpha, beta], a, b, c.into())
}

/// [`gemm`] that may round its inputs to TF32's 10 bits of mantissa. From Ampere on, that is several times as fast.
pub fn gemm_tf32<'c>(
    stream: &Stream,
    alpha: f32,
    a: Matrix<'_, f32>,
    b: Matrix<'_, f32>,
    beta: f32,
    c: impl Into<MatrixMut<'c, f32>>,
) -> Result<()> {
    multiply(stream, "gemm_tf32", Compute::CUBLAS_COMPUTE_32F_FAST_TF32, [alpha, beta], a, b, c.into())
}

/// `y = alpha a x + beta y`. It is [`gemm`] with one column, and fails as that does.
#[doc(alias = "cublasSgemv")]
pub fn gemv<'x, 'y, T: Scalar>(
    stream: &Stream,
    alpha: T::Factor,
    a: Matrix<'_, T>,
    x: impl Into<Vector<'x, T>>,
    beta: T::Factor,
    y: impl Into<VectorMut<'y, T>>,
) -> Result<()> {
    let (x, y, operation) = (x.into(), y.into(), "multiply a matrix by a vector");
    if a.layout.count != 1 {
        return invalid(
            format!("multiply {} by a vector", a.layout),
            "for a batch, call `gemm` with matrices of one column",
        );
    }
    has_len(operation, "`x`", x.len(), a.columns())?;
    has_len(operation, "`y`", y.len(), a.rows())?;
    let column = |vector: Vector<'_, T>| {
        vector.sizes(operation).map(|(len, step)| Layout::row_major(len as usize, 1).leading(step as usize))
    };
    let (of_x, of_y) = (column(x)?, column(y.vector())?);
    multiply(stream, "gemv", exact::<T>(), [alpha, beta], a, Matrix::new(x.view, of_x)?, MatrixMut::new(y.view, of_y)?)
}

fn exact<T: Scalar>() -> Compute {
    match T::TYPE {
        cudaDataType::CUDA_R_64F | cudaDataType::CUDA_C_64F => Compute::CUBLAS_COMPUTE_64F,
        _ => Compute::CUBLAS_COMPUTE_32F,
    }
}

fn multiply<T: Scalar>(
    stream: &Stream,
    name: &'static str,
    compute: Compute,
    factors: [T::Factor; 2],
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<()> {
    const OPERATION: &str = "multiply matrices";
    let (out, inner) = (c.layout, a.columns());
    let operation = || format!("multiply {} by {} into {out}", a.layout, b.layout);
    if (a.rows(), inner, b.columns()) != (out.rows, b.rows(), out.columns) {
        return invalid(operation(), "the shapes must be MxK, KxN and MxN. `transposed` turns a matrix");
    } else if [a, b].iter().any(|input| ![1, out.count].contains(&input.layout.count)) {
        return invalid(operation(), "each input must be one matrix, or as many as the output");
    }
    let (rows, columns) = (integer(OPERATION, "the height", out.rows)?, integer(OPERATION, "the width", out.columns)?);
    let (k, count) = (integer(OPERATION, "the inner size", inner)?, integer(OPERATION, "the batch", out.count)?);
    if c.view.is_empty() {
        return stream.fill(c.view, T::zeroed());
    } else if inner == 0 {
        // The sum of no terms is a product with zeros, so that cuBLAS still applies `beta`.
        let zeros = DeviceBuffer::scratch(stream, out.rows.max(out.columns))?;
        let (a, b) = (Layout::row_major(out.rows, 1), Layout::row_major(1, out.columns));
        return multiply(stream, name, compute, factors, Matrix::new(&zeros, a)?, Matrix::new(&zeros, b)?, c);
    }

    let arrange = |order| Some((order, out.leading_in(order)?, operand(&a, order)?, operand(&b, order)?));
    let Some((order, ldc, of_a, of_b)) = arrange(Order::ColumnMajor).or_else(|| arrange(Order::RowMajor)) else {
        let why = "cuBLAS can take the adjoint only of a matrix that is stored in the same order as the result. A vector with a \
                   step counts as row-major";
        return Err(Error::new(ErrorKind::Unsupported, operation(), why));
    };
    // cuBLAS knows only columns. To it a row-major result is the transpose, which is the transposes' product the other way.
    let ((m, left, (op_left, ld_left)), (n, right, (op_right, ld_right))) = match order {
        Order::ColumnMajor => ((rows, a, of_a), (columns, b, of_b)),
        Order::RowMajor => ((columns, b, of_b), (rows, a, of_a)),
    };
    let leading = |leading| integer(OPERATION, "a leading dimension", leading);
    let (lda, ldb, ldc) = (leading(ld_left)?, leading(ld_right)?, leading(ldc)?);
    let stride = |layout: Layout| if layout.count > 1 { layout.stride as i64 } else { 0 };
    let (sa, sb, sc) = (stride(left.layout), stride(right.layout), stride(out));
    let (pa, pb, pc) = (address(left.view)?, address(right.view)?, address(c.view.view())?);
    let (factors, ty, any) = (factors.map(Aligned), T::TYPE, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
    let (alpha, beta) = (factors[0].address(), factors[1].address());
    let memory = [Use::read(a.view), Use::read(b.view), Use::write(c.view)];
    // SAFETY: each layout was checked against its view, and the three agree.
    #[rustfmt::skip]
    return unsafe {
        session::call(stream, name, session::ON_HOST, memory, |cublas, handle| match count {
            1 => cublas.cublasGemmEx(
                handle, op_left, op_right, m, n, k, alpha, pa, ty, lda, pb, ty, ldb, beta, pc, ty, ldc, compute, any,
            ),
            _ => cublas.cublasGemmStridedBatchedEx(
                handle, op_left, op_right, m, n, k, alpha, pa, ty, lda, sa, pb, ty, ldb, sb, beta, pc, ty, ldc, sc, count,
                compute, any,
            ),
        })
    };
}

/// How cuBLAS reads an input when the result is in `order`, and the input's leading dimension.
#[inline]
fn operand<T: Scalar>(input: &Matrix<'_, T>, order: Order) -> Option<(Operation, usize)> {
    let turned = input.layout.leading_in(order.other());
    match input.is_conjugate {
        true => Some((Operation::CUBLAS_OP_C, turned?)),
        false => input
            .layout
            .leading_in(order)
            .map(|it| (Operation::CUBLAS_OP_N, it))
            .or(turned.map(|it| (Operation::CUBLAS_OP_T, it))),
    }
}
