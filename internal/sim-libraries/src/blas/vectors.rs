//! Operations on vectors.

use num_complex::Complex64;

use super::handle::Handle;
use super::{NOT_INITIALIZED, numbers};
use crate::Result;
use crate::numbers::Numbers;
use crate::runtime::Operand;

/// A vector's elements. With a negative step, they run backwards from the end.
#[derive(Clone, Copy)]
struct Vector {
    numbers: Numbers,
    len: usize,
    step: i32,
}

impl Vector {
    fn new(len: i32, address: usize, ty: u32, step: i32) -> Result<Self> {
        Ok(Self { numbers: numbers(address, ty)?, len: len.max(0) as usize, step })
    }

    /// BLAS takes a function's only vector as empty unless its step is positive.
    fn alone(len: i32, address: usize, ty: u32, step: i32) -> Result<Self> {
        Self::new(if step > 0 { len } else { 0 }, address, ty, step)
    }

    fn operand(self, reads: bool, writes: bool) -> Operand {
        let step = self.step.unsigned_abs() as usize;
        self.numbers.operand(if step == 1 { (1, self.len, 0) } else { (self.len, 1, step) }, reads, writes)
    }

    fn places(self) -> impl Iterator<Item = usize> {
        let step = self.step.unsigned_abs() as usize;
        (0..self.len).map(move |at| step * if self.step < 0 { self.len - 1 - at } else { at })
    }

    /// # Safety
    ///
    /// Only work that lists this vector's operand may call it. The same holds for `store`.
    unsafe fn values(self) -> impl Iterator<Item = Complex64> {
        // SAFETY: the simulator has checked the operand.
        self.places().map(move |at| unsafe { self.numbers.get(at) })
    }

    unsafe fn store(self, values: impl Iterator<Item = Complex64>) {
        // SAFETY: as in `values`.
        self.places().zip(values).for_each(|(at, value)| unsafe { self.numbers.set(at, value) });
    }
}

/// # Safety
///
/// As for `cublasDotEx`.
unsafe fn dot(handle: Handle, x: Vector, y: Vector, result: Numbers, conjugates: bool) -> Result {
    let term = move |(x, y): (Complex64, Complex64)| y * if conjugates { x.conj() } else { x };
    let (state, operands) = (handle.ok_or(NOT_INITIALIZED)?, [x.operand(true, false), y.operand(true, false)]);
    // SAFETY: the caller's promise, and the work lists its operands.
    unsafe { state.reduce(c"cuBLAS's dot", operands, result, move || x.values().zip(y.values()).map(term).sum()) }
}

library_calls! {
    fn cublasAxpyEx(
        handle: Handle, n: i32, alpha: usize, of_alpha: u32, x: usize, of_x: u32, incx: i32, y: usize, of_y: u32, incy: i32, _: u32,
    ) {
        let (state, x, y) = (handle.ok_or(NOT_INITIALIZED)?, Vector::new(n, x, of_x, incx)?, Vector::new(n, y, of_y, incy)?);
        // SAFETY: the caller's promise, and the work lists its operands.
        unsafe {
            let alpha = state.factor(numbers(alpha, of_alpha)?)?;
            let operands = [x.operand(true, false), y.operand(true, true)].into_iter().chain(alpha.operand());
            state.queue(c"cuBLAS's axpy", operands, move || y.store(x.values().zip(y.values()).map(|(x, y)| alpha.get() * x + y)))
        }
    }

    fn cublasScalEx(handle: Handle, n: i32, alpha: usize, of_alpha: u32, x: usize, of_x: u32, incx: i32, _: u32) {
        let (state, x) = (handle.ok_or(NOT_INITIALIZED)?, Vector::alone(n, x, of_x, incx)?);
        // SAFETY: the caller's promise, and the work lists its operands.
        unsafe {
            let alpha = state.factor(numbers(alpha, of_alpha)?)?;
            let operands = [x.operand(true, true)].into_iter().chain(alpha.operand());
            state.queue(c"cuBLAS's scal", operands, move || x.store(x.values().map(|x| alpha.get() * x)))
        }
    }

    fn cublasCopyEx(handle: Handle, n: i32, x: usize, of_x: u32, incx: i32, y: usize, of_y: u32, incy: i32) {
        let (state, x, y) = (handle.ok_or(NOT_INITIALIZED)?, Vector::new(n, x, of_x, incx)?, Vector::new(n, y, of_y, incy)?);
        // SAFETY: the work lists its operands.
        state.queue(c"cuBLAS's copy", [x.operand(true, false), y.operand(false, true)], move || unsafe { y.store(x.values()) })
    }

    fn cublasDotEx(
        handle: Handle, n: i32, x: usize, of_x: u32, incx: i32, y: usize, of_y: u32, incy: i32, result: usize, of_result: u32, _: u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe { dot(handle, Vector::new(n, x, of_x, incx)?, Vector::new(n, y, of_y, incy)?, numbers(result, of_result)?, false) }
    }

    fn cublasDotcEx(
        handle: Handle, n: i32, x: usize, of_x: u32, incx: i32, y: usize, of_y: u32, incy: i32, result: usize, of_result: u32, _: u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe { dot(handle, Vector::new(n, x, of_x, incx)?, Vector::new(n, y, of_y, incy)?, numbers(result, of_result)?, true) }
    }

    fn cublasNrm2Ex(handle: Handle, n: i32, x: usize, of_x: u32, incx: i32, result: usize, of_result: u32, _: u32) {
        let (state, x, result) = (handle.ok_or(NOT_INITIALIZED)?, Vector::alone(n, x, of_x, incx)?, numbers(result, of_result)?);
        // SAFETY: the caller's promise, and the work lists its operand.
        unsafe {
            let norm = move || x.values().map(Complex64::norm).fold(0.0, f64::hypot).into();
            state.reduce(c"cuBLAS's nrm2", [x.operand(true, false)], result, norm)
        }
    }

    fn cublasAsumEx(handle: Handle, n: i32, x: usize, of_x: u32, incx: i32, result: usize, of_result: u32, _: u32) {
        let (state, x, result) = (handle.ok_or(NOT_INITIALIZED)?, Vector::alone(n, x, of_x, incx)?, numbers(result, of_result)?);
        // SAFETY: the caller's promise, and the work lists its operand.
        unsafe {
            let sum = move || x.values().fold(0.0, |sum, x| sum + x.l1_norm()).into();
            state.reduce(c"cuBLAS's asum", [x.operand(true, false)], result, sum)
        }
    }
}
