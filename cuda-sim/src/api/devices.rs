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

/// Turns the current device's access to `peer` on or off, and says whether that changed anything.
fn set_peer_access(runtime: &mut RuntimeGuard, peer: i32, on: bool) -> Result<bool> {
    let (device, peer) = (runtime.current_device()?, ordinal(peer)?);
    require(device != peer, Status::PEER_ACCESS_UNSUPPORTED)?;
    let (peers, bit) = (&runtime.context(peer).device.peers, 1 << device);
    let before = if on { peers.fetch_or(bit, Relaxed) } else { peers.fetch_and(!bit, Relaxed) };
    Ok((before & bit != 0) != on)
}

runtime_calls!(
    fn cudaGetDevice(_: _, device: Out<i32>) {
        device.with(|| Ok(CURRENT_DEVICE.get() as i32))
    }

    fn cudaSetDevice(runtime: _, device: i32) {
        CURRENT_DEVICE.set(runtime.context(ordinal(device)?).device.ordinal);
        Ok(())
    }

    fn cudaGetDeviceFlags(runtime: _, flags: Out<u32>) {
        const MAP_HOST: u32 = 8;
        flags.with(|| Ok(runtime.current()?.flags | MAP_HOST))
    }

    fn cudaSetDeviceFlags(runtime: _, flags: u32) {
        require(flags <= 0xff && (flags & 7).count_ones() <= 1, Status::INVALID_VALUE)?;
        runtime.current()?.flags = flags;
        Ok(())
    }

    fn cudaDeviceGetLimit(runtime: _, value: Out<usize>, limit: u32) {
        value.with(|| runtime.current()?.limits.get(limit as usize).copied().ok_or(Status::UNSUPPORTED_LIMIT))
    }

    fn cudaDeviceSetLimit(runtime: _, limit: u32, value: usize) {
        const MALLOC_HEAP: u32 = 2;
        let context = runtime.current()?;
        *context.limits.get_mut(limit as usize).ok_or(Status::UNSUPPORTED_LIMIT)? = value;
        if limit == MALLOC_HEAP {
            context.device.malloc_room.store(value as u64, Relaxed);
        }
        Ok(())
    }

    fn cudaDeviceSetCacheConfig(runtime: _, preference: u32) {
        runtime.current().and(require(preference <= 3, Status::INVALID_VALUE))
    }

    fn cudaDeviceSetSharedMemConfig(runtime: _, bank_size: u32) {
        runtime.current().and(require(bank_size <= 2, Status::INVALID_VALUE))
    }

    /// Compute capability 9.0 has only banks of four bytes.
    fn cudaDeviceGetSharedMemConfig(runtime: _, bank_size: Out<u32>) {
        bank_size.with(|| runtime.current().and(Ok(1)))
    }

    /// The devices are all alike, so the first matches as well as any.
    fn cudaChooseDevice(_: _, device: Out<i32>, wanted: usize) {
        device.with(|| require(wanted != 0, Status::INVALID_VALUE).and(Ok(0)))
    }

    fn cudaDeviceSynchronize(runtime: _) {
        let device = runtime.context(CURRENT_DEVICE.get()).device.clone();
        let streams = runtime.streams.values().filter(|stream| stream.device.ordinal == device.ordinal);
        let captures: Vec<_> = streams.filter_map(|stream| Some(stream.capture.as_ref()?.0)).collect();
        runtime.invalidate(captures, Status::STREAM_CAPTURE_UNSUPPORTED)?;
        let tails = runtime.tails(Some(device.ordinal));
        runtime.synchronize(&tails);
        device.health()
    }

    fn cudaDeviceReset(runtime: _) {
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
        let lost: Vec<_> = runtime.heap.live.extract_if(|_, live| live.region.device == device).collect();
        lost.iter().for_each(|(_, allocation)| runtime.heap.release(&allocation.region));
        runtime.pools.values_mut().filter(|pool| pool.device == device).for_each(|pool| pool.empty(&mut runtime.heap));
        runtime.pools.retain(|_, pool| pool.device != device);
        for other in runtime.contexts.values() {
            other.device.peers.fetch_and(!(1 << device), Relaxed);
        }
        runtime.kernels.reset(device);
        variables::reset(device);
        Ok(())
    }

    fn cudaDeviceCanAccessPeer(_: _, can: Out<i32>, device: i32, peer: i32) {
        can.with(|| Ok(i32::from(ordinal(device)? != ordinal(peer)?)))
    }

    fn cudaDeviceEnablePeerAccess(runtime: _, peer: i32, flags: u32) {
        require(flags == 0, Status::INVALID_VALUE)?;
        require(set_peer_access(runtime, peer, true)?, Status::PEER_ACCESS_ALREADY_ENABLED)
    }

    fn cudaDeviceDisablePeerAccess(runtime: _, peer: i32) {
        require(set_peer_access(runtime, peer, false)?, Status::PEER_ACCESS_NOT_ENABLED)
    }
);
