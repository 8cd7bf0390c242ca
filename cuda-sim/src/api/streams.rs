//! Streams, and host functions in them.

use super::{Out, call};
use crate::base::Handle;
use crate::base::error::{Result, Status, require};
use crate::host::order::Point;
use crate::host::queue::Role;
use crate::host::session::Session;
use crate::host::work::Work;
use std::sync::Arc;

/// Lower numbers are more urgent. Priorities are kept, and change nothing.
const PRIORITIES: (i32, i32) = (-5, 0);

fn create(session: &mut Session, flags: u32, priority: i32) -> Result<Handle> {
    let device = session.current()?.device.clone();
    require(flags <= 1, Status::INVALID_VALUE)?;
    let stream = session.new_stream(device, if flags == 0 { Role::Blocking } else { Role::NonBlocking });
    session.stream_mut(stream).priority = priority.clamp(PRIORITIES.0, PRIORITIES.1);
    Ok(stream)
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamCreate(out: Out<Handle>) -> Status {
    call("cudaStreamCreate", |session| out.with(|| create(session, 0, 0)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamCreateWithFlags(out: Out<Handle>, flags: u32) -> Status {
    call("cudaStreamCreateWithFlags", |session| out.with(|| create(session, flags, 0)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamCreateWithPriority(out: Out<Handle>, flags: u32, priority: i32) -> Status {
    call("cudaStreamCreateWithPriority", |session| out.with(|| create(session, flags, priority)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetStreamPriorityRange(mut least: Out<i32>, mut greatest: Out<i32>) -> Status {
    call("cudaDeviceGetStreamPriorityRange", |session| {
        least.offer(PRIORITIES.1);
        greatest.offer(PRIORITIES.0);
        session.current().map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamDestroy(handle: Handle) -> Status {
    call("cudaStreamDestroy", |session| {
        let found =
            session.streams.get(&handle).filter(|stream| !stream.is_destroyed).map(|stream| stream.device.clone());
        let device = session.count_free(found, Status::INVALID_RESOURCE_HANDLE)?;
        if let Some(capture) = session.capture_of(handle).filter(|capture| session.captures[capture].origin == handle) {
            session.end_capture(capture);
        }
        session.close_stream(handle);
        device.health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetFlags(stream: Handle, out: Out<u32>) -> Status {
    call("cudaStreamGetFlags", |session| {
        out.with(|| {
            session.find_stream(stream).map(|stream| u32::from(session.streams[&stream].role == Role::NonBlocking))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetPriority(stream: Handle, out: Out<i32>) -> Status {
    call("cudaStreamGetPriority", |session| {
        out.with(|| session.find_stream(stream).map(|stream| session.streams[&stream].priority))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetDevice(stream: Handle, out: Out<i32>) -> Status {
    call("cudaStreamGetDevice", |session| {
        out.with(|| session.find_stream(stream).map(|stream| session.streams[&stream].device.ordinal as i32))
    })
}

/// What must finish for a stream to be idle. The default stream also waits for the blocking streams.
fn ends(session: &mut Session, stream: Handle) -> Result<Vec<Point>> {
    session.forbid_capture(stream)?;
    session.forbid_strict_capture()?;
    let own = &session.streams[&stream];
    let mut ends = if own.role == Role::Default { session.implicit_waits(stream) } else { Vec::new() };
    ends.push(own.tail.clone());
    Ok(ends)
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamSynchronize(stream: Handle) -> Status {
    call("cudaStreamSynchronize", |session| {
        let stream = session.find_stream(stream)?;
        let (device, ends) = (session.streams[&stream].device.clone(), ends(session, stream)?);
        session.synchronize(&ends);
        device.health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamQuery(stream: Handle) -> Status {
    call("cudaStreamQuery", |session| {
        let stream = session.healthy_stream(stream)?;
        let ends = ends(session, stream)?;
        require(ends.iter().all(|end| session.poll(end)), Status::NOT_READY)?;
        ends.iter().for_each(|end| session.learn(end));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaLaunchHostFunc(stream: Handle, function: Option<extern "C" fn(usize)>, data: usize) -> Status {
    call("cudaLaunchHostFunc", |session| {
        let (stream, function) = (session.healthy_stream(stream)?, function.ok_or(Status::INVALID_VALUE)?);
        let unless_faulted = move |status| {
            if status == Status::SUCCESS {
                function(data);
            }
        };
        session.submit(stream, Work::Host(Arc::new(unless_faulted))).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamAddCallback(
    handle: Handle,
    callback: Option<extern "C" fn(Handle, Status, usize)>,
    data: usize,
    flags: u32,
) -> Status {
    call("cudaStreamAddCallback", |session| {
        let (stream, callback) =
            (session.healthy_stream(handle)?, callback.filter(|_| flags == 0).ok_or(Status::INVALID_VALUE)?);
        session.forbid_capture(stream)?;
        session.submit(stream, Work::Host(Arc::new(move |status| callback(handle, status, data)))).map(drop)
    })
}
