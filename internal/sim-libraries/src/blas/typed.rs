//! The functions that have a type's letter in their name.

use super::handle::Handle;
use super::matrices::{IN_F16, IN_F32, IN_F64, multiply_vector};
use super::*;
use crate::numbers::Type::{C32, C64, F16, F32, F64};

macro_rules! products {
    ($ty:expr, $compute:expr; $gemm:ident $batched:ident) => {
        library_aliases! {
            fn $gemm(
                handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: usize,
                a: usize, lda: i32, b: usize, ldb: i32, beta: usize, c: usize, ldc: i32,
            ) => $batched(handle, op_a, op_b, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);

            fn $batched(
                handle: Handle, op_a: u32, op_b: u32, m: i32, n: i32, k: i32, alpha: usize, a: usize, lda: i32, stride_a: i64,
                b: usize, ldb: i32, stride_b: i64, beta: usize, c: usize, ldc: i32, stride_c: i64, count: i32,
            ) => cublasGemmStridedBatchedEx(
                handle, op_a, op_b, m, n, k, alpha, a, $ty as u32, lda, stride_a, b, $ty as u32, ldb, stride_b,
                beta, c, $ty as u32, ldc, stride_c, count, $compute, -1
            );
        }
    };
}

/// `$real` is the type of a norm.
macro_rules! vectors {
    ($ty:expr, $real:expr, $compute:expr; $axpy:ident $scal:ident $copy:ident $dot:ident $nrm2:ident $asum:ident $gemv:ident) => {
        library_aliases! {
            fn $axpy(handle: Handle, n: i32, alpha: usize, x: usize, incx: i32, y: usize, incy: i32)
                => cublasAxpyEx(handle, n, alpha, $ty as u32, x, $ty as u32, incx, y, $ty as u32, incy, $ty as u32);
            fn $scal(handle: Handle, n: i32, alpha: usize, x: usize, incx: i32)
                => cublasScalEx(handle, n, alpha, $ty as u32, x, $ty as u32, incx, $ty as u32);
            fn $copy(handle: Handle, n: i32, x: usize, incx: i32, y: usize, incy: i32)
                => cublasCopyEx(handle, n, x, $ty as u32, incx, y, $ty as u32, incy);
            fn $dot(handle: Handle, n: i32, x: usize, incx: i32, y: usize, incy: i32, result: usize)
                => cublasDotEx(handle, n, x, $ty as u32, incx, y, $ty as u32, incy, result, $ty as u32, $ty as u32);
            fn $nrm2(handle: Handle, n: i32, x: usize, incx: i32, result: usize)
                => cublasNrm2Ex(handle, n, x, $ty as u32, incx, result, $real as u32, $real as u32);
            fn $asum(handle: Handle, n: i32, x: usize, incx: i32, result: usize)
                => cublasAsumEx(handle, n, x, $ty as u32, incx, result, $real as u32, $real as u32);
        }
        library_calls! {
            fn $gemv(
                handle: Handle, operation: u32, m: i32, n: i32, alpha: usize,
                a: usize, lda: i32, x: usize, incx: i32, beta: usize, y: usize, incy: i32,
            ) {
                let operands = [(a, lda), (x, incx), (y, incy)].map(|(address, step)| (Numbers { address, ty: $ty }, step));
                // SAFETY: the caller's promise.
                unsafe { multiply_vector(handle, operation, (m, n), operands, [alpha, beta], $compute) }
            }
        }
    };
}

products!(F16, IN_F16; cublasHgemm cublasHgemmStridedBatched);
products!(F32, IN_F32; cublasSgemm_v2 cublasSgemmStridedBatched);
products!(F64, IN_F64; cublasDgemm_v2 cublasDgemmStridedBatched);
products!(C32, IN_F32; cublasCgemm_v2 cublasCgemmStridedBatched);
products!(C64, IN_F64; cublasZgemm_v2 cublasZgemmStridedBatched);

vectors!(F32, F32, IN_F32; cublasSaxpy_v2 cublasSscal_v2 cublasScopy_v2 cublasSdot_v2 cublasSnrm2_v2 cublasSasum_v2 cublasSgemv_v2);
vectors!(F64, F64, IN_F64; cublasDaxpy_v2 cublasDscal_v2 cublasDcopy_v2 cublasDdot_v2 cublasDnrm2_v2 cublasDasum_v2 cublasDgemv_v2);
vectors!(C32, F32, IN_F32; cublasCaxpy_v2 cublasCscal_v2 cublasCcopy_v2 cublasCdotu_v2 cublasScnrm2_v2 cublasScasum_v2 cublasCgemv_v2);
vectors!(C64, F64, IN_F64; cublasZaxpy_v2 cublasZscal_v2 cublasZcopy_v2 cublasZdotu_v2 cublasDznrm2_v2 cublasDzasum_v2 cublasZgemv_v2);

library_aliases! {
    fn cublasCdotc_v2(handle: Handle, n: i32, x: usize, incx: i32, y: usize, incy: i32, result: usize)
        => cublasDotcEx(handle, n, x, C32 as u32, incx, y, C32 as u32, incy, result, C32 as u32, C32 as u32);
    fn cublasZdotc_v2(handle: Handle, n: i32, x: usize, incx: i32, y: usize, incy: i32, result: usize)
        => cublasDotcEx(handle, n, x, C64 as u32, incx, y, C64 as u32, incy, result, C64 as u32, C64 as u32);
}
