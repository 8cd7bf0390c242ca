//! cuFFT's plans, which each device keeps for the problems that it saw last.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

use cuda_safe::interop::Use;
use cuda_safe::{Device, DeviceBuffer, ErrorKind, Result, Stream};

use crate::check::{failure, lock, unset, with_room};
use crate::sys::cudaDataType;
use crate::sys::cufft::{Cufft, cufftHandle, cufftResult as Status};

const KEPT_PLANS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Problem {
    pub(super) axes: Vec<i64>,
    /// Of the input and the output.
    pub(super) types: [cudaDataType; 2],
    pub(super) batch: usize,
}

/// # Safety
///
/// `addresses` are an input and an output for `problem`, and `memory` says how the transform uses them.
pub(super) unsafe fn execute(
    stream: &Stream,
    name: &str,
    problem: &Problem,
    sign: i32,
    [input, output]: [*mut c_void; 2],
    [first, second]: [Use<'_>; 2],
) -> Result<()> {
    let (cufft, device) = (library()?, stream.device());
    let plan = find(cufft, device, problem)?;
    // With a work area for each call, streams can run one plan at the same time.
    let mut area = (plan.work_bytes > 0).then(|| unset::<u8>(stream, plan.work_bytes)).transpose()?;
    let start = area.as_mut().map(|area| area.view_mut().as_mut_ptr());
    let memory = [first, second, Use::read(&plan.keeper), area.as_mut().map_or(Use::NONE, Use::write)];
    let handle = lock(&plan.handle);
    // SAFETY: the caller's promise. The plan is live, and locked.
    let status = unsafe {
        stream.call_library(name, &memory, |raw| {
            ok(cufft.cufftSetStream(*handle, raw.cast()))?;
            start.map_or(Ok(()), |start| ok(cufft.cufftSetWorkArea(*handle, start.cast())))?;
            ok(cufft.cufftXtExec(*handle, input, output, sign))
        })
    }?;
    status.map_err(|status| explain(device, &format!("run `{name}`"), status))
}

struct Plan {
    problem: Problem,
    handle: Mutex<cufftHandle>,
    work_bytes: usize,
    /// A byte that owns the [`RawPlan`]. Each transform counts as reading it, so the plan outlives queued work and graphs.
    keeper: DeviceBuffer<u8>,
}

/// The plan that was used last comes last.
struct Plans(Mutex<Vec<Arc<Plan>>>);

fn find(cufft: &'static Cufft, device: Device, problem: &Problem) -> Result<Arc<Plan>> {
    let make = || with_room(device, || Plan::new(cufft, device, problem)).map(Arc::new);
    // The first plan starts the library, whose own exit handlers must exist before this value does.
    let plans = device.context_value(|| make().map(|first| Plans(Mutex::new(vec![first]))))?;
    let mut kept = lock(&plans.0);
    if let Some(at) = kept.iter().rposition(|plan| plan.problem == *problem) {
        kept[at..].rotate_left(1);
        return Ok(kept[kept.len() - 1].clone());
    }
    // Making and dropping a plan take long, so neither holds the lock.
    drop(kept);
    let (plan, mut kept) = (make()?, lock(&plans.0));
    kept.push(plan.clone());
    let oldest = (kept.len() > KEPT_PLANS).then(|| kept.remove(0));
    drop(kept);
    drop(oldest);
    Ok(plan)
}

impl Plan {
    fn new(cufft: &'static Cufft, device: Device, problem: &Problem) -> Result<Self> {
        let Problem { mut axes, types: [from, to], batch } = problem.clone();
        let arithmetic = if [cudaDataType::CUDA_R_32F, cudaDataType::CUDA_R_64F].contains(&from) { to } else { from };
        let (mut handle, mut work_bytes, packed) = (0, 0, ptr::null_mut());
        let failed = |status| explain(device, &format!("plan {batch} transforms of {:?}", problem.axes), status);
        // A plan for a size with a large prime factor waits for the device.
        // SAFETY: the pointer is valid for a write.
        unsafe { device.call_library_apart(|| ok(cufft.cufftCreate(&mut handle))) }?.map_err(failed)?;
        let raw = RawPlan { cufft, device, handle };
        // SAFETY: the handle is live, and `axes` has the length given.
        let status = unsafe {
            device.call_library_apart(|| {
                let (rank, axes, batch) = (axes.len() as i32, axes.as_mut_ptr(), batch as i64);
                ok(cufft.cufftSetAutoAllocation(handle, 0))?;
                ok(cufft.cufftXtMakePlanMany(
                    handle,
                    rank,
                    axes,
                    packed,
                    1,
                    0,
                    from,
                    packed,
                    1,
                    0,
                    to,
                    batch,
                    &mut work_bytes,
                    arithmetic,
                ))
            })
        }?;
        status.map_err(failed)?;
        let stream = Stream::new(device)?;
        let mut byte = DeviceBuffer::<u8>::zeros(&stream, 1)?;
        // SAFETY: the byte is set on this stream, and nothing else uses it until its owner is dropped.
        let keeper = unsafe { DeviceBuffer::from_raw(&stream, byte.view_mut().as_mut_ptr(), 1, (raw, byte)) }?;
        Ok(Self { problem: problem.clone(), handle: Mutex::new(handle), work_bytes, keeper })
    }
}

struct RawPlan {
    cufft: &'static Cufft,
    device: Device,
    handle: cufftHandle,
}

impl Drop for RawPlan {
    fn drop(&mut self) {
        // SAFETY: the plan is ours, and its transforms have ended.
        let _ = unsafe { self.device.call_library(|| self.cufft.cufftDestroy(self.handle)) };
    }
}

fn library() -> Result<&'static Cufft> {
    static LOADED: OnceLock<Cufft> = OnceLock::new();
    #[cfg(cuda_sim)]
    LOADED.get_or_init(crate::simulated::cufft);
    // SAFETY: the library is NVIDIA's.
    crate::sys::load(&LOADED, ["libcufft.so.11", "libcufft.so.12"], |path| unsafe { Cufft::new(path) })
}

fn ok(status: Status) -> Result<(), Status> {
    if status == Status::CUFFT_SUCCESS { Ok(()) } else { Err(status) }
}

fn explain(device: Device, operation: &str, status: Status) -> cuda_safe::Error {
    let (kind, why) = match status {
        Status::CUFFT_ALLOC_FAILED => (ErrorKind::OutOfMemory, "the device has too little free memory"),
        Status::CUFFT_INVALID_SIZE | Status::CUFFT_NOT_SUPPORTED => (
            ErrorKind::Unsupported,
            "cuFFT cannot do this size. Split the batch, or pad to sizes with small prime factors",
        ),
        _ => (ErrorKind::Other, "cuFFT failed, as it can on a full device, or with a driver that is too old for it"),
    };
    failure(device, kind, operation, format!("{why} [cuFFT's status {}]", status.0), status.0)
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs NVIDIA's library")]
fn nvidias_library_has_each_function() {
    library().unwrap();
}
