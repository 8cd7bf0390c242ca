//! The one place where a runtime call is made: profiled, kept apart from other libraries' graph captures and from the
//! exit, tried again when memory is short, and turned into a `Result`.

use std::sync::{LazyLock, OnceLock};
use std::time::Instant;

use cuda_sys::{cudaError, cudaStreamCaptureMode};

use super::exit_gate::InCall;
use super::os::driver;
use super::{Attempt, Cause, Hook, Observer};

/// Calls a function of `cuda_sys` and checks its status. The caller supplies the `unsafe` block and its reason. The
/// arguments may be evaluated twice.
///
/// With `unrecorded` before the function, the call stays out of the profile and is made only once.
macro_rules! call {
    (unrecorded $function:ident($($argument:expr),* $(,)?)) => {
        call!(@once stringify!($function), cuda_sys::$function($($argument),*))
    };
    (@once $name:expr, $call:expr) => {
        $crate::base::call::once::<{ $crate::base::call::keeps_capture_mode($name) }>($name, #[inline(always)] || $call)
    };
    ($function:ident($($argument:expr),* $(,)?)) => {
        call!(stringify!($function), cuda_sys::$function($($argument),*))
    };
    ($name:expr, $call:expr) => {{
        let (timer, outcome) = ($crate::base::call::Timer::start(), call!(@once $name, $call));
        timer.stop($name);
        match outcome {
            Err(cause) if $crate::base::call::freed_memory_after(&cause) => {
                $crate::base::rarely(|| call!(@once $name, $call))
            }
            outcome => outcome,
        }
    }};
}

/// When a call began, if the observer is on.
pub(crate) struct Timer(Option<Instant>);

impl Timer {
    #[inline(always)]
    pub(crate) fn start() -> Self {
        Self(Hook::is_on().then(Instant::now))
    }

    #[inline(always)]
    pub(crate) fn stop(self, function: &'static str) {
        self.0.inspect(|&start| Hook::called(function, start));
    }
}

/// Whether a call is made in the thread's own capture mode. Any other is made in relaxed mode.
///
/// While another library captures a graph in global mode, as PyTorch does, CUDA refuses every thread's waits, queries,
/// allocations and frees, and each refusal ruins that capture. In relaxed mode it allows them.
pub(crate) const fn keeps_capture_mode(function: &str) -> bool {
    matches!(
        function.as_bytes(),
        // These only queue work, which no capture forbids, and changing the mode would add 0.1 µs to each.
        b"cudaLaunchKernelExC" | b"cudaGraphLaunch" | b"cudaMemcpyAsync" | b"cudaMemsetAsync" | b"cudaEventRecord"
        | b"cudaStreamWaitEvent" | b"cudaStreamIsCapturing" | b"cuLaunchKernelEx"
        // These can come before the driver is loaded or a device is selected.
        | b"cudaGetDeviceCount" | b"cudaGetDevice" | b"cudaSetDevice" | b"cudaDeviceGetAttribute"
        | b"cudaGetDeviceProperties" | b"cudaDeviceGetPCIBusId" | b"cudaDeviceCanAccessPeer" | b"cudaDriverGetVersion"
        | b"cudaRuntimeGetVersion" | b"cudaGetDriverEntryPoint" | b"cudaGetDriverEntryPointByVersion"
        | b"cudaPointerGetAttributes"
        // A user's launcher that takes a stream, which runs as it would from C++.
        | b"the launcher"
        // Restoring the mode would start a new context.
        | b"cudaDeviceReset"
    )
}

#[inline(always)]
pub(crate) fn once<const KEEPS_MODE: bool>(function: &'static str, call: impl FnOnce() -> cudaError) -> Attempt<()> {
    let _in_call = InCall::begin();
    check(function, if KEEPS_MODE { call() } else { in_relaxed_mode(call) })
}

/// Makes another library's call as we make the runtime's.
#[inline(always)]
pub(crate) fn foreign<R>(call: impl FnOnce() -> R) -> R {
    let _in_call = InCall::begin();
    in_relaxed_mode(call)
}

#[inline(always)]
fn in_relaxed_mode<R>(call: impl FnOnce() -> R) -> R {
    type Exchange = unsafe extern "C" fn(*mut cudaStreamCaptureMode) -> cudaError;
    // The runtime's function passes the call on to the driver's, and takes six times as long.
    static EXCHANGE: LazyLock<Exchange> = LazyLock::new(|| {
        // SAFETY: this is the function's type, and the driver numbers its modes and its success as the runtime does.
        let from_driver = unsafe { driver::function(c"cuThreadExchangeStreamCaptureMode") };
        from_driver.filter(|_| !cuda_sys::SIMULATED).unwrap_or(cuda_sys::cudaThreadExchangeStreamCaptureMode)
    });
    let mut mode = cudaStreamCaptureMode::cudaStreamCaptureModeRelaxed;
    // SAFETY: the pointer is valid for a read and a write.
    let mut exchange = || unsafe { EXCHANGE(&mut mode) } == cudaError::cudaSuccess;
    // The exchange fails only once CUDA has shut down or lost the context, which the call then reports.
    let (was_exchanged, code) = (exchange(), call());
    if was_exchanged {
        exchange();
    }
    code
}

#[inline]
fn check(function: &'static str, code: cudaError) -> Attempt<()> {
    if code == cudaError::cudaSuccess {
        return Ok(());
    }
    Err(failure(function, code))
}

#[cold]
fn failure(function: &'static str, code: cudaError) -> Cause {
    // The runtime also keeps the code for `cudaGetLastError`, where other libraries would find it and blame themselves.
    // It does not keep "not ready", so what is there then is another library's to find.
    let mut device = 0;
    if code != cudaError::cudaErrorNotReady {
        // SAFETY: the pointer is valid for a write.
        let _ = unsafe { (cuda_sys::cudaGetDevice(&mut device), cuda_sys::cudaGetLastError()) };
    }
    Cause::of_call(function, code, device as usize)
}

/// Gives back the idle memory of the selected device, and says whether it could have had any. The pool installs this.
pub(crate) static FREE_IDLE_MEMORY: OnceLock<fn() -> bool> = OnceLock::new();

/// Whether a failed call ran out of memory and should be tried again, now that idle memory is free. Any call can run
/// out: loading a kernel, growing its stack and making a stream all take device memory.
#[cold]
pub(crate) fn freed_memory_after(cause: &Cause) -> bool {
    cause.is(cudaError::cudaErrorMemoryAllocation) && FREE_IDLE_MEMORY.get().is_some_and(|free| free())
}

/// The number of this thread's selected device. The call stays out of the profile.
pub(crate) fn selected_device() -> Option<i32> {
    let mut ordinal = 0;
    // SAFETY: the pointer is valid for a write.
    unsafe { call!(unrecorded cudaGetDevice(&mut ordinal)) }.ok().map(|()| ordinal)
}

/// Turns the outcome of a query into "has it finished?".
pub(crate) fn finished(query: Attempt<()>) -> Attempt<bool> {
    match query {
        Ok(()) => Ok(true),
        Err(cause) if cause.is(cudaError::cudaErrorNotReady) => Ok(false),
        Err(cause) => Err(cause),
    }
}

/// Makes a call that should not be skipped, such as a free, once more if it fails. It reports the first failure.
///
/// A wait that guards memory needs more than this: see `Timeline::drain`.
pub(crate) fn retry_once(mut call: impl FnMut() -> Attempt<()>) -> Attempt<()> {
    call().inspect_err(|cause| {
        if cause.is_recoverable() {
            let _ = call();
        }
    })
}
