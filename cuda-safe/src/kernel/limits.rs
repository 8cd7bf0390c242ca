//! Checking a launch before CUDA sees it, since CUDA's own refusal names no value.

use cuda_sys::cudaDeviceAttr as Attr;

use super::{Dim3, KernelAttributes, Launch};
use crate::base::{Attempt, Cause, ErrorKind, rarely};
use crate::runtime::Device;

pub(super) struct Limits {
    grid: Dim3,
    block: Dim3,
    /// Static and dynamic together, after opting in.
    pub(super) shared_bytes: usize,
}

impl Limits {
    pub(super) fn of(device: Device) -> Attempt<Self> {
        let dim3 = |[x, y, z]: [Attr; 3]| {
            Attempt::Ok((device.attribute(x)?, device.attribute(y)?, device.attribute(z)?).into())
        };
        let shared = device.attribute(Attr::cudaDevAttrMaxSharedMemoryPerBlock)?;
        Ok(Self {
            grid: dim3([Attr::cudaDevAttrMaxGridDimX, Attr::cudaDevAttrMaxGridDimY, Attr::cudaDevAttrMaxGridDimZ])?,
            block: dim3([Attr::cudaDevAttrMaxBlockDimX, Attr::cudaDevAttrMaxBlockDimY, Attr::cudaDevAttrMaxBlockDimZ])?,
            shared_bytes: shared.max(device.attribute(Attr::cudaDevAttrMaxSharedMemoryPerBlockOptin)?) as usize,
        })
    }

    #[inline(always)]
    pub(super) fn check(&self, launch: &Launch, kernel: &KernelAttributes) -> Attempt<()> {
        let exceeds = |size: Dim3, most: Dim3| size.x > most.x || size.y > most.y || size.z > most.z;
        let divides = |part: Dim3, whole: Dim3| {
            [(part.x, whole.x), (part.y, whole.y), (part.z, whole.z)]
                .iter()
                .all(|&(part, whole)| whole.checked_rem(part) == Some(0))
        };
        let (grid, block) = (launch.grid(), launch.block());
        let problem = if !(1..=kernel.max_threads_per_block.into()).contains(&block.count()) {
            Problem::Threads
        } else if exceeds(block, self.block) {
            Problem::Block
        } else if exceeds(grid, self.grid) && grid.count() > 0 {
            Problem::Grid
        } else if launch.shared_bytes() > kernel.max_dynamic_shared_bytes {
            Problem::SharedMemory
        } else if launch.cluster().is_some_and(|cluster| rarely(move || !divides(cluster, grid))) {
            Problem::Cluster
        } else {
            return Ok(());
        };
        Err(self.explain(problem, launch, kernel))
    }

    #[cold]
    fn explain(&self, problem: Problem, launch: &Launch, kernel: &KernelAttributes) -> Cause {
        let (most, threads) = (kernel.max_threads_per_block, launch.block().count());
        let text = match problem {
            Problem::Threads => format!("a block of this kernel has 1 to {most} threads, not {threads}"),
            Problem::Block => format!("a block is at most {} threads in each dimension", self.block),
            Problem::Grid => format!("a grid is at most {} blocks. Give each thread more work", self.grid),
            Problem::SharedMemory => {
                format!(
                    "this kernel can have at most {} bytes of dynamic shared memory",
                    kernel.max_dynamic_shared_bytes
                )
            }
            Problem::Cluster => "the cluster must divide the grid in each dimension".into(),
        };
        Cause::new(ErrorKind::InvalidLaunch, text)
    }
}

enum Problem {
    Threads,
    Block,
    Grid,
    SharedMemory,
    Cluster,
}
