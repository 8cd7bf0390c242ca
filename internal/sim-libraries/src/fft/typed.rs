//! The functions that name their types with a `cufftType`, or with letters.

use std::ptr::null;

use super::{FORWARD, INVALID_TYPE, INVERSE, Plan, add, execute, problem, set_problem};
use crate::numbers::Type::{self, C32, C64, F32, F64};
use crate::{Out, Result};

/// Each `cufftType`, with the types of its input and its output.
pub(super) const KINDS: [(u32, [Type; 2]); 6] = [
    (0x29, [C32, C32]),
    (0x2a, [F32, C32]),
    (0x2c, [C32, F32]),
    (0x69, [C64, C64]),
    (0x6a, [F64, C64]),
    (0x6c, [C64, F64]),
];

fn types(kind: u32) -> Result<[Type; 2]> {
    KINDS.iter().find(|known| known.0 == kind).map(|known| known.1).ok_or(INVALID_TYPE)
}

library_calls! {
    fn cufftPlanMany(
        out: Out<i32>, rank: i32, axes: *const i32, in_sizes: *const i32, in_step: i32, in_distance: i32,
        out_sizes: *const i32, out_step: i32, out_distance: i32, kind: u32, batch: i32,
    ) {
        let layouts = [(in_sizes, in_step, in_distance), (out_sizes, out_step, out_distance)];
        // SAFETY: the caller's promise.
        add(Plan { problem: Some(unsafe { problem((rank, axes), layouts, types(kind)?, batch) }?), ..Plan::default() }, out)
    }

    fn cufftMakePlanMany(
        handle: i32, rank: i32, axes: *const i32, in_sizes: *const i32, in_step: i32, in_distance: i32,
        out_sizes: *const i32, out_step: i32, out_distance: i32, kind: u32, batch: i32, work_bytes: Out<usize>,
    ) {
        let layouts = [(in_sizes, in_step, in_distance), (out_sizes, out_step, out_distance)];
        // SAFETY: the caller's promise.
        set_problem(handle, unsafe { problem((rank, axes), layouts, types(kind)?, batch) }?, work_bytes)
    }

    fn cufftExecC2C(handle: i32, from: usize, to: usize, sign: i32) { execute(handle, Some([C32, C32]), [from, to], sign) }
    fn cufftExecZ2Z(handle: i32, from: usize, to: usize, sign: i32) { execute(handle, Some([C64, C64]), [from, to], sign) }
    fn cufftExecR2C(handle: i32, from: usize, to: usize) { execute(handle, Some([F32, C32]), [from, to], FORWARD) }
    fn cufftExecD2Z(handle: i32, from: usize, to: usize) { execute(handle, Some([F64, C64]), [from, to], FORWARD) }
    fn cufftExecC2R(handle: i32, from: usize, to: usize) { execute(handle, Some([C32, F32]), [from, to], INVERSE) }
    fn cufftExecZ2D(handle: i32, from: usize, to: usize) { execute(handle, Some([C64, F64]), [from, to], INVERSE) }
}

library_aliases! {
    fn cufftPlan1d(out: Out<i32>, x: i32, kind: u32, batch: i32) => cufftPlanMany(out, 1, &x, null(), 0, 0, null(), 0, 0, kind, batch);
    fn cufftPlan2d(out: Out<i32>, x: i32, y: i32, kind: u32) => cufftPlanMany(out, 2, [x, y].as_ptr(), null(), 0, 0, null(), 0, 0, kind, 1);
    fn cufftPlan3d(out: Out<i32>, x: i32, y: i32, z: i32, kind: u32)
        => cufftPlanMany(out, 3, [x, y, z].as_ptr(), null(), 0, 0, null(), 0, 0, kind, 1);
    fn cufftMakePlan1d(handle: i32, x: i32, kind: u32, batch: i32, work_bytes: Out<usize>)
        => cufftMakePlanMany(handle, 1, &x, null(), 0, 0, null(), 0, 0, kind, batch, work_bytes);
    fn cufftMakePlan2d(handle: i32, x: i32, y: i32, kind: u32, work_bytes: Out<usize>)
        => cufftMakePlanMany(handle, 2, [x, y].as_ptr(), null(), 0, 0, null(), 0, 0, kind, 1, work_bytes);
    fn cufftMakePlan3d(handle: i32, x: i32, y: i32, z: i32, kind: u32, work_bytes: Out<usize>)
        => cufftMakePlanMany(handle, 3, [x, y, z].as_ptr(), null(), 0, 0, null(), 0, 0, kind, 1, work_bytes);
}
