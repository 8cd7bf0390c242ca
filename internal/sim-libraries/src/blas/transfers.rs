//! Copies of matrices and vectors between the host and a device.

use super::{INVALID_VALUE, MAPPING_ERROR};
use crate::require;

unsafe extern "C" {
    fn cudaMemcpy2D(
        to: usize,
        to_pitch: usize,
        from: usize,
        from_pitch: usize,
        width: usize,
        height: usize,
        kind: u32,
    ) -> u32;
}

/// `cudaMemcpyDefault`: the addresses give the direction.
const BY_ADDRESS: u32 = 4;

library_calls! {
    fn cublasSetMatrix(rows: i32, columns: i32, size: i32, from: usize, from_step: i32, to: usize, to_step: i32) {
        require(rows >= 0 && columns >= 0 && size > 0 && from_step > 0 && to_step > 0, INVALID_VALUE)?;
        let [width, from_pitch, to_pitch] = [rows, from_step, to_step].map(|count| count as usize * size as usize);
        // SAFETY: the caller's promise.
        let status = unsafe { cudaMemcpy2D(to, to_pitch, from, from_pitch, width, columns as usize, BY_ADDRESS) };
        require(status == 0, MAPPING_ERROR)
    }
}

library_aliases! {
    fn cublasGetMatrix(rows: i32, columns: i32, size: i32, from: usize, from_step: i32, to: usize, to_step: i32)
        => cublasSetMatrix(rows, columns, size, from, from_step, to, to_step);
    fn cublasSetVector(n: i32, size: i32, from: usize, from_step: i32, to: usize, to_step: i32)
        => cublasSetMatrix(1, n, size, from, from_step, to, to_step);
    fn cublasGetVector(n: i32, size: i32, from: usize, from_step: i32, to: usize, to_step: i32)
        => cublasSetMatrix(1, n, size, from, from_step, to, to_step);
}
