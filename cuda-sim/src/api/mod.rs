//! The C functions of the CUDA runtime, with CUDA 13.0's ABI.
//!
//! Addresses and handles are `usize`, and pointers to results are [`Out`]. Only foreign code can call these functions,
//! and it promises what the real runtime asks: that each pointer is null or valid.

/// Exports each function under its name, as one that returns a [`Status`]. The body runs inside the [`call`] that is in
/// scope, and gives a [`Result`]. Its first parameter is the locked runtime, and the others are the C function's.
macro_rules! runtime_calls {
    ($($(#[$doc:meta])* fn $name:ident($runtime:tt: _ $(, $($parameter:ident)+: $type:ty)* $(,)?) $body:block)*) => {$(
        $(#[$doc])*
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($($parameter)+: $type),*) -> $crate::base::Status {
            call(stringify!($name), |$runtime| $body)
        }
    )*};
}

pub mod checker;
mod copies;
mod cuda12;
mod devices;
mod events;
mod graph_nodes;
mod graphs;
mod ipc;
mod launches;
mod libraries;
mod memory;
pub mod modules;
mod pools;
mod properties;
mod registration;
mod streams;
mod volumes;

use crate::base::config::{CONFIG, VERSION};
use crate::base::{Line, Result, Status, require};
use crate::device::workers;
use crate::host::guard::RuntimeGuard;
use crate::host::process;
use std::cell::Cell;
use std::ffi::c_char;
use std::mem::MaybeUninit;

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(Status::SUCCESS) };
    static CALLER: Cell<Option<Line>> = const { Cell::new(None) };
}

/// Where a result goes.
#[repr(transparent)]
struct Out<'a, T>(Option<&'a mut MaybeUninit<T>>);

impl<T> Out<'_, T> {
    /// Stores what `make` gives. It is not called if the pointer is null.
    fn with(self, make: impl FnOnce() -> Result<T>) -> Result {
        self.0.ok_or(Status::INVALID_VALUE)?.write(make()?);
        Ok(())
    }

    /// Stores a value, if the caller wants it.
    fn offer(&mut self, value: T) {
        if let Some(place) = &mut self.0 {
            place.write(value);
        }
    }
}

/// `cudaMemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Location {
    kind: u32,
    id: i32,
}

impl Location {
    /// The device, or `None` for the host.
    fn device(self) -> Result<Option<usize>> {
        match self.kind {
            1 => crate::host::ordinal(self.id).map(Some),
            2..=4 => Ok(None),
            _ => Err(Status::INVALID_VALUE),
        }
    }
}

/// Takes the runtime's lock for a call, unless the call is to fail at once.
fn begin(name: &'static str, needs_driver: bool) -> Result<RuntimeGuard> {
    let caller = CALLER.take();
    process::enter()?;
    // A stream's host function may not call the runtime.
    require(workers::device().is_none(), Status::NOT_PERMITTED)?;
    let mut runtime = RuntimeGuard::open();
    runtime.caller = caller;
    runtime.count(name)?;
    CONFIG.init_error.filter(|_| needs_driver).map_or(Ok(runtime), Err)
}

/// Remembers a call's error.
fn end(outcome: Result) -> Status {
    let status = outcome.err().unwrap_or(Status::SUCCESS);
    if !matches!(status, Status::SUCCESS | Status::NOT_READY) {
        LAST_ERROR.set(status);
    }
    status
}

fn call(name: &'static str, body: impl FnOnce(&mut RuntimeGuard) -> Result) -> Status {
    end(begin(name, true).and_then(|mut runtime| body(&mut runtime)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> Status {
    LAST_ERROR.replace(Status::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> Status {
    LAST_ERROR.get()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    status.name_and_text().0.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    status.name_and_text().1.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaDriverGetVersion(version: Out<i32>) -> Status {
    end(begin("cudaDriverGetVersion", false).and_then(|_| version.with(|| Ok(CONFIG.driver))))
}

#[unsafe(no_mangle)]
extern "C" fn cudaRuntimeGetVersion(version: Out<i32>) -> Status {
    end(begin("cudaRuntimeGetVersion", false).and_then(|_| version.with(|| Ok(VERSION))))
}

/// Says where the next call is made from.
#[unsafe(no_mangle)]
extern "C" fn cudaSimCalledFrom(line: Line) {
    CALLER.set(Some(line));
}

/// Says whether stream 0 is this thread's own stream in the calls that follow.
#[unsafe(no_mangle)]
extern "C" fn cudaSimPerThread(is_on: bool) {
    crate::host::IS_PER_THREAD.set(is_on);
}

runtime_calls!(
    fn cudaProfilerStart(runtime: _) {
        runtime.current().map(drop)
    }

    fn cudaProfilerStop(runtime: _) {
        runtime.current().map(drop)
    }
);
