//! Streams, and host functions in them.

use super::{Out, call};
use crate::base::{Handle, Result, Status, require};
use crate::host::guard::RuntimeGuard;
use crate::host::order::Point;
use crate::host::queue::Role;
use crate::host::work::Work;
use std::sync::Arc;

/// Lower numbers are more urgent. Priorities are kept, and change nothing.
const PRIORITIES: (i32, i32) = (-5, 0);

fn create(runtime: &mut RuntimeGuard, flags: u32, priority: i32) -> Result<Handle> {
    let device = runtime.current()?.device.clone();
    require(flags <= 1, Status::INVALID_VALUE)?;
    let stream = runtime.new_stream(device, if flags == 0 { Role::Blocking } else { Role::NonBlocking });
    runtime.stream_mut(stream).priority = priority.clamp(PRIORITIES.0, PRIORITIES.1);
    Ok(stream)
}

/// What must finish for a stream to be idle. The default stream also waits for the blocking streams.
fn ends(runtime: &mut RuntimeGuard, stream: Handle) -> Result<Vec<Point>> {
    runtime.forbid_capture(stream)?;
    runtime.forbid_strict_capture()?;
    let own = &runtime.streams[&stream];
    let mut ends = if own.role == Role::Default { runtime.implicit_waits(stream) } else { Vec::new() };
    ends.push(own.tail.clone());
    Ok(ends)
}

runtime_calls!(
    fn cudaStreamCreate(runtime: _, out: Out<Handle>) {
        out.with(|| create(runtime, 0, 0))
    }

    fn cudaStreamCreateWithFlags(runtime: _, out: Out<Handle>, flags: u32) {
        out.with(|| create(runtime, flags, 0))
    }

    fn cudaStreamCreateWithPriority(runtime: _, out: Out<Handle>, flags: u32, priority: i32) {
        out.with(|| create(runtime, flags, priority))
    }

    fn cudaDeviceGetStreamPriorityRange(runtime: _, mut least: Out<i32>, mut greatest: Out<i32>) {
        least.offer(PRIORITIES.1);
        greatest.offer(PRIORITIES.0);
        runtime.current().map(drop)
    }

    fn cudaStreamDestroy(runtime: _, handle: Handle) {
        let found =
            runtime.streams.get(&handle).filter(|stream| !stream.is_destroyed).map(|stream| stream.device.clone());
        let device = runtime.count_free(found, Status::INVALID_RESOURCE_HANDLE)?;
        if let Some(capture) = runtime.capture_of(handle).filter(|capture| runtime.captures[capture].origin == handle) {
            runtime.end_capture(capture);
        }
        runtime.close_stream(handle);
        device.health()
    }

    fn cudaStreamGetFlags(runtime: _, stream: Handle, out: Out<u32>) {
        out.with(|| {
            runtime.find_stream(stream).map(|stream| u32::from(runtime.streams[&stream].role == Role::NonBlocking))
        })
    }

    fn cudaStreamGetPriority(runtime: _, stream: Handle, out: Out<i32>) {
        out.with(|| runtime.find_stream(stream).map(|stream| runtime.streams[&stream].priority))
    }

    fn cudaStreamGetDevice(runtime: _, stream: Handle, out: Out<i32>) {
        out.with(|| runtime.find_stream(stream).map(|stream| runtime.streams[&stream].device.ordinal as i32))
    }

    fn cudaStreamGetId(runtime: _, stream: Handle, out: Out<u64>) {
        out.with(|| runtime.find_stream(stream).map(|stream| stream as u64))
    }

    fn cudaStreamSynchronize(runtime: _, stream: Handle) {
        let stream = runtime.find_stream(stream)?;
        let (device, ends) = (runtime.streams[&stream].device.clone(), ends(runtime, stream)?);
        runtime.synchronize(&ends);
        device.health()
    }

    fn cudaStreamQuery(runtime: _, stream: Handle) {
        let stream = runtime.healthy_stream(stream)?;
        let ends = ends(runtime, stream)?;
        require(ends.iter().all(|end| runtime.poll(end)), Status::NOT_READY)?;
        ends.iter().for_each(|end| runtime.learn(end));
        Ok(())
    }

    fn cudaLaunchHostFunc(runtime: _, stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) {
        let (stream, function) = (runtime.healthy_stream(stream)?, function.ok_or(Status::INVALID_VALUE)?);
        runtime.submit(stream, Work::host_function(function, data)).map(drop)
    }

    fn cudaStreamAddCallback(
        runtime: _,
        handle: Handle,
        callback: Option<extern "C" fn(Handle, Status, usize)>,
        data: usize,
        flags: u32,
    ) {
        let (stream, callback) =
            (runtime.healthy_stream(handle)?, callback.filter(|_| flags == 0).ok_or(Status::INVALID_VALUE)?);
        runtime.forbid_capture(stream)?;
        runtime.submit(stream, Work::Host(Arc::new(move |status| callback(handle, status, data)))).map(drop)
    }
);
