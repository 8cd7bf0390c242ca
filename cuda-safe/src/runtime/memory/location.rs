//! Where the memory at an address is.

use std::ffi::c_int;

use cuda_sys::cudaMemoryType;

use crate::base::Attempt;

/// The numbers are devices' ordinals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Location {
    /// Ordinary host memory, or none that CUDA knows of.
    Pageable,
    /// Pinned or registered host memory.
    Pinned,
    Managed(c_int),
    Device(c_int),
}

impl Location {
    /// A device is selected.
    pub(crate) fn of(address: *const u8) -> Attempt<Self> {
        let mut found = cuda_sys::cudaPointerAttributes::default();
        // SAFETY: the call only looks the address up, and the other pointer is valid for a write.
        unsafe { call!(unrecorded cudaPointerGetAttributes(&mut found, address.cast())) }?;
        Ok(match found.type_ {
            cudaMemoryType::cudaMemoryTypeHost => Self::Pinned,
            cudaMemoryType::cudaMemoryTypeManaged => Self::Managed(found.device),
            cudaMemoryType::cudaMemoryTypeDevice => Self::Device(found.device),
            _ => Self::Pageable,
        })
    }

    /// Whether both ends of a host range are page-locked already, so that staging it would gain nothing.
    pub(crate) fn is_pinned(start: *const u8, bytes: usize) -> bool {
        [0, bytes.saturating_sub(1)]
            .iter()
            .all(|&offset| matches!(Self::of(start.wrapping_add(offset)), Ok(Self::Pinned)))
    }
}
