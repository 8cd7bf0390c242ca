//! The structures that describe three-dimensional memory.

use crate::base::{Result, Status, require};
use crate::host::ordinal;

/// An address, the bytes from one row to the next, and those from one slice to the next.
pub type End = (usize, usize, usize);

/// A width in bytes, the rows of a slice, and the slices.
pub type Extent = (usize, usize, usize);

/// `cudaExtent` and `cudaPos`: bytes, rows and slices.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Size3d(pub [usize; 3]);

impl Size3d {
    pub fn extent(self) -> Extent {
        self.0.into()
    }
}

/// `cudaPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pitched {
    pub address: usize,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

impl Pitched {
    /// The end of a transfer of `size` that starts at `position`.
    pub fn at(self, Size3d([x, y, z]): Size3d, Size3d([_, rows, slices]): Size3d) -> Result<End> {
        let is_flat = z == 0 && slices <= 1;
        require(is_flat || y.saturating_add(rows) <= self.height, Status::INVALID_PITCH_VALUE)?;
        let end = || {
            let slice_pitch = self.pitch.checked_mul(self.height)?;
            let offset = slice_pitch.checked_mul(z)?.checked_add(self.pitch.checked_mul(y)?)?.checked_add(x)?;
            Some((self.address.checked_add(offset)?, self.pitch, slice_pitch))
        };
        end().ok_or(Status::INVALID_VALUE)
    }
}

/// One end of a [`Copy3d`].
#[repr(C)]
struct Place {
    array: usize,
    position: Size3d,
    memory: Pitched,
}

impl Place {
    fn end(&self, size: Size3d) -> Result<End> {
        // No function of the simulator's makes an array.
        require(self.array == 0, Status::INVALID_VALUE).and(self.memory.at(self.position, size))
    }
}

/// `cudaMemcpy3DParms`.
#[repr(C)]
pub struct Copy3d {
    from: Place,
    to: Place,
    size: Size3d,
    kind: u32,
}

impl Copy3d {
    /// The target, the source, the extent and the direction.
    pub fn parts(&self) -> Result<(End, End, Extent, u32)> {
        Ok((self.to.end(self.size)?, self.from.end(self.size)?, self.size.extent(), self.kind))
    }
}

/// `cudaMemcpy3DPeerParms`.
#[repr(C)]
pub struct PeerCopy3d {
    from: Place,
    from_device: i32,
    to: Place,
    to_device: i32,
    size: Size3d,
}

impl PeerCopy3d {
    /// The target, the source and the extent.
    pub fn parts(&self) -> Result<(End, End, Extent)> {
        ordinal(self.from_device).and(ordinal(self.to_device))?;
        Ok((self.to.end(self.size)?, self.from.end(self.size)?, self.size.extent()))
    }
}
