//! The one place where a runtime call is profiled, and its status becomes a `Result`.

use cuda_sys::cudaError;

use crate::error::{Attempt, Cause};

/// Calls a function of `cuda_sys` and checks its status. The caller supplies the `unsafe` block and its reason.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        call!(stringify!($function), cuda_sys::$function($($argument),*))
    };
    ($name:expr, $call:expr) => {{
        let (timer, code) = ($crate::profile::hooks::Call::begin(), $call);
        timer.end($name);
        $crate::call::check($name, code)
    }};
}

#[inline]
pub(crate) fn check(function: &'static str, code: cudaError) -> Attempt<()> {
    if code == cudaError::cudaSuccess {
        return Ok(());
    }
    Err(failure(function, code))
}

#[cold]
fn failure(function: &'static str, code: cudaError) -> Cause {
    // The runtime also keeps the code for `cudaGetLastError`, where other libraries would find it and blame themselves.
    // SAFETY: the call has no preconditions.
    let _ = unsafe { cuda_sys::cudaGetLastError() };
    Cause::Cuda { function, code }
}

/// Turns the outcome of a query into "has it finished?".
pub(crate) fn finished(query: Attempt<()>) -> Attempt<bool> {
    match query {
        Ok(()) => Ok(true),
        Err(cause) if cause.is(cudaError::cudaErrorNotReady) => Ok(false),
        Err(cause) => Err(cause),
    }
}

/// Makes a call that must not be skipped, such as a wait or a free, and reports its first failure.
///
/// A call that fails twice does so because its context is lost, and then nothing runs and nothing is left to free.
pub(crate) fn insist(mut call: impl FnMut() -> Attempt<()>) -> Attempt<()> {
    call().inspect_err(|cause| {
        if cause.is_recoverable() {
            let _ = call();
        }
    })
}
