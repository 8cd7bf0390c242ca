//! A handle's settings, and the scalars whose place they decide.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use num_complex::Complex64;

use super::{EXECUTION_FAILED, INVALID_VALUE, NOT_INITIALIZED};
use crate::numbers::Numbers;
use crate::runtime::{Operand, enqueue};
use crate::{Out, Result, require};

unsafe extern "C" {
    safe fn cudaStreamSynchronize(stream: usize) -> u32;
    safe fn cudaSimIsDeviceMemory(address: usize) -> bool;
}

/// What a handle points to.
#[derive(Default)]
pub struct State {
    stream: usize,
    workspace: Option<Operand>,
    has_device_scalars: bool,
    math_mode: u32,
}

pub(super) type Handle<'a> = Option<&'a State>;

/// A scalar that some work reads.
#[derive(Clone, Copy)]
pub(super) enum Factor {
    Known(Complex64),
    OnDevice(Numbers),
}

impl Factor {
    pub fn operand(self) -> Option<Operand> {
        if let Self::OnDevice(place) = self { Some(place.operand((1, 1, 0), true, false)) } else { None }
    }

    /// # Safety
    ///
    /// Only work that lists this factor's operand may call it.
    pub unsafe fn get(self) -> Complex64 {
        match self {
            Self::Known(value) => value,
            // SAFETY: the simulator has checked the operand.
            Self::OnDevice(place) => unsafe { place.get(0) },
        }
    }
}

fn on_host(place: Numbers) -> Result<Numbers> {
    require(place.address != 0 && !cudaSimIsDeviceMemory(place.address), INVALID_VALUE).map(|()| place)
}

impl State {
    /// # Safety
    ///
    /// A host address is valid for a read.
    pub(super) unsafe fn factor(&self, place: Numbers) -> Result<Factor> {
        if self.has_device_scalars {
            return Ok(Factor::OnDevice(place));
        }
        // SAFETY: the caller's promise.
        Ok(Factor::Known(unsafe { on_host(place)?.get(0) }))
    }

    pub(super) fn queue(
        &self,
        name: &'static CStr,
        operands: impl IntoIterator<Item = Operand>,
        work: impl Fn() + Send + Sync + 'static,
    ) -> Result {
        let operands: Vec<_> = operands.into_iter().chain(self.workspace).collect();
        require(enqueue(name, self.stream, &operands, work), EXECUTION_FAILED)
    }

    /// Queues work whose value goes to `result`. If that is on the host, this waits for it.
    ///
    /// # Safety
    ///
    /// A host address is valid for a write.
    pub(super) unsafe fn reduce(
        &self,
        name: &'static CStr,
        operands: impl IntoIterator<Item = Operand>,
        result: Numbers,
        work: impl Fn() -> Complex64 + Send + Sync + 'static,
    ) -> Result {
        if self.has_device_scalars {
            let operands = operands.into_iter().chain([result.operand((1, 1, 0), false, true)]);
            // SAFETY: the simulator checks the operand.
            return self.queue(name, operands, move || unsafe { result.set(0, work()) });
        }
        let (result, value) = (on_host(result)?, Arc::new(OnceLock::new()));
        let sender = value.clone();
        self.queue(name, operands, move || _ = sender.set(work()))?;
        require(cudaStreamSynchronize(self.stream) == 0, EXECUTION_FAILED)?;
        // SAFETY: the caller's promise.
        value.get().map(|&value| unsafe { result.set(0, value) }).ok_or(EXECUTION_FAILED)
    }
}

fn give<T>(out: Out<T>, value: T) -> Result {
    out.map(|out| _ = out.write(value)).ok_or(INVALID_VALUE)
}

library_calls! {
    fn cublasCreate_v2(out: Out<Box<State>>) {
        give(out, Box::default())
    }

    fn cublasDestroy_v2(handle: Option<Box<State>>) {
        handle.map(drop).ok_or(NOT_INITIALIZED)
    }

    fn cublasSetStream_v2(handle: Option<&mut State>, stream: usize) {
        handle.map(|state| (state.stream, state.workspace) = (stream, None)).ok_or(NOT_INITIALIZED)
    }

    fn cublasGetStream_v2(handle: Handle, out: Out<usize>) {
        give(out, handle.ok_or(NOT_INITIALIZED)?.stream)
    }

    fn cublasSetWorkspace_v2(handle: Option<&mut State>, start: usize, bytes: usize) {
        handle.map(|state| state.workspace = Some(Operand::work_area(start, bytes))).ok_or(NOT_INITIALIZED)
    }

    fn cublasSetPointerMode_v2(handle: Option<&mut State>, mode: u32) {
        require(mode <= 1, INVALID_VALUE)?;
        handle.map(|state| state.has_device_scalars = mode == 1).ok_or(NOT_INITIALIZED)
    }

    fn cublasGetPointerMode_v2(handle: Handle, out: Out<u32>) {
        give(out, handle.ok_or(NOT_INITIALIZED)?.has_device_scalars.into())
    }

    /// A mode only allows less precision, so it changes no result here.
    fn cublasSetMathMode(handle: Option<&mut State>, mode: u32) {
        handle.map(|state| state.math_mode = mode).ok_or(NOT_INITIALIZED)
    }

    fn cublasGetMathMode(handle: Handle, out: Out<u32>) {
        give(out, handle.ok_or(NOT_INITIALIZED)?.math_mode)
    }
}
