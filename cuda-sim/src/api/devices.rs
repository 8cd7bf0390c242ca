//! Choosing, waiting for and resetting devices, and peer access.

use super::{Out, call};
use crate::base::{CONFIG, Result, Status, require};
use crate::host::guard::RuntimeGuard;
use crate::host::{CURRENT_DEVICE, ordinal};
use crate::memory::variables;
use std::sync::atomic::Ordering::Relaxed;

#[unsafe(no_mangle)]
extern "C" fn cudaGetDeviceCount(mut count: Out<i32>) -> Status {
    count.offer(0);
    call("cudaGetDeviceCount", |_| count.with(|| Ok(CONFIG.devices.len() as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDevice(device: Out<i32>) -> Status {
    call("cudaGetDevice", |_| device.with(|| Ok(CURRENT_DEVICE.get() as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaSetDevice(device: i32) -> Status {
    call("cudaSetDevice", |runtime| {
        CURRENT_DEVICE.set(runtime.context(ordinal(device)?).device.ordinal);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDeviceFlags(flags: Out<u32>) -> Status {
    const MAP_HOST: u32 = 8;
    call("cudaGetDeviceFlags", |runtime| flags.with(|| Ok(runtime.current()?.flags | MAP_HOST)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaSetDeviceFlags(flags: u32) -> Status {
    call("cudaSetDeviceFlags", |runtime| {
        require(flags <= 0xff && (flags & 7).count_ones() <= 1, Status::INVALID_VALUE)?;
        runtime.current()?.flags = flags;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetLimit(value: Out<usize>, limit: u32) -> Status {
    call("cudaDeviceGetLimit", |runtime| {
        value.with(|| runtime.current()?.limits.get(limit as usize).copied().ok_or(Status::UNSUPPORTED_LIMIT))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceSetLimit(limit: u32, value: usize) -> Status {
    const MALLOC_HEAP: u32 = 2;
    call("cudaDeviceSetLimit", |runtime| {
        let context = runtime.current()?;
        *context.limits.get_mut(limit as usize).ok_or(Status::UNSUPPORTED_LIMIT)? = value;
        if limit == MALLOC_HEAP {
            context.device.malloc_room.store(value as u64, Relaxed);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceSetCacheConfig(preference: u32) -> Status {
    call("cudaDeviceSetCacheConfig", |runtime| runtime.current().and(require(preference <= 3, Status::INVALID_VALUE)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceSynchronize() -> Status {
    call("cudaDeviceSynchronize", |runtime| {
        let device = runtime.context(CURRENT_DEVICE.get()).device.clone();
        let streams = runtime.streams.values().filter(|stream| stream.device.ordinal == device.ordinal);
        let captures: Vec<_> = streams.filter_map(|stream| Some(stream.capture.as_ref()?.0)).collect();
        runtime.invalidate(captures, Status::STREAM_CAPTURE_UNSUPPORTED)?;
        runtime.synchronize_device(Some(device.ordinal));
        device.health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceReset() -> Status {
    call("cudaDeviceReset", |runtime| {
        let device = CURRENT_DEVICE.get();
        runtime.synchronize_device(Some(device));
        let runtime = &mut **runtime;
        if runtime.contexts.remove(&device).is_some_and(|context| context.device.health().is_err()) {
            runtime.lost_devices |= 1 << device;
        }
        let streams =
            runtime.streams.iter().filter(|(_, stream)| stream.device.ordinal == device && !stream.is_destroyed);
        for stream in streams.map(|(&handle, _)| handle).collect::<Vec<_>>() {
            runtime.capture_of(stream).and_then(|capture| runtime.end_capture(capture));
            runtime.close_stream(stream);
        }
        runtime.events.retain(|_, event| event.device != device);
        let (lost, kept) =
            std::mem::take(&mut runtime.heap.live).into_iter().partition(|(_, live)| live.region.device == device);
        runtime.heap.live = kept;
        lost.values().for_each(|allocation| runtime.heap.release(&allocation.region));
        runtime.pools.values_mut().filter(|pool| pool.device == device).for_each(|pool| pool.empty(&mut runtime.heap));
        runtime.pools.retain(|_, pool| pool.device != device);
        for other in runtime.contexts.values() {
            other.device.peers.fetch_and(!(1 << device), Relaxed);
        }
        runtime.kernels.reset(device);
        variables::reset(device);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Status {
    call("cudaDeviceCanAccessPeer", |_| can.with(|| Ok(i32::from(ordinal(device)? != ordinal(peer)?))))
}

/// Turns the current device's access to `peer` on or off, and says whether that changed anything.
fn set_peer_access(runtime: &mut RuntimeGuard, peer: i32, on: bool) -> Result<bool> {
    let (device, peer) = (runtime.current_device()?, ordinal(peer)?);
    require(device != peer, Status::PEER_ACCESS_UNSUPPORTED)?;
    let (peers, bit) = (&runtime.context(peer).device.peers, 1 << device);
    let before = if on { peers.fetch_or(bit, Relaxed) } else { peers.fetch_and(!bit, Relaxed) };
    Ok((before & bit != 0) != on)
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceEnablePeerAccess(peer: i32, flags: u32) -> Status {
    call("cudaDeviceEnablePeerAccess", |runtime| {
        require(flags == 0, Status::INVALID_VALUE)?;
        require(set_peer_access(runtime, peer, true)?, Status::PEER_ACCESS_ALREADY_ENABLED)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceDisablePeerAccess(peer: i32) -> Status {
    call("cudaDeviceDisablePeerAccess", |runtime| {
        require(set_peer_access(runtime, peer, false)?, Status::PEER_ACCESS_NOT_ENABLED)
    })
}
