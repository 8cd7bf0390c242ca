//! cuBLAS's handles. Each stream has one of its own, with a workspace of ours, which is what lets a graph record its work.

use std::ptr;
use std::sync::{Arc, Mutex, OnceLock};

use cuda_safe::interop::Use;
use cuda_safe::{Device, DeviceBuffer, ErrorKind, Result, Stream};

use crate::check::{failure, lock, unset, with_room};
use crate::sys::cublas::{Cublas, cublasHandle_t, cublasMath_t, cublasPointerMode_t, cublasStatus_t as Status};

/// Where a call's scalars are: its factors, or its result.
pub(super) const ON_HOST: cublasPointerMode_t = cublasPointerMode_t::CUBLAS_POINTER_MODE_HOST;
pub(super) const ON_DEVICE: cublasPointerMode_t = cublasPointerMode_t::CUBLAS_POINTER_MODE_DEVICE;

/// Makes one call with the handle of `stream`.
///
/// # Safety
///
/// The call uses only `memory`, in the ways stated, and has its scalars where `scalars` says.
#[inline]
pub(super) unsafe fn call(
    stream: &Stream,
    name: &str,
    scalars: cublasPointerMode_t,
    [first, second, third]: [Use<'_>; 3],
    call: impl FnOnce(&Cublas, cublasHandle_t) -> Status,
) -> Result<()> {
    let session = stream.value(|| Session::new(stream).map(Mutex::new))?;
    let Session { handle: Handle(handle), workspace, mode, handles } = &mut *lock(session);
    let (cublas, handle, bytes, mut workspace) = (handles.cublas, *handle, workspace.len(), workspace.view_mut());
    let start = workspace.as_mut_ptr().cast();
    // SAFETY: the caller's promise. The handle is this stream's alone, and cuBLAS also uses the workspace.
    let status = unsafe {
        stream.call_library(name, &[first, second, third, Use::write(workspace)], |raw| {
            if mode.is_none() {
                ok(cublas.cublasSetStream_v2(handle, raw.cast()))?;
                ok(cublas.cublasSetWorkspace_v2(handle, start, bytes))?;
            }
            if *mode != Some(scalars) {
                ok(cublas.cublasSetPointerMode_v2(handle, scalars))?;
                *mode = Some(scalars);
            }
            ok(call(cublas, handle))
        })
    }?;
    status.map_err(|status| explain(stream.device(), &format!("run `{name}`"), status))
}

struct Handle(cublasHandle_t);

// SAFETY: a handle may be used from any thread, one at a time.
unsafe impl Send for Handle {}

struct Session {
    handle: Handle,
    workspace: DeviceBuffer<u8>,
    /// The handle's pointer mode, or `None` until it has been given the stream and the workspace.
    mode: Option<cublasPointerMode_t>,
    handles: Arc<Handles>,
}

impl Session {
    fn new(stream: &Stream) -> Result<Self> {
        let (cublas, device) = (library()?, stream.device());
        // The first handle starts the library, whose own exit handlers must exist before the device's value does. It stays out
        // of that value, which is dropped if another thread's came first.
        let mut first = None;
        let handles = device.lasting_value(|| {
            let handles = Handles::new(cublas, device)?;
            first = Some(handles.create()?);
            Result::<_>::Ok(handles)
        })?;
        lock(&handles.idle).extend(first);
        let workspace = unset(stream, handles.workspace_bytes)?;
        let idle = lock(&handles.idle).pop();
        Ok(Self { handle: idle.map_or_else(|| handles.create(), Ok)?, workspace, mode: None, handles })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        lock(&self.handles.idle).push(Handle(self.handle.0));
    }
}

/// A device's handles. They are reused until the exit, since destroying one waits for the device in a way that ruins any
/// capture of another library's.
struct Handles {
    cublas: &'static Cublas,
    device: Device,
    workspace_bytes: usize,
    idle: Mutex<Vec<Handle>>,
}

impl Handles {
    fn new(cublas: &'static Cublas, device: Device) -> Result<Self> {
        // These are the sizes that cuBLAS's manual recommends.
        let workspace_bytes = if device.props()?.compute_capability.0 >= 9 { 32 << 20 } else { 4 << 20 };
        Ok(Self { cublas, device, workspace_bytes, idle: Mutex::default() })
    }

    fn create(&self) -> Result<Handle> {
        let Self { cublas, device, .. } = *self;
        // Otherwise a sum that is split among blocks may be finished in a 16-bit type.
        let math = cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        with_room(device, || {
            let mut handle = ptr::null_mut();
            // SAFETY: the pointer is valid for a write, and the handle is used only once it is made.
            let status = unsafe {
                device.call_library(|| {
                    ok(cublas.cublasCreate_v2(&mut handle)).and_then(|()| ok(cublas.cublasSetMathMode(handle, math)))
                })
            }?;
            status.map(|()| Handle(handle)).map_err(|status| explain(device, "start cuBLAS", status))
        })
    }
}

impl Drop for Handles {
    fn drop(&mut self) {
        for Handle(handle) in lock(&self.idle).drain(..) {
            // SAFETY: the handle is ours, and no stream has it.
            let _ = unsafe { self.device.call_library(|| self.cublas.cublasDestroy_v2(handle)) };
        }
    }
}

fn library() -> Result<&'static Cublas> {
    static LOADED: OnceLock<Cublas> = OnceLock::new();
    #[cfg(cuda_sim)]
    LOADED.get_or_init(crate::simulated::cublas);
    // SAFETY: the library is NVIDIA's.
    crate::sys::load(&LOADED, ["libcublas.so.12", "libcublas.so.13"], |path| unsafe { Cublas::new(path) })
}

fn ok(status: Status) -> Result<(), Status> {
    if status == Status::CUBLAS_STATUS_SUCCESS { Ok(()) } else { Err(status) }
}

fn explain(device: Device, operation: &str, status: Status) -> cuda_safe::Error {
    let (kind, why) = match status {
        Status::CUBLAS_STATUS_ALLOC_FAILED => (ErrorKind::OutOfMemory, "the device has too little free memory"),
        Status::CUBLAS_STATUS_NOT_INITIALIZED => {
            (ErrorKind::OutOfMemory, "the device is full, or the driver is too old for this release of cuBLAS")
        }
        Status::CUBLAS_STATUS_NOT_SUPPORTED | Status::CUBLAS_STATUS_ARCH_MISMATCH => (
            ErrorKind::Unsupported,
            "cuBLAS cannot do this on this GPU. Before Ampere, use f16 or f32 in place of bf16",
        ),
        _ => (ErrorKind::Other, "cuBLAS failed. CUBLASLT_LOG_LEVEL=1 makes it say more"),
    };
    failure(device, kind, operation, format!("{why} [cuBLAS's status {}]", status.0), status.0)
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs NVIDIA's library")]
fn nvidias_library_has_each_function() {
    library().unwrap();
}
