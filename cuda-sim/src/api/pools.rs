//! Memory pools and stream-ordered allocation.

use super::{Location, Out};
use crate::base::{CONFIG, Handle, Result, Status, log, require};
use crate::host::guard::RuntimeGuard;
use crate::host::ordinal;
use crate::host::pool::Pool;
use crate::memory::region::Kind;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

/// The start of `cudaMemPoolProps`.
#[repr(C)]
struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    security: usize,
    max_size: usize,
}

/// `cudaMemAccessDesc`.
#[repr(C)]
struct Access {
    location: Location,
    flags: u32,
}

/// Every call of this file fails on a device without pools.
fn call(name: &'static str, body: impl FnOnce(&mut RuntimeGuard) -> Result) -> Status {
    super::call(name, |runtime| require(CONFIG.pools, Status::NOT_SUPPORTED).and_then(|()| body(runtime)))
}

/// Resolves the stream of an allocation or a free.
fn uncaptured(runtime: &mut RuntimeGuard, stream: Handle) -> Result<Handle> {
    let stream = runtime.healthy_stream(stream)?;
    if runtime.capture_of(stream).is_some() {
        log("the simulator does not model allocating and freeing inside a captured graph");
    }
    runtime.forbid_capture(stream)?;
    runtime.forbid_strict_capture().and(Ok(stream))
}

fn allocate(runtime: &mut RuntimeGuard, size: usize, pool: Option<Handle>, stream: Handle) -> Result<usize> {
    let stream = uncaptured(runtime, stream)?;
    let device = runtime.streams[&stream].device.ordinal;
    let pool = pool.unwrap_or_else(|| runtime.context(device).default_pool);
    runtime.pool(pool)?;
    if size == 0 { Ok(0) } else { runtime.allocate_from_pool(pool, size, stream) }
}

runtime_calls!(
    fn cudaMemPoolCreate(runtime: _, out: Out<Handle>, properties: Option<&PoolProperties>) {
        let properties =
            properties.filter(|properties| properties.allocation_type == 1).ok_or(Status::INVALID_VALUE)?;
        let device = properties.location.device().or(Err(Status::INVALID_VALUE))?;
        let device = device.filter(|_| properties.handle_types == 0).ok_or(Status::NOT_SUPPORTED)?;
        out.with(|| {
            let handle = runtime.new_handle();
            let limit = if properties.max_size == 0 { usize::MAX } else { properties.max_size };
            runtime.pools.insert(handle, Pool::new(device, limit));
            Ok(handle)
        })
    }

    fn cudaMemPoolDestroy(runtime: _, pool: Handle) {
        let is_default = runtime.contexts.values().any(|context| context.default_pool == pool);
        let found = runtime.pool(pool).ok().filter(|_| !is_default).map(|pool| pool.is_destroyed = true);
        runtime.trim_pools(0);
        runtime.count_free(found, Status::INVALID_VALUE)
    }

    fn cudaDeviceGetDefaultMemPool(runtime: _, out: Out<Handle>, device: i32) {
        out.with(|| Ok(runtime.context(ordinal(device)?).default_pool))
    }

    fn cudaDeviceGetMemPool(runtime: _, out: Out<Handle>, device: i32) {
        out.with(|| Ok(runtime.context(ordinal(device)?).default_pool))
    }

    fn cudaMemPoolSetAttribute(runtime: _, pool: Handle, attribute: u32, value: *const c_void) {
        runtime.forbid_strict_capture()?;
        let pool = runtime.pool(pool)?;
        require(!value.is_null(), Status::INVALID_VALUE)?;
        // SAFETY: the policies are `int`s and the other attributes have 64 bits; each arm calls the right one.
        let (policy, bytes) = unsafe { (|| value.cast::<i32>().read(), || value.cast::<u64>().read()) };
        match attribute {
            1..=3 => pool.policies[attribute as usize - 1] = policy(),
            4 => pool.threshold = bytes(),
            6 if bytes() == 0 => pool.reserved.high = pool.reserved.now,
            8 if bytes() == 0 => pool.used.high = pool.used.now,
            _ => return Err(Status::INVALID_VALUE),
        }
        Ok(())
    }

    fn cudaMemPoolGetAttribute(runtime: _, pool: Handle, attribute: u32, value: *mut u8) {
        runtime.forbid_strict_capture()?;
        let pool = runtime.pool(pool)?;
        let sizes = [pool.threshold as usize, pool.reserved.now, pool.reserved.high, pool.used.now, pool.used.high];
        let bytes: &[u8] = match attribute as usize {
            _ if value.is_null() => return Err(Status::INVALID_VALUE),
            policy @ 1..=3 => &pool.policies[policy - 1].to_ne_bytes(),
            size @ 4..=8 => &sizes[size - 4].to_ne_bytes(),
            _ => return Err(Status::INVALID_VALUE),
        };
        // SAFETY: the caller gives room for the attribute's type, whose bytes these are.
        unsafe { value.copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn cudaMemPoolSetAccess(runtime: _, pool: Handle, list: *const Access, count: usize) {
        let pool = runtime.pool(pool)?;
        require(!list.is_null(), Status::INVALID_VALUE)?;
        // SAFETY: the caller gives `count` entries.
        for access in unsafe { std::slice::from_raw_parts(list, count) } {
            let device = access.location.device()?.ok_or(Status::INVALID_VALUE)?;
            match access.flags {
                3 => pool.peers.fetch_or(1 << device, Relaxed),
                0 if device != pool.device => pool.peers.fetch_and(!(1 << device), Relaxed),
                0 => return Err(Status::INVALID_DEVICE),
                _ => return Err(Status::INVALID_VALUE),
            };
        }
        Ok(())
    }

    fn cudaMemPoolTrimTo(runtime: _, pool: Handle, keep: usize) {
        runtime.forbid_strict_capture()?;
        runtime.pool(pool)?;
        let runtime = &mut **runtime;
        runtime.pools.entry(pool).and_modify(|pool| pool.trim(keep, &mut runtime.heap, &runtime.order));
        Ok(())
    }

    fn cudaMallocAsync(runtime: _, out: Out<usize>, size: usize, stream: Handle) {
        out.with(|| allocate(runtime, size, None, stream))
    }

    fn cudaMallocFromPoolAsync(runtime: _, out: Out<usize>, size: usize, pool: Handle, stream: Handle) {
        out.with(|| allocate(runtime, size, Some(pool), stream))
    }

    fn cudaFreeAsync(runtime: _, address: usize, stream: Handle) {
        let (stream, caller) = (uncaptured(runtime, stream)?, runtime.caller);
        if address == 0 {
            return Ok(());
        }
        let found = runtime.heap.take(address, |kind| matches!(kind, Kind::Pooled | Kind::Device));
        let allocation = runtime.count_free(found, Status::INVALID_VALUE)?;
        let (region, is_pooled) = (allocation.region.clone(), allocation.pool.is_some());
        let freed = runtime.free_to_pool(allocation, stream, caller);
        if !is_pooled {
            runtime.stall(&freed);
            runtime.heap.release(&region);
        }
        Ok(())
    }
);
