//! Memory pools and stream-ordered allocation.

use super::{Location, Out, call};
use crate::base::Handle;
use crate::base::config::CONFIG;
use crate::base::error::{Result, Status, require};
use crate::host::ordinal;
use crate::host::pool::Pool;
use crate::host::session::Session;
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

fn pool_call(name: &'static str, body: impl FnOnce(&mut Session) -> Result) -> Status {
    call(name, |session| require(CONFIG.pools, Status::NOT_SUPPORTED).and_then(|()| body(session)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemPoolCreate(out: Out<Handle>, properties: Option<&PoolProperties>) -> Status {
    pool_call("cudaMemPoolCreate", |session| {
        let properties =
            properties.filter(|properties| properties.allocation_type == 1).ok_or(Status::INVALID_VALUE)?;
        let device = properties.location.device().or(Err(Status::INVALID_VALUE))?;
        let device = device.filter(|_| properties.handle_types == 0).ok_or(Status::NOT_SUPPORTED)?;
        out.with(|| {
            let handle = session.new_handle();
            session.pools.insert(
                handle,
                Pool::new(device, if properties.max_size == 0 { usize::MAX } else { properties.max_size }),
            );
            Ok(handle)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemPoolDestroy(pool: Handle) -> Status {
    pool_call("cudaMemPoolDestroy", |session| {
        let is_default = session.contexts.values().any(|context| context.default_pool == pool);
        let found = session.pool(pool).ok().filter(|_| !is_default).map(|pool| pool.is_destroyed = true);
        session.trim_pools();
        session.count_free(found, Status::INVALID_VALUE)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetDefaultMemPool(out: Out<Handle>, device: i32) -> Status {
    pool_call("cudaDeviceGetDefaultMemPool", |session| out.with(|| Ok(session.context(ordinal(device)?).default_pool)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetMemPool(out: Out<Handle>, device: i32) -> Status {
    pool_call("cudaDeviceGetMemPool", |session| out.with(|| Ok(session.context(ordinal(device)?).default_pool)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const c_void) -> Status {
    pool_call("cudaMemPoolSetAttribute", |session| {
        session.forbid_strict_capture()?;
        let pool = session.pool(pool)?;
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
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut u8) -> Status {
    pool_call("cudaMemPoolGetAttribute", |session| {
        session.forbid_strict_capture()?;
        let pool = session.pool(pool)?;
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
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaMemPoolSetAccess(pool: Handle, list: *const Access, count: usize) -> Status {
    pool_call("cudaMemPoolSetAccess", |session| {
        let pool = session.pool(pool)?;
        require(!list.is_null(), Status::INVALID_VALUE)?;
        // SAFETY: the caller gives `count` entries.
        for access in unsafe { std::slice::from_raw_parts(list, count) } {
            let device = access.location.device()?.ok_or(Status::INVALID_VALUE)?;
            match access.flags {
                3 => pool.visitors.fetch_or(1 << device, Relaxed),
                0 if device != pool.device => pool.visitors.fetch_and(!(1 << device), Relaxed),
                0 => return Err(Status::INVALID_DEVICE),
                _ => return Err(Status::INVALID_VALUE),
            };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemPoolTrimTo(pool: Handle, keep: usize) -> Status {
    pool_call("cudaMemPoolTrimTo", |session| {
        session.forbid_strict_capture()?;
        session.pool(pool)?;
        let runtime = &mut **session;
        runtime.pools.entry(pool).and_modify(|pool| pool.trim(keep, &mut runtime.heap, &runtime.order));
        Ok(())
    })
}

/// Resolves the stream of an allocation or a free.
fn uncaptured(session: &mut Session, stream: Handle) -> Result<Handle> {
    let stream = session.healthy_stream(stream)?;
    if session.capture_of(stream).is_some() {
        crate::base::log("the simulator does not model allocating and freeing inside a captured graph");
    }
    session.forbid_capture(stream)?;
    session.forbid_strict_capture().and(Ok(stream))
}

fn allocate(session: &mut Session, size: usize, pool: Option<Handle>, stream: Handle) -> Result<usize> {
    let stream = uncaptured(session, stream)?;
    let device = session.streams[&stream].device.ordinal;
    let pool = pool.unwrap_or_else(|| session.context(device).default_pool);
    session.pool(pool)?;
    if size == 0 { Ok(0) } else { session.allocate_from_pool(pool, size, stream) }
}

#[unsafe(no_mangle)]
extern "C" fn cudaMallocAsync(out: Out<usize>, size: usize, stream: Handle) -> Status {
    pool_call("cudaMallocAsync", |session| out.with(|| allocate(session, size, None, stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaMallocFromPoolAsync(out: Out<usize>, size: usize, pool: Handle, stream: Handle) -> Status {
    pool_call("cudaMallocFromPoolAsync", |session| out.with(|| allocate(session, size, Some(pool), stream)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaFreeAsync(address: usize, stream: Handle) -> Status {
    pool_call("cudaFreeAsync", |session| {
        let (stream, caller) = (uncaptured(session, stream)?, session.caller);
        if address == 0 {
            return Ok(());
        }
        let found = session.heap.take(address, |kind| matches!(kind, Kind::Pooled | Kind::Device));
        let allocation = session.count_free(found, Status::INVALID_VALUE)?;
        let (region, is_pooled) = (allocation.region.clone(), allocation.pool.is_some());
        let freed = session.free_to_pool(allocation, stream, caller);
        if !is_pooled {
            session.stall(&freed);
            session.heap.release(&region);
        }
        Ok(())
    })
}
