//! A simulated device's limits: those of compute capability 9.0.

/// Few, because each resident block of a cooperative grid takes a host thread.
pub const PROCESSORS: usize = 4;
pub const PROCESSOR_THREADS: usize = 2048;
pub const PROCESSOR_BLOCKS: usize = 32;
pub const PROCESSOR_SHARED: usize = 228 << 10;

pub const GRID_SHAPE: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const CLUSTER_BLOCKS: u32 = 8;
pub const BLOCK_SHAPE: [u32; 3] = [1024, 1024, 64];
pub const BLOCK_THREADS: usize = 1024;
pub const BLOCK_SHARED: usize = 48 << 10;
pub const BLOCK_SHARED_OPT_IN: usize = PROCESSOR_SHARED - RESERVED_SHARED;
pub const RESERVED_SHARED: usize = 1024;
pub const WARP: usize = 32;

/// How many such blocks one multiprocessor holds at once.
pub fn resident_blocks(threads: usize, shared: usize) -> usize {
    let by_threads = PROCESSOR_THREADS / threads.next_multiple_of(WARP);
    let by_shared = PROCESSOR_SHARED / (shared + RESERVED_SHARED).next_multiple_of(128);
    PROCESSOR_BLOCKS.min(by_threads).min(by_shared)
}
