//! The hooks through which `cuda-sim-libraries` makes its arithmetic work on a stream.

use super::call;
use crate::base::{Handle, Status, require};
use crate::host::work::Work;
use crate::memory::region::{self, Kind};
use crate::memory::routine::{Operand, Routine};
use std::ffi::{CStr, c_char};
use std::sync::Arc;

/// A library's closure.
struct Foreign {
    data: usize,
    run: extern "C" fn(usize),
    release: extern "C" fn(usize),
}

impl Foreign {
    fn run(&self) {
        (self.run)(self.data)
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        (self.release)(self.data)
    }
}

/// Queues `run`, which uses no device memory but `operands`, and says whether that succeeded. `name` is for reports.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimEnqueue(
    name: *const c_char,
    stream: Handle,
    operands: *const Operand,
    count: usize,
    data: usize,
    run: extern "C" fn(usize),
    release: extern "C" fn(usize),
) -> bool {
    // SAFETY: the library passes a static C string, and a slice.
    let (name, operands) = unsafe { (CStr::from_ptr(name), std::slice::from_raw_parts(operands, count)) };
    let (name, work) = (name.to_str().unwrap_or_default(), Foreign { data, run, release });
    let run = Box::new(move || work.run());
    let status = call("cudaLaunchKernel", |runtime| {
        let stream = runtime.healthy_stream(stream)?;
        require(operands.iter().all(Operand::is_addressable), Status::INVALID_VALUE)?;
        let locate = |&operand: &Operand| {
            let region = runtime.heap.locate(operand.address, operand.span().len())?;
            Ok((operand, region.ok_or(Status::INVALID_VALUE)?))
        };
        let operands =
            operands.iter().filter(|operand| !operand.span().is_empty()).map(locate).collect::<Result<_, _>>()?;
        runtime.submit(stream, Work::Routine(Arc::new(Routine { name, operands, run }))).map(drop)
    });
    // A library has a runtime of its own, so the program's last error stays clear.
    status == Status::SUCCESS || super::cudaGetLastError() == Status::SUCCESS
}

/// Whether host code would crash at this address on a machine with a GPU.
#[unsafe(no_mangle)]
extern "C" fn cudaSimIsDeviceMemory(address: usize) -> bool {
    region::find(address).is_some_and(|region| !region.kind.is_host() && region.kind != Kind::Managed)
}
