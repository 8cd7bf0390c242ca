//! The order in which blocks and warps run. A GPU promises none, so a result that depends on it must not pass here
//! merely by matching a loop on the CPU. The order depends only on the launch's shape and `CUDA_SIM_SEED`.

use super::kernel::Launch;
use crate::base::CONFIG;
use crate::base::limits::WARP;

/// A permutation of `0..count` that is its own inverse: numbers that differ in exactly the bits of `key` change places.
#[derive(Clone, Copy, Default)]
pub struct Shuffle {
    key: u64,
    count: u64,
}

impl Shuffle {
    /// Moves runs of `unit` numbers, each within its aligned group of `group` runs. Both are powers of two.
    fn new(count: u64, unit: u64, group: u64, salt: u64) -> Self {
        let mix = |n: u64| (n ^ n >> 32).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let random = mix(mix(CONFIG.seed) ^ salt) >> 32;
        Self { key: random.checked_rem(group - 1).map_or(0, |key| key + 1) * unit, count }
    }

    /// For the threads of a block. A warp's lanes keep their order, and a last warp that is not full stays last.
    pub fn of_threads(size: usize, block: u64) -> Self {
        let warps = (size / WARP) as u64;
        Self::new(warps * WARP as u64, WARP as u64, warps.next_power_of_two(), block)
    }

    /// What runs at place `n`, and equally the place at which `n` runs.
    #[inline]
    pub fn apply(self, n: u64) -> u64 {
        if n.max(n ^ self.key) < self.count { n ^ self.key } else { n }
    }
}

/// The block that starts at place `n`, and equally the place at which block `n` starts.
///
/// A cluster's blocks stay together. Only blocks that a GPU would hold at once change places, so that a block may
/// still wait for an earlier one.
pub fn block(launch: &Launch, n: u64) -> u64 {
    const LARGEST_GROUP: u64 = 8;
    let size = launch.geometry.cluster.volume();
    let (cluster, clusters) = (n / size, launch.geometry.grid.volume() / size);
    let group = 1 << (launch.resident as u64 / size).clamp(1, LARGEST_GROUP).ilog2();
    let left = (clusters - cluster / group * group).min(group);
    Shuffle::new(clusters, 1, left.next_power_of_two(), cluster / group).apply(cluster) * size + n % size
}
