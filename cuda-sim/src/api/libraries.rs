//! How a library's arithmetic on the CPU becomes work on a stream. `cuda-libs` reaches this through `cuda-sys`, and it can
//! change in any release.

use super::call;
use crate::base::Status;
use crate::host::work::Work;
use crate::memory::routine::Routine;
use std::sync::Arc;

pub use crate::memory::routine::Operand;

/// Queues `run`, which uses no device memory but `operands`, and says whether that succeeded. `name` is for reports.
pub fn enqueue(
    name: &'static str,
    stream: usize,
    operands: Vec<Operand>,
    run: impl Fn() + Send + Sync + 'static,
) -> bool {
    let status = call("cudaLaunchKernel", |runtime| {
        let stream = runtime.healthy_stream(stream)?;
        let locate = |operand: Operand| {
            let region = runtime.heap.locate(operand.address, operand.span().len())?;
            Ok((operand, region.ok_or(Status::INVALID_VALUE)?))
        };
        let operands =
            operands.into_iter().filter(|operand| !operand.span().is_empty()).map(locate).collect::<Result<_, _>>()?;
        runtime.submit(stream, Work::Routine(Arc::new(Routine { name, operands, run: Box::new(run) }))).map(drop)
    });
    // A library has a runtime of its own, so the program's last error stays clear.
    status == Status::SUCCESS || super::cudaGetLastError() == Status::SUCCESS
}
