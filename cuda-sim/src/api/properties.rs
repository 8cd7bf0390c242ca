//! What a device says about itself: compute capability 9.0's limits, with few multiprocessors and no textures.

use super::{Out, call};
use crate::base::config::{self, CONFIG};
use crate::base::limits::*;
use crate::base::{Result, Status, require};
use crate::host::ordinal;

/// The value of a `cudaDeviceAttr`.
fn attribute(id: u32, device: usize) -> Result<i32> {
    Ok(match id {
        1 => BLOCK_THREADS as i32,
        2..=4 => BLOCK_SHAPE[id as usize - 2] as i32,
        5..=7 => GRID_SHAPE[id as usize - 5] as i32,
        8 => BLOCK_SHARED as i32,
        9 | 12 | 82 => 65536, // constant memory; registers of a block and of a multiprocessor
        10 => 32,             // warp size
        11 => i32::MAX,       // pitch
        13 | 36 => 1_000_000, // the two clocks, in kHz
        14 | 30 => 512,       // alignment of textures and surfaces
        16 => PROCESSORS as i32,
        33 => CONFIG.devices[device] as i32 + 1, // PCI bus
        37 => 64,                                // memory bus width
        38 => 1 << 20,                           // L2 cache
        39 => PROCESSOR_THREADS as i32,
        40 | 87 => 2, // copy engines; ratio of single to double precision
        51 => 32,     // pitch alignment of textures
        75 => 9,      // major compute capability
        81 => PROCESSOR_SHARED as i32,
        97 => BLOCK_SHARED_OPT_IN as i32,
        106 => PROCESSOR_BLOCKS as i32,
        111 => RESERVED_SHARED as i32,
        115 => CONFIG.pools.into(),
        // Overlapped copies, mapped host memory, concurrent kernels, unified addressing, priorities, the L1 caches,
        // managed memory and concurrent access to it, preemption, host pointers to registered memory, cooperative
        // launches, registering and doing so read-only, and clusters.
        15 | 19 | 31 | 41 | 78..=80 | 83 | 89..=91 | 95 | 99 | 113 | 120 => 1,
        17..=147 => 0,
        _ => return Err(Status::INVALID_VALUE),
    })
}

/// `cudaDeviceProp`.
#[repr(C, align(8))]
pub(super) struct Properties<const SIZE: usize>([u8; SIZE]);

const UUID_AT: usize = 256;
const MEMORY_AT: usize = 288;

/// Runs of `cudaDeviceProp`'s fields: the offset of the first, the size of each, and their attributes.
type Fields = [(usize, usize, &'static [u32])];

const FIELDS: &Fields = &[
    (296, 8, &[8]),
    (304, 4, &[12, 10]),
    (312, 8, &[11]),
    (320, 4, &[1, 2, 3, 4, 5, 6, 7]),
    (352, 8, &[9]),
    (360, 4, &[75, 76]),
    (368, 8, &[14, 51]),
    (384, 4, &[16, 18, 19]),
    (552, 8, &[30]),
    (560, 4, &[31, 32, 33, 34, 50, 35, 40, 41, 37, 38, 108, 39, 78, 79, 80]),
    (624, 8, &[81]),
    (632, 4, &[82, 83, 84, 85, 86, 88, 89, 90, 91, 95]),
    (672, 8, &[97]),
    (680, 4, &[100, 101, 106, 109]),
    (696, 8, &[111]),
    (704, 4, &[99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120]),
    // Fields of CUDA 12, for which the simulator's header finds room.
    (784, 4, &[13, 36, 20, 15, 17, 87]),
];

/// The same for CUDA 12.
pub(super) const FIELDS_12: &Fields = &[
    (296, 8, &[8]),
    (304, 4, &[12, 10]),
    (312, 8, &[11]),
    (320, 4, &[1, 2, 3, 4, 5, 6, 7, 13]),
    (352, 8, &[9]),
    (360, 4, &[75, 76]),
    (368, 8, &[14, 51]),
    (384, 4, &[15, 16, 17, 18, 19, 20]),
    (568, 8, &[30]),
    (576, 4, &[31, 32, 33, 34, 50, 35, 40, 41, 36, 37, 38, 108, 39, 78, 79, 80]),
    (640, 8, &[81]),
    (648, 4, &[82, 83, 84, 85, 86, 87, 88, 89, 90, 91, 95, 96]),
    (696, 8, &[97]),
    (704, 4, &[100, 101, 106, 109]),
    (720, 8, &[111]),
    (728, 4, &[99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120]),
];

pub(super) fn properties<const SIZE: usize>(device: usize, fields: &Fields) -> Result<Properties<SIZE>> {
    let mut bytes = [0; SIZE];
    let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
    put(0, b"cuda-sim simulated device (CPU)");
    put(UUID_AT, &config::uuid(CONFIG.devices[device]));
    put(MEMORY_AT, &CONFIG.memory.to_le_bytes());
    for &(start, size, attributes) in fields {
        for (field, &id) in attributes.iter().enumerate() {
            put(start + field * size, &attribute(id, device)?.to_le_bytes());
        }
    }
    Ok(Properties(bytes))
}

runtime_calls!(
    fn cudaDeviceGetAttribute(_: _, value: Out<i32>, id: u32, device: i32) {
        value.with(|| attribute(id, ordinal(device)?))
    }

    fn cudaGetDeviceProperties(_: _, out: Out<Properties<1008>>, device: i32) {
        out.with(|| properties(ordinal(device)?, FIELDS))
    }

    fn cudaDeviceGetPCIBusId(_: _, text: *mut u8, length: i32, device: i32) {
        let id = format!("0000:{:02X}:00.0\0", attribute(33, ordinal(device)?)?);
        require(!text.is_null() && length >= id.len() as i32, Status::INVALID_VALUE)?;
        // SAFETY: the caller gives `length` bytes, which is enough.
        unsafe { text.copy_from(id.as_ptr(), id.len()) };
        Ok(())
    }
);
