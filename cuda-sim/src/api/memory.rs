//! Allocating and freeing device, managed and pinned memory.

use super::volumes::{Pitched, Size3d};
use super::{Location, Out, call};
use crate::base::{CONFIG, Handle, Result, Status, require};
use crate::host::CURRENT_DEVICE;
use crate::host::guard::RuntimeGuard;
use crate::host::queue::Role;
use crate::host::work::Work;
use crate::memory::heap::{Place, UNIT};
use crate::memory::region::{self, Kind, Region};
use std::sync::atomic::Ordering::Relaxed;

fn allocate(runtime: &mut RuntimeGuard, kind: Kind, size: usize) -> Result<usize> {
    let device = runtime.current()?.device.clone();
    runtime.forbid_strict_capture()?;
    let region = match kind {
        _ if size == 0 => return Ok(0),
        Kind::Device => runtime.heap.reserve(kind, device.ordinal, size, device.peers.clone())?,
        _ => Region::new(kind, device.ordinal, size, None).ok_or(Status::MEMORY_ALLOCATION)?.publish(),
    };
    Ok(runtime.heap.add(region))
}

/// Frees an allocation of a kind that `frees` accepts, after waiting for the devices that could be using it.
pub(super) fn free(runtime: &mut RuntimeGuard, address: usize, frees: fn(&Kind) -> bool, otherwise: Status) -> Result {
    runtime.forbid_strict_capture()?;
    let found = runtime.heap.take(address, frees);
    let allocation = runtime.count_free(found, otherwise)?;
    let region = allocation.region.clone();
    let device = runtime.context(region.device).device.clone();
    if allocation.pool.is_some() {
        // This waits for nothing: the program must have seen the last use finish.
        let (stream, caller) = (runtime.new_stream(device.clone(), Role::NonBlocking), runtime.caller);
        let freed = runtime.free_to_pool(allocation, stream, caller);
        runtime.close_stream(stream);
        runtime.synchronize(&[freed]);
    } else {
        let is_private = region.peers.load(Relaxed) == 0;
        runtime.synchronize_device(is_private.then_some(region.device));
        runtime.heap.release(&region);
    }
    device.health()
}

/// CUDA 12's `cudaPointerAttributes`. CUDA 13 adds unused space.
#[repr(C)]
pub(super) struct PointerAttributes {
    kind: u32,
    device: i32,
    on_device: usize,
    on_host: usize,
}

#[repr(C)]
struct PaddedAttributes(PointerAttributes, [i64; 8]);

pub(super) fn pointer_attributes(runtime: &RuntimeGuard, address: usize) -> PointerAttributes {
    let (kind, device, on_device, on_host) = match runtime.heap.place(address) {
        Place::Inside(region, _) if region.kind.is_host() => (1, region.device as i32, address, address),
        Place::Inside(region, _) if region.kind == Kind::Managed => (3, region.device as i32, address, address),
        Place::Inside(region, _) => {
            (2, region.device as i32, if region.admits(CURRENT_DEVICE.get()) { address } else { 0 }, 0)
        }
        Place::Pageable | Place::Stray => (0, -2, 0, address),
    };
    PointerAttributes { kind, device, on_device, on_host }
}

fn require_managed(runtime: &RuntimeGuard, address: usize, size: usize) -> Result {
    let is_managed = runtime.heap.locate(address, size)?.is_some_and(|region| region.kind == Kind::Managed);
    require(is_managed && size > 0, Status::INVALID_VALUE)
}

runtime_calls!(
    fn cudaMemGetInfo(runtime: _, mut free: Out<usize>, mut total: Out<usize>) {
        let device = runtime.current_device()?;
        free.offer(runtime.heap.available_bytes(device));
        total.offer(CONFIG.memory);
        Ok(())
    }

    fn cudaMalloc(runtime: _, out: Out<usize>, size: usize) {
        out.with(|| allocate(runtime, Kind::Device, size))
    }

    fn cudaMallocPitch(runtime: _, out: Out<usize>, pitch: Out<usize>, width: usize, height: usize) {
        pitch.with(|| {
            let pitch = width.checked_next_multiple_of(UNIT).ok_or(Status::MEMORY_ALLOCATION)?;
            out.with(|| allocate(runtime, Kind::Device, pitch.saturating_mul(height)))?;
            Ok(pitch)
        })
    }

    fn cudaMalloc3D(runtime: _, out: Out<Pitched>, size: Size3d) {
        let (width, height, depth) = size.extent();
        let pitch = width.checked_next_multiple_of(UNIT).ok_or(Status::MEMORY_ALLOCATION)?;
        let bytes = pitch.saturating_mul(height).saturating_mul(depth);
        out.with(|| Ok(Pitched { address: allocate(runtime, Kind::Device, bytes)?, pitch, width, height }))
    }

    fn cudaMallocManaged(runtime: _, out: Out<usize>, size: usize, flags: u32) {
        require(matches!(flags, 1 | 2), Status::INVALID_VALUE)?;
        out.with(|| allocate(runtime, Kind::Managed, size))
    }

    fn cudaMallocHost(runtime: _, out: Out<usize>, size: usize) {
        out.with(|| allocate(runtime, Kind::Pinned, size))
    }

    fn cudaHostAlloc(runtime: _, out: Out<usize>, size: usize, flags: u32) {
        require(flags <= 7, Status::INVALID_VALUE)?;
        out.with(|| allocate(runtime, Kind::Pinned, size))
    }

    fn cudaFree(runtime: _, address: usize) {
        let frees = |kind: &Kind| matches!(kind, Kind::Device | Kind::Pooled | Kind::Managed);
        match address {
            0 => runtime.current().map(drop),
            _ => free(runtime, address, frees, Status::INVALID_VALUE),
        }
    }

    fn cudaFreeHost(runtime: _, address: usize) {
        match address {
            0 => Ok(()),
            _ => free(runtime, address, |kind| *kind == Kind::Pinned, Status::INVALID_VALUE),
        }
    }

    fn cudaHostRegister(runtime: _, address: usize, size: usize, flags: u32) {
        const READ_ONLY: u32 = 8;
        let device = runtime.current_device()?;
        runtime.forbid_strict_capture()?;
        let end = address.checked_add(size).filter(|_| address != 0 && size != 0 && flags <= 15);
        match region::overlapping(address..end.ok_or(Status::INVALID_VALUE)?).map(|other| other.kind.clone()) {
            Some(Kind::Registered { .. }) => return Err(Status::HOST_MEMORY_ALREADY_REGISTERED),
            Some(_) => return Err(Status::INVALID_VALUE),
            None => {}
        }
        let kind = Kind::Registered { is_read_only: flags & READ_ONLY != 0 };
        runtime.heap.add(Region::over(kind, device, address, size).publish());
        Ok(())
    }

    fn cudaHostUnregister(runtime: _, address: usize) {
        let is_known = address == 0 || region::find(address).is_some();
        let otherwise = if is_known { Status::INVALID_VALUE } else { Status::HOST_MEMORY_NOT_REGISTERED };
        free(runtime, address, |kind| matches!(kind, Kind::Registered { .. }), otherwise)
    }

    fn cudaHostGetDevicePointer(runtime: _, out: Out<usize>, address: usize, flags: u32) {
        runtime.current()?;
        let is_mapped = runtime.heap.locate(address, 1)?.is_some_and(|region| region.kind.is_host());
        out.with(|| require(is_mapped && flags == 0, Status::INVALID_VALUE).and(Ok(address)))
    }

    fn cudaPointerGetAttributes(runtime: _, out: Out<PaddedAttributes>, address: usize) {
        out.with(|| Ok(PaddedAttributes(pointer_attributes(runtime, address), [0; 8])))
    }

    /// The host may always touch managed memory here, so this only takes its place in the stream.
    fn cudaStreamAttachMemAsync(runtime: _, stream: Handle, address: usize, size: usize, flags: u32) {
        let stream = runtime.healthy_stream(stream)?;
        require_managed(runtime, address, size.max(1))
            .and(require(matches!(flags, 1 | 2 | 4), Status::INVALID_VALUE))?;
        runtime.forbid_capture(stream)?;
        runtime.submit(stream, Work::Nothing).map(drop)
    }

    /// Managed memory never moves here, so a prefetch only takes its place in the stream.
    fn cudaMemPrefetchAsync(runtime: _, address: usize, size: usize, to: Location, flags: u32, stream: Handle) {
        let stream = runtime.healthy_stream(stream)?;
        require_managed(runtime, address, size).and(require(flags == 0, Status::INVALID_VALUE)).and(to.device())?;
        runtime.forbid_capture(stream)?;
        runtime.submit(stream, Work::Nothing).map(drop)
    }

    fn cudaMemAdvise(runtime: _, address: usize, size: usize, advice: u32, location: Location) {
        runtime.current()?;
        require_managed(runtime, address, size)?;
        match advice {
            1 | 2 | 4 => Ok(()),
            3 | 5 | 6 => location.device().map(drop),
            _ => Err(Status::INVALID_VALUE),
        }
    }
);
