//! The shape of a launch.

use std::fmt;

/// A size in three dimensions. A number or a pair converts to one, with 1 for the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "dim3")]
pub struct Dim3 {
    /// The dimension that varies fastest.
    pub x: u32,
    /// The second dimension.
    pub y: u32,
    /// The third dimension.
    pub z: u32,
}

impl Dim3 {
    /// The product of the three, or `u64::MAX` if that is more.
    #[inline]
    pub fn count(self) -> u64 {
        (u64::from(self.x) * u64::from(self.y)).saturating_mul(self.z.into())
    }

    #[inline]
    pub(super) fn raw(self) -> cuda_sys::dim3 {
        cuda_sys::dim3 { x: self.x, y: self.y, z: self.z }
    }
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<(u32, u32)> for Dim3 {
    fn from((x, y): (u32, u32)) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<(u32, u32, u32)> for Dim3 {
    fn from((x, y, z): (u32, u32, u32)) -> Self {
        Self { x, y, z }
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { x, y: 1, z: 1 } => write!(f, "{x}"),
            Self { x, y, z: 1 } => write!(f, "{x}x{y}"),
            Self { x, y, z } => write!(f, "{x}x{y}x{z}"),
        }
    }
}

/// What CUDA C++ writes between `<<<` and `>>>`, but for the stream.
///
/// A shape past the limits of the device or the kernel is an error at the launch. A grid of no blocks does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "cudaLaunchKernel")]
pub struct Launch {
    grid: Dim3,
    block: Dim3,
    shared_bytes: usize,
    cooperative: bool,
    cluster: Option<Dim3>,
}

impl Launch {
    /// `grid` blocks of `block` threads.
    #[inline]
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self { grid: grid.into(), block: block.into(), shared_bytes: 0, cooperative: false, cluster: None }
    }

    /// Enough blocks of 256 threads to give each of `len` elements a thread.
    #[inline]
    pub fn over(len: usize) -> Self {
        Self::covering([len, 1, 1], 256)
    }

    /// Enough blocks of `block` threads to give each cell of a `[width, height, depth]` box a thread.
    #[inline]
    pub fn covering([width, height, depth]: [usize; 3], block: impl Into<Dim3>) -> Self {
        let block = block.into();
        // `u32::MAX` blocks are past every device's limit, so the launch reports a box that is too large.
        let blocks =
            |cells: usize, threads: u32| cells.div_ceil(threads.max(1) as usize).try_into().unwrap_or(u32::MAX);
        Self::new((blocks(width, block.x), blocks(height, block.y), blocks(depth, block.z)), block)
    }

    /// Gives each block this much `extern __shared__` memory. More than 48 KiB needs no further step.
    #[must_use]
    pub fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Groups the blocks in clusters of this shape, which must divide the grid. It needs compute capability 9.0.
    #[must_use]
    #[doc(alias = "cudaLaunchKernelEx")]
    pub fn with_cluster(self, cluster: impl Into<Dim3>) -> Self {
        Self { cluster: Some(cluster.into()), ..self }
    }

    /// Runs all the blocks at once, so that the kernel can synchronise its whole grid. They must
    /// [fit](crate::Kernel::blocks_per_multiprocessor).
    #[must_use]
    #[doc(alias = "cudaLaunchCooperativeKernel")]
    pub fn cooperative(self) -> Self {
        Self { cooperative: true, ..self }
    }

    /// The blocks in the grid.
    #[inline]
    pub fn grid(&self) -> Dim3 {
        self.grid
    }

    /// The threads in a block.
    #[inline]
    pub fn block(&self) -> Dim3 {
        self.block
    }

    /// The threads in the whole grid, or `u64::MAX` if there are more.
    pub fn threads(&self) -> u64 {
        self.grid.count().saturating_mul(self.block.count())
    }

    /// The dynamic shared memory of a block.
    #[inline]
    pub fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    /// The blocks in a cluster, if the launch has clusters.
    #[inline]
    pub fn cluster(&self) -> Option<Dim3> {
        self.cluster
    }

    /// Whether all the blocks run at once.
    #[inline]
    pub fn is_cooperative(&self) -> bool {
        self.cooperative
    }
}

impl fmt::Display for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{} blocks of {} threads",
            if self.cooperative { "a cooperative " } else { "" },
            self.grid,
            self.block
        )?;
        if let Some(cluster) = self.cluster {
            write!(f, " in clusters of {cluster}")?;
        }
        if self.shared_bytes > 0 {
            write!(f, " and {} bytes of shared memory", self.shared_bytes)?;
        }
        Ok(())
    }
}
