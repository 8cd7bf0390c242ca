//! How a launch arranges its threads into blocks and clusters.

use std::fmt;

/// Which threads a barrier or a fence concerns.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Scope {
    Block,
    Cluster,
    Grid,
}

/// A `dim3`, or an index within one.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Shape(pub [u32; 3]);

impl Shape {
    pub fn volume(self) -> u64 {
        self.0.iter().fold(1, |volume, &size| u64::saturating_mul(volume, size.into()))
    }

    pub fn fits(self, limits: [u32; 3]) -> bool {
        (0..3).all(|axis| (1..=limits[axis]).contains(&self.0[axis]))
    }

    /// The index of the `rank`th element, with x varying fastest.
    pub fn index(self, rank: u64) -> Self {
        let [x, y, _] = self.0.map(u64::from);
        Self(if rank < x { [rank, 0, 0] } else { [rank % x, rank / x % y, rank / x / y] }.map(|axis| axis as u32))
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({},{},{})", self.0[0], self.0[1], self.0[2])
    }
}

/// The shapes of one launch.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub grid: Shape,
    pub block: Shape,
    pub cluster: Shape,
}

impl Geometry {
    /// The `blockIdx` of the `number`th block to start. A cluster's blocks start together.
    pub fn block_index(&self, number: u64) -> Shape {
        let size = self.cluster.volume();
        let clusters = Shape(std::array::from_fn(|axis| self.grid.0[axis] / self.cluster.0[axis]));
        let (cluster, within) = (clusters.index(number / size), self.cluster.index(number % size));
        Shape(std::array::from_fn(|axis| cluster.0[axis] * self.cluster.0[axis] + within.0[axis]))
    }

    /// Names a thread of `kernel` for a report, given its block's number and its rank in that block.
    pub fn describe(&self, kernel: &str, block: u64, thread: u64) -> String {
        let name = if kernel.is_empty() { "?" } else { kernel };
        format!("kernel `{name}`, block {}, thread {}", self.block_index(block), self.block.index(thread))
    }
}
