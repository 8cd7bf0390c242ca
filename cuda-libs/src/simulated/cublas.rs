//! cuBLAS's functions, on `matrixmultiply`. A result always goes to the device, and a factor always comes from the host.

use std::ffi::c_void;

use cuda_safe::num_complex::Complex64;
use cuda_sys::cudaStream_t;
use cuda_sys::simulated_libraries::{Operand, enqueue};
use matrixmultiply::CGemmOption::Standard;

use super::numbers::Numbers;
use crate::sys::cublas::{
    Cublas, cublasComputeType_t as Compute, cublasGemmAlgo_t, cublasHandle_t as Handle, cublasMath_t,
    cublasOperation_t as Operation, cublasPointerMode_t as Mode, cublasStatus_t as Status,
};
use crate::sys::cudaDataType as Type;

const SUCCESS: Status = Status::CUBLAS_STATUS_SUCCESS;
const INVALID: Status = Status::CUBLAS_STATUS_INVALID_VALUE;
const ZERO: Complex64 = Complex64::new(0.0, 0.0);

pub(crate) fn table() -> Cublas {
    Cublas {
        __library: super::no_library(),
        cublasCreate_v2: create,
        cublasDestroy_v2: destroy,
        cublasSetStream_v2: set_stream,
        cublasSetWorkspace_v2: set_workspace,
        cublasSetPointerMode_v2: set_pointer_mode,
        cublasSetMathMode: set_math_mode,
        cublasAxpyEx: axpy,
        cublasScalEx: scal,
        cublasDotEx: dot::<false>,
        cublasDotcEx: dot::<true>,
        cublasNrm2Ex: nrm2,
        cublasGemmEx: gemm,
        cublasGemmStridedBatchedEx: gemm_batched,
    }
}

/// What a handle points to.
#[derive(Default)]
struct State {
    stream: usize,
    workspace: Option<Operand>,
    has_device_scalars: bool,
}

unsafe fn change(handle: Handle, change: impl FnOnce(&mut State)) -> Status {
    // SAFETY: the handle is null or live.
    unsafe { handle.cast::<State>().as_mut() }.map(change).map_or(Status::CUBLAS_STATUS_NOT_INITIALIZED, |()| SUCCESS)
}

unsafe extern "C" fn create(handle: *mut Handle) -> Status {
    // SAFETY: the pointer is valid for a write.
    unsafe { *handle = Box::into_raw(Box::<State>::default()).cast() };
    SUCCESS
}

unsafe extern "C" fn destroy(handle: Handle) -> Status {
    // SAFETY: the handle came from `create`.
    drop(unsafe { Box::from_raw(handle.cast::<State>()) });
    SUCCESS
}

unsafe extern "C" fn set_stream(handle: Handle, stream: cudaStream_t) -> Status {
    // SAFETY: the caller's promise.
    unsafe { change(handle, |state| (state.stream, state.workspace) = (stream.addr(), None)) }
}

unsafe extern "C" fn set_workspace(handle: Handle, start: *mut c_void, bytes: usize) -> Status {
    // Each call counts as writing its first bytes, which shows two streams that share it.
    let used =
        Operand { address: start.addr(), pitch: 0, width: bytes.min(256), height: 1, reads: false, writes: true };
    // SAFETY: the caller's promise.
    unsafe { change(handle, |state| state.workspace = Some(used)) }
}

unsafe extern "C" fn set_pointer_mode(handle: Handle, mode: Mode) -> Status {
    // SAFETY: the caller's promise.
    unsafe { change(handle, |state| state.has_device_scalars = mode == Mode::CUBLAS_POINTER_MODE_DEVICE) }
}

extern "C" fn set_math_mode(_: Handle, _: cublasMath_t) -> Status {
    SUCCESS
}

unsafe fn queue(
    handle: Handle,
    name: &'static str,
    has_result: bool,
    mut operands: Vec<Operand>,
    run: impl Fn() + Send + Sync + 'static,
) -> Status {
    // SAFETY: the handle is live.
    let state = unsafe { &*handle.cast::<State>() };
    operands.extend(state.workspace);
    if state.has_device_scalars != has_result {
        return Status::CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if enqueue(name, state.stream, operands, run) { SUCCESS } else { Status::CUBLAS_STATUS_EXECUTION_FAILED }
}

/// A vector's elements.
#[derive(Clone, Copy)]
struct Strided(Numbers, usize, usize);

impl Strided {
    fn new(n: i32, start: *const c_void, ty: Type, step: i32) -> Self {
        Self(Numbers::new(start, ty), n.max(0) as usize, step.max(0) as usize)
    }

    fn operand(self, reads: bool, writes: bool) -> Operand {
        self.0.operand(if self.2 == 1 { (1, self.1, 0) } else { (self.1, 1, self.2) }, reads, writes)
    }

    unsafe fn values(self) -> impl Iterator<Item = Complex64> {
        // SAFETY: the caller's promise.
        (0..self.1).map(move |at| unsafe { self.0.get(at * self.2) })
    }

    unsafe fn store(self, values: impl IntoIterator<Item = Complex64>) {
        // SAFETY: the caller's promise.
        (0..self.1).zip(values).for_each(|(at, value)| unsafe { self.0.set(at * self.2, value) });
    }
}

#[rustfmt::skip]
unsafe extern "C" fn axpy(
    handle: Handle, n: i32, alpha: *const c_void, of_alpha: Type, x: *const c_void, of_x: Type, incx: i32, y: *mut c_void,
    of_y: Type, incy: i32, _: Type,
) -> Status {
    let (x, y) = (Strided::new(n, x, of_x, incx), Strided::new(n, y, of_y, incy));
    // SAFETY: the caller's promise, which holds until the work has run.
    unsafe {
        let alpha = Numbers::new(alpha, of_alpha).get(0);
        let run = move || y.store(x.values().zip(y.values()).map(|(x, y)| alpha * x + y));
        queue(handle, "cuBLAS's axpy", false, vec![x.operand(true, false), y.operand(true, true)], run)
    }
}

#[rustfmt::skip]
unsafe extern "C" fn scal(
    handle: Handle, n: i32, alpha: *const c_void, of_alpha: Type, x: *mut c_void, of_x: Type, incx: i32, _: Type,
) -> Status {
    let x = Strided::new(n, x, of_x, incx);
    // SAFETY: as in `axpy`.
    unsafe {
        let alpha = Numbers::new(alpha, of_alpha).get(0);
        queue(handle, "cuBLAS's scal", false, vec![x.operand(true, true)], move || x.store(x.values().map(|x| alpha * x)))
    }
}

#[rustfmt::skip]
unsafe extern "C" fn dot<const CONJUGATES: bool>(
    handle: Handle, n: i32, x: *const c_void, of_x: Type, incx: i32, y: *const c_void, of_y: Type, incy: i32,
    result: *mut c_void, of_result: Type, _: Type,
) -> Status {
    let (x, y) = (Strided::new(n, x, of_x, incx), Strided::new(n, y, of_y, incy));
    let (result, term) = (Strided::new(1, result, of_result, 1), |(x, y): (Complex64, Complex64)| y * if CONJUGATES { x.conj() } else { x });
    let operands = vec![x.operand(true, false), y.operand(true, false), result.operand(false, true)];
    // SAFETY: as in `axpy`.
    unsafe { queue(handle, "cuBLAS's dot", true, operands, move || result.store([x.values().zip(y.values()).map(term).sum()])) }
}

#[rustfmt::skip]
unsafe extern "C" fn nrm2(
    handle: Handle, n: i32, x: *const c_void, of_x: Type, incx: i32, result: *mut c_void, of_result: Type, _: Type,
) -> Status {
    let (x, result) = (Strided::new(n, x, of_x, incx), Strided::new(1, result, of_result, 1));
    let operands = vec![x.operand(true, false), result.operand(false, true)];
    // SAFETY: as in `axpy`.
    unsafe { queue(handle, "cuBLAS's nrm2", true, operands, move || result.store([x.values().map(Complex64::norm).fold(0.0, f64::hypot).into()])) }
}

/// A batch of column-major matrices, as an operation shows them.
#[derive(Clone, Copy)]
struct Batch {
    numbers: Numbers,
    operation: Operation,
    shape: (usize, usize),
    leading: usize,
    stride: usize,
}

impl Batch {
    /// The number and the length of the stored columns.
    fn stored(&self) -> (usize, usize) {
        if self.operation == Operation::CUBLAS_OP_N { (self.shape.1, self.shape.0) } else { self.shape }
    }

    fn operand(&self, index: usize, reads: bool, writes: bool) -> Operand {
        self.numbers.skip(index * self.stride).operand((self.stored().0, self.stored().1, self.leading), reads, writes)
    }

    /// Where a matrix's elements are, row by row.
    fn places(&self, index: usize) -> impl Iterator<Item = usize> {
        let (down, across) =
            if self.operation == Operation::CUBLAS_OP_N { (1, self.leading) } else { (self.leading, 1) };
        let ((rows, columns), start) = (self.shape, index * self.stride);
        (0..rows).flat_map(move |row| (0..columns).map(move |column| start + row * down + column * across))
    }

    unsafe fn gather<T>(&self, index: usize, convert: impl Fn(Complex64) -> T) -> Vec<T> {
        // SAFETY: the caller's promise.
        let values = self.places(index).map(|at| unsafe { self.numbers.get(at) });
        values
            .map(|value| convert(if self.operation == Operation::CUBLAS_OP_C { value.conj() } else { value }))
            .collect()
    }
}

/// The product of one pair of matrices, row by row, with sums in the precision that cuBLAS would use.
unsafe fn product(a: &Batch, b: &Batch, index: usize, compute: Compute) -> Vec<Complex64> {
    let ((m, k), n) = (a.shape, b.shape.1);
    let tf32 = |x: f32| if x.is_finite() { f32::from_bits((x.to_bits() + 0x1000) & !0x1fff) } else { x };
    let single = |x: f64| if compute == Compute::CUBLAS_COMPUTE_32F_FAST_TF32 { tf32(x as f32) } else { x as f32 };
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
    match (a.numbers.is_complex(), compute == Compute::CUBLAS_COMPUTE_64F) {
        (false, false) => with!(sgemm(), |z: Complex64| single(z.re), |x| f64::from(x).into()),
        (false, true) => with!(dgemm(), |z: Complex64| z.re, Complex64::from),
        (true, false) => {
            with!(cgemm(Standard, Standard), |z: Complex64| [single(z.re), single(z.im)], |[re, im]| Complex64::new(
                re.into(),
                im.into()
            ))
        }
        (true, true) => {
            with!(zgemm(Standard, Standard), |z: Complex64| [z.re, z.im], |[re, im]| Complex64::new(re, im))
        }
    }
}

#[rustfmt::skip]
unsafe extern "C" fn gemm_batched(
    handle: Handle, op_a: Operation, op_b: Operation, m: i32, n: i32, k: i32, alpha: *const c_void,
    a: *const c_void, of_a: Type, lda: i32, stride_a: i64, b: *const c_void, of_b: Type, ldb: i32, stride_b: i64,
    beta: *const c_void, c: *mut c_void, of_c: Type, ldc: i32, stride_c: i64, count: i32, compute: Compute, _: cublasGemmAlgo_t,
) -> Status {
    let batch = |start, ty, operation, (rows, columns): (i32, i32), leading: i32, stride: i64| Batch {
        numbers: Numbers::new(start, ty), operation, shape: (rows as usize, columns as usize),
        leading: leading as usize, stride: stride as usize,
    };
    let (a, b) = (batch(a, of_a, op_a, (m, k), lda, stride_a), batch(b, of_b, op_b, (k, n), ldb, stride_b));
    let c = batch(c, of_c, Operation::CUBLAS_OP_N, (m, n), ldc, stride_c);
    if [m, n, k, lda, ldb, ldc, count].iter().any(|&size| size < 0) || [a, b, c].iter().any(|it| it.leading < it.stored().1.max(1)) {
        return INVALID;
    }
    let of_factors = if c.numbers.size() == 2 { Type::CUDA_R_32F } else { of_c };
    // SAFETY: as in `axpy`.
    unsafe {
        let [alpha, beta] = [alpha, beta].map(|factor| Numbers::new(factor, of_factors).get(0));
        let operands = |index| [a.operand(index, true, false), b.operand(index, true, false), c.operand(index, beta != ZERO, true)];
        queue(handle, "cuBLAS's gemm", false, (0..count as usize).flat_map(operands).collect(), move || {
            for index in 0..count as usize {
                for (at, sum) in c.places(index).zip(product(&a, &b, index, compute)) {
                    let scaled = |factor: Complex64, value| if factor == ZERO { ZERO } else { factor * value };
                    c.numbers.set(at, scaled(alpha, sum) + scaled(beta, c.numbers.get(at)));
                }
            }
        })
    }
}

#[rustfmt::skip]
unsafe extern "C" fn gemm(
    handle: Handle, op_a: Operation, op_b: Operation, m: i32, n: i32, k: i32, alpha: *const c_void,
    a: *const c_void, of_a: Type, lda: i32, b: *const c_void, of_b: Type, ldb: i32,
    beta: *const c_void, c: *mut c_void, of_c: Type, ldc: i32, compute: Compute, algorithm: cublasGemmAlgo_t,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { gemm_batched(handle, op_a, op_b, m, n, k, alpha, a, of_a, lda, 0, b, of_b, ldb, 0, beta, c, of_c, ldc, 0, 1, compute, algorithm) }
}
