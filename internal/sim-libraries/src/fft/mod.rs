//! cuFFT, for packed arrays.

mod transform;
mod typed;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustfft::FftDirection;

use self::transform::Problem;
use crate::numbers::Type;
use crate::runtime::{Operand, enqueue};
use crate::{Out, Result, require};

unsafe extern "C" {
    safe fn cudaDeviceSynchronize() -> u32;
}

const INVALID_PLAN: u32 = 1;
const INVALID_TYPE: u32 = 3;
const INVALID_VALUE: u32 = 4;
const INTERNAL_ERROR: u32 = 5;
const EXEC_FAILED: u32 = 6;
const INVALID_SIZE: u32 = 8;
const NO_WORKSPACE: u32 = 13;
const NOT_SUPPORTED: u32 = 16;

const FORWARD: i32 = -1;
const INVERSE: i32 = 1;

/// Each plan asks for a work area of this size.
const WORK_BYTES: usize = 256;

#[derive(Clone, Default)]
struct Plan {
    problem: Option<Arc<Problem>>,
    stream: usize,
    /// Whether the program must give the work area.
    needs_work_area: bool,
    work_area: Option<Operand>,
}

fn plans() -> MutexGuard<'static, BTreeMap<i32, Plan>> {
    static PLANS: Mutex<BTreeMap<i32, Plan>> = Mutex::new(BTreeMap::new());
    PLANS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn change(handle: i32, change: impl FnOnce(&mut Plan)) -> Result {
    plans().get_mut(&handle).map(change).ok_or(INVALID_PLAN)
}

fn add(plan: Plan, out: Out<i32>) -> Result {
    static NEXT: AtomicI32 = AtomicI32::new(1);
    let handle = *out.ok_or(INVALID_VALUE)?.write(NEXT.fetch_add(1, Ordering::Relaxed));
    plans().insert(handle, plan);
    Ok(())
}

/// How one side lies in memory: the sizes of the array that holds it, and the steps between elements and between batches.
type Layout<T> = (*const T, T, T);

/// The problem that the arguments of `cufftPlanMany` and its kin describe.
///
/// # Safety
///
/// Each pointer is null, or has `rank` elements.
unsafe fn problem<T: Copy + Into<i64>>(
    (rank, axes): (i32, *const T),
    layouts: [Layout<T>; 2],
    types: [Type; 2],
    batch: T,
) -> Result<Arc<Problem>> {
    require((1..=3).contains(&rank) && !axes.is_null(), INVALID_VALUE)?;
    let size = |&size: &T| usize::try_from(size.into()).ok().filter(|&size| size > 0).ok_or(INVALID_SIZE);
    // SAFETY: the caller's promise.
    let list = |start: *const T| unsafe { std::slice::from_raw_parts(start, rank as usize) };
    let (axes, batch) = (list(axes).iter().map(size).collect::<Result<Vec<_>>>()?, size(&batch)?);
    axes.iter().try_fold(batch, |all, &axis| all.checked_mul(axis).filter(|&all| all < 1 << 48)).ok_or(INVALID_SIZE)?;
    let problem = Problem { axes, types, batch };
    if layouts.iter().all(|layout| !layout.0.is_null()) {
        let stated = |(sizes, step, distance): Layout<T>| -> Result<_> {
            Ok((list(sizes)[1..].iter().map(size).collect::<Result<_>>()?, size(&step)?, size(&distance).ok()))
        };
        let is_packed = |(side, layout)| stated(layout).is_ok_and(|layout| problem.is_packed(side, layout));
        require(layouts.into_iter().enumerate().all(is_packed), NOT_SUPPORTED)?;
    }
    // cuFFT does this for sizes with a large prime factor, and so fails during any capture.
    require(cudaDeviceSynchronize() == 0, INTERNAL_ERROR).map(|()| Arc::new(problem))
}

fn set_problem(handle: i32, problem: Arc<Problem>, work_bytes: Out<usize>) -> Result {
    work_bytes.ok_or(INVALID_VALUE)?.write(WORK_BYTES);
    change(handle, |plan| plan.problem = Some(problem))
}

/// `types` are those that the function's name promises.
fn execute(handle: i32, types: Option<[Type; 2]>, addresses: [usize; 2], sign: i32) -> Result {
    let plan = plans().get(&handle).cloned().ok_or(INVALID_PLAN)?;
    let problem = plan.problem.ok_or(INVALID_PLAN)?;
    let [from, to] = problem.types;
    let is_aligned = |address: &usize| *address != 0 && address.is_multiple_of(from.size().max(to.size()));
    require(types.is_none_or(|types| types == problem.types) && addresses.iter().all(is_aligned), INVALID_VALUE)?;
    require(!plan.needs_work_area || plan.work_area.is_some(), NO_WORKSPACE)?;
    let direction = match (from.is_complex(), to.is_complex(), sign) {
        (false, ..) | (_, true, FORWARD) => FftDirection::Forward,
        (_, false, _) | (.., INVERSE) => FftDirection::Inverse,
        _ => return Err(INVALID_VALUE),
    };
    let sides = problem.sides(addresses);
    let mut operands = vec![sides[0].operand(true, !to.is_complex()), sides[1].operand(false, true)];
    operands.extend(plan.work_area);
    let problem = Arc::downgrade(&problem);
    let work = move || {
        // On a GPU, the tables of a destroyed plan are freed memory. Here its transform does nothing.
        let Some(problem) = problem.upgrade() else { return };
        // SAFETY: the work lists its operands.
        unsafe {
            if from.is_double() { problem.run::<f64>(sides, direction) } else { problem.run::<f32>(sides, direction) }
        }
    };
    require(enqueue(c"cuFFT's transform", plan.stream, &operands, work), EXEC_FAILED)
}

library_calls! {
    fn cufftCreate(out: Out<i32>) {
        add(Plan::default(), out)
    }

    /// Freeing the plan's own work area waits for the device.
    fn cufftDestroy(handle: i32) {
        let plan = plans().remove(&handle).ok_or(INVALID_PLAN)?;
        require(plan.needs_work_area || plan.problem.is_none() || cudaDeviceSynchronize() == 0, INTERNAL_ERROR)
    }

    fn cufftSetAutoAllocation(handle: i32, is_on: i32) {
        change(handle, |plan| plan.needs_work_area = is_on == 0)
    }

    fn cufftSetStream(handle: i32, stream: usize) {
        change(handle, |plan| plan.stream = stream)
    }

    fn cufftSetWorkArea(handle: i32, start: usize) {
        change(handle, |plan| plan.work_area = Some(Operand::work_area(start, WORK_BYTES)))
    }

    fn cufftXtMakePlanMany(
        handle: i32, rank: i32, axes: *const i64, in_sizes: *const i64, in_step: i64, in_distance: i64, from: u32,
        out_sizes: *const i64, out_step: i64, out_distance: i64, to: u32, batch: i64, work_bytes: Out<usize>, _: u32,
    ) {
        let types = typed::KINDS.iter().map(|kind| kind.1).find(|types| types.map(|ty| ty as u32) == [from, to]);
        let layouts = [(in_sizes, in_step, in_distance), (out_sizes, out_step, out_distance)];
        // SAFETY: the caller's promise.
        set_problem(handle, unsafe { problem((rank, axes), layouts, types.ok_or(NOT_SUPPORTED)?, batch) }?, work_bytes)
    }

    fn cufftXtExec(handle: i32, input: usize, output: usize, sign: i32) {
        execute(handle, None, [input, output], sign)
    }
}
