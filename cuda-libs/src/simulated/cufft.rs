//! cuFFT's functions for packed arrays, on `rustfft`.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cuda_safe::num_complex::{Complex, Complex64};
use cuda_sys::cudaStream_t;
use cuda_sys::simulated_libraries::{Operand, enqueue};
use rustfft::{FftDirection, FftNum, FftPlannerScalar};

use super::numbers::Numbers;
use crate::sys::cudaDataType as Type;
use crate::sys::cufft::{CUFFT_FORWARD, Cufft, cufftHandle as Handle, cufftResult as Status};

/// Each plan asks for a work area, and each transform counts as writing it, which shows two streams that share one.
const WORK_BYTES: usize = 256;

pub(crate) fn table() -> Cufft {
    Cufft {
        __library: super::no_library(),
        cufftCreate: create,
        cufftDestroy: destroy,
        cufftSetAutoAllocation: set_auto_allocation,
        cufftSetStream: set_stream,
        cufftSetWorkArea: set_work_area,
        cufftXtMakePlanMany: make_plan,
        cufftXtExec: execute,
    }
}

#[derive(Default)]
struct Plan {
    problem: Option<Arc<Problem>>,
    stream: usize,
    work_area: usize,
}

struct Problem {
    axes: Vec<usize>,
    types: [Type; 2],
    batch: usize,
}

fn plans() -> MutexGuard<'static, BTreeMap<Handle, Plan>> {
    static PLANS: Mutex<BTreeMap<Handle, Plan>> = Mutex::new(BTreeMap::new());
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change(handle: Handle, change: impl FnOnce(&mut Plan)) -> Status {
    plans().get_mut(&handle).map(change).map_or(Status::CUFFT_INVALID_PLAN, |()| Status::CUFFT_SUCCESS)
}

unsafe extern "C" fn create(out: *mut Handle) -> Status {
    static NEXT: AtomicI32 = AtomicI32::new(1);
    let handle = NEXT.fetch_add(1, Ordering::Relaxed);
    plans().insert(handle, Plan::default());
    // SAFETY: the pointer is valid for a write.
    unsafe { *out = handle };
    Status::CUFFT_SUCCESS
}

extern "C" fn destroy(handle: Handle) -> Status {
    plans().remove(&handle).map_or(Status::CUFFT_INVALID_PLAN, |_| Status::CUFFT_SUCCESS)
}

extern "C" fn set_auto_allocation(handle: Handle, _: i32) -> Status {
    change(handle, |_| {})
}

extern "C" fn set_stream(handle: Handle, stream: cudaStream_t) -> Status {
    change(handle, |plan| plan.stream = stream.addr())
}

extern "C" fn set_work_area(handle: Handle, start: *mut c_void) -> Status {
    change(handle, |plan| plan.work_area = start.addr())
}

#[rustfmt::skip]
unsafe extern "C" fn make_plan(
    handle: Handle, rank: i32, axes: *mut i64, in_embed: *mut i64, _: i64, _: i64, from: Type, out_embed: *mut i64, _: i64, _: i64,
    to: Type, batch: i64, work_bytes: *mut usize, _: Type,
) -> Status {
    if !in_embed.is_null() || !out_embed.is_null() {
        return Status::CUFFT_NOT_SUPPORTED;
    }
    // cuFFT does this for sizes with a large prime factor, and so fails during any capture.
    // SAFETY: the call has no preconditions.
    if unsafe { cuda_sys::cudaDeviceSynchronize() } != cuda_sys::cudaError::cudaSuccess {
        return Status::CUFFT_INTERNAL_ERROR;
    }
    // SAFETY: there are `rank` axes, and the last pointer is valid for a write.
    let axes = unsafe {
        *work_bytes = WORK_BYTES;
        std::slice::from_raw_parts(axes, rank as usize)
    };
    let problem = Problem { axes: axes.iter().map(|&axis| axis as usize).collect(), types: [from, to], batch: batch as usize };
    change(handle, |plan| plan.problem = Some(Arc::new(problem)))
}

unsafe extern "C" fn execute(handle: Handle, input: *mut c_void, output: *mut c_void, sign: i32) -> Status {
    let found = plans().get(&handle).and_then(|plan| Some((plan.problem.clone()?, plan.stream, plan.work_area)));
    let Some((problem, stream, work_area)) = found else { return Status::CUFFT_INVALID_PLAN };
    let (from, to) = (Numbers::new(input, problem.types[0]), Numbers::new(output, problem.types[1]));
    if [input, output].iter().any(|start| !start.addr().is_multiple_of(from.size().max(to.size()))) {
        return Status::CUFFT_INVALID_VALUE;
    }
    let (rows, width) = (problem.rows(), problem.width());
    let all = |side: Numbers, other: Numbers| {
        (1, rows * if side.is_complex() && !other.is_complex() { width / 2 + 1 } else { width }, 0)
    };
    let work = Operand { address: work_area, pitch: 0, width: WORK_BYTES, height: 1, reads: false, writes: true };
    let operands =
        vec![from.operand(all(from, to), true, !to.is_complex()), to.operand(all(to, from), false, true), work];
    let direction = if sign == CUFFT_FORWARD { FftDirection::Forward } else { FftDirection::Inverse };
    let problem = Arc::downgrade(&problem);
    let run = move || {
        // On a GPU, the tables of a destroyed plan are freed memory. Here its transform does nothing.
        let Some(problem) = problem.upgrade() else { return };
        // SAFETY: the caller's promise, which holds until the work has run.
        unsafe {
            if from.is_double() {
                problem.run::<f64>(from, to, direction)
            } else {
                problem.run::<f32>(from, to, direction)
            }
        }
    };
    if enqueue("cuFFT's transform", stream, operands, run) { Status::CUFFT_SUCCESS } else { Status::CUFFT_EXEC_FAILED }
}

impl Problem {
    fn width(&self) -> usize {
        self.axes[self.axes.len() - 1]
    }

    /// The rows of the whole batch.
    fn rows(&self) -> usize {
        self.batch * self.axes.iter().product::<usize>() / self.width()
    }

    unsafe fn run<T: FftNum + Into<f64>>(&self, from: Numbers, to: Numbers, direction: FftDirection) {
        let (rows, width, mut planner) = (self.rows(), self.width(), FftPlannerScalar::<T>::new());
        let kept = if from.is_complex() && to.is_complex() { width } else { width / 2 + 1 };
        // Transforms each run of `len` elements that are `step` apart.
        let mut along = |data: &mut [Complex<T>], len: usize, step: usize| {
            let (fft, mut line) = (planner.plan_fft(len, direction), Vec::with_capacity(len));
            for start in (0..data.len()).step_by(len * step).flat_map(|block| block..block + step) {
                line.extend(data[start..].iter().step_by(step).take(len));
                fft.process(&mut line);
                data[start..].iter_mut().step_by(step).zip(line.drain(..)).for_each(|(old, new)| *old = new);
            }
        };
        let narrow = |x: f64| T::from_f64(x).unwrap_or_else(T::zero);
        let len = rows * if from.is_complex() { kept } else { width };
        // SAFETY: the caller's promise.
        let mut data: Vec<_> =
            (0..len).map(|at| unsafe { from.get(at) }).map(|z| Complex::new(narrow(z.re), narrow(z.im))).collect();

        if to.is_complex() {
            along(&mut data, width, 1);
            data = data.chunks(width).flat_map(|row| &row[..kept]).copied().collect();
        }
        self.axes.iter().rev().skip(1).fold(kept, |step, &len| (along(&mut data, len, step), step * len).1);
        if !to.is_complex() {
            let mirrored = |row: &[Complex<T>], at: usize| if at < kept { row[at] } else { row[width - at].conj() };
            data = data.chunks(kept).flat_map(|row| (0..width).map(|at| mirrored(row, at))).collect();
            along(&mut data, width, 1);
            // SAFETY: the caller's promise. cuFFT overwrites this input too.
            (0..len).for_each(|at| unsafe { from.set(at, Complex64::new(f64::NAN, f64::NAN)) });
        }
        // SAFETY: the caller's promise.
        data.iter().enumerate().for_each(|(at, z)| unsafe { to.set(at, Complex64::new(z.re.into(), z.im.into())) });
    }
}
