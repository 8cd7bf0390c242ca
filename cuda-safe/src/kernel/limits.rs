//! Checking a launch before CUDA sees it, since CUDA's own refusal names no value.

use cuda_sys::cudaDeviceAttr as Attr;

use super::{Dim3, KernelAttributes, Launch};
use crate::device::Device;
use crate::error::{Attempt, ErrorKind, refuse};

pub(crate) struct Limits {
    grid: Dim3,
    block: Dim3,
    /// Static and dynamic together, after opting in.
    pub(super) shared_bytes: usize,
}

impl Limits {
    pub(crate) fn of(device: Device) -> Attempt<Self> {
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

    #[inline]
    pub(super) fn check(&self, launch: &Launch, kernel: &KernelAttributes) -> Attempt<()> {
        let exceeds = |size: Dim3, most: Dim3| size.x > most.x || size.y > most.y || size.z > most.z;
        let divides = |part: Dim3, whole: Dim3| {
            [(part.x, whole.x), (part.y, whole.y), (part.z, whole.z)]
                .iter()
                .all(|&(part, whole)| whole.checked_rem(part) == Some(0))
        };
        let (grid, block) = (launch.grid(), launch.block());
        let problem = if !(1..=kernel.max_threads_per_block.into()).contains(&block.count()) {
            format!("a block of this kernel has 1 to {} threads, not {}", kernel.max_threads_per_block, block.count())
        } else if exceeds(block, self.block) {
            format!("a block is at most {} threads in each dimension", self.block)
        } else if grid.count() > 0 && exceeds(grid, self.grid) {
            format!("a grid is at most {} blocks. Give each thread more work", self.grid)
        } else if launch.shared_bytes() > kernel.max_dynamic_shared_bytes {
            format!("this kernel can have at most {} bytes of dynamic shared memory", kernel.max_dynamic_shared_bytes)
        } else if launch.cluster().is_some_and(|cluster| !divides(cluster, grid)) {
            "the cluster must divide the grid in each dimension".into()
        } else {
            return Ok(());
        };
        refuse(ErrorKind::InvalidLaunch, problem)
    }
}
