//! Events. A wait takes the event's latest record, so recording again does not disturb it.

use super::{Out, call};
use crate::base::Handle;
use crate::base::error::{Result, Status, require};
use crate::host::order::Point;
use crate::host::session::Session;
use crate::host::work::Work;
use crate::host::{Event, Record};
use std::sync::{Arc, OnceLock};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

fn create(session: &mut Session, flags: u32) -> Result<Handle> {
    let device = session.current_device()?;
    require(flags <= 7 && flags & (DISABLE_TIMING | INTERPROCESS) != INTERPROCESS, Status::INVALID_VALUE)?;
    let handle = session.new_handle();
    session.events.insert(handle, Event { device, is_timed: flags & DISABLE_TIMING == 0, record: Record::Never });
    Ok(handle)
}

fn find(session: &mut Session, event: Handle) -> Result<&mut Event> {
    session.events.get_mut(&event).ok_or(Status::INVALID_RESOURCE_HANDLE)
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventCreate(out: Out<Handle>) -> Status {
    call("cudaEventCreate", |session| out.with(|| create(session, 0)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventCreateWithFlags(out: Out<Handle>, flags: u32) -> Status {
    call("cudaEventCreateWithFlags", |session| out.with(|| create(session, flags)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventDestroy(event: Handle) -> Status {
    call("cudaEventDestroy", |session| {
        let found = session.events.remove(&event);
        let event = session.count_free(found, Status::INVALID_RESOURCE_HANDLE)?;
        session.context(event.device).device.health()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventRecord(event: Handle, stream: Handle) -> Status {
    call("cudaEventRecord", |session| {
        let stream = session.healthy_stream(stream)?;
        require(
            find(session, event)?.device == session.streams[&stream].device.ordinal,
            Status::INVALID_RESOURCE_HANDLE,
        )?;
        let record = match session.streams[&stream].capture.clone() {
            Some((id, _)) if session.captures[&id].is_spoiled => return Err(Status::STREAM_CAPTURE_INVALIDATED),
            Some((id, frontier)) => Record::Captured(id, frontier),
            None => {
                let time = Arc::new(OnceLock::new());
                Record::Work(session.submit(stream, Work::Stamp(time.clone()))?, time)
            }
        };
        find(session, event)?.record = record;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    call("cudaStreamWaitEvent", |session| {
        let (stream, record) = (session.healthy_stream(stream)?, find(session, event)?.record.clone());
        require(flags == 0, Status::INVALID_VALUE)?;
        session.forbid_implicit_capture(stream)?;
        match (record, session.capture_of(stream)) {
            (Record::Never, _) => {}
            (Record::Work(point, _), None) => drop(session.push(stream, Work::Nothing, Some(point), None)),
            (Record::Work(..), own) => session.spoil(own, Status::STREAM_CAPTURE_ISOLATION)?,
            (Record::Captured(id, _), _) if !session.captures.contains_key(&id) => return Err(Status::INVALID_VALUE),
            (Record::Captured(id, _), Some(own)) if id != own => {
                session.spoil([id, own], Status::STREAM_CAPTURE_MERGE)?
            }
            (Record::Captured(id, before), _) => {
                let (_, frontier) = session.stream_mut(stream).capture.get_or_insert((id, Default::default()));
                for (member, nodes) in before {
                    frontier.entry(member).and_modify(|known| *known = nodes.max(*known)).or_insert(nodes);
                }
            }
        }
        Ok(())
    })
}

/// Does `then` with the point that an event stands for, and says how its device fared.
fn with_point(session: &mut Session, event: Handle, then: impl FnOnce(&mut Session, Point) -> Result) -> Result {
    let Event { device, record, .. } = find(session, event)?;
    let (device, record) = (*device, record.clone());
    let device = session.context(device).device.clone();
    let outcome = match record {
        Record::Never => Ok(()),
        Record::Work(point, _) => session.forbid_strict_capture().and_then(|()| then(session, point)),
        Record::Captured(id, _) if session.captures.contains_key(&id) => session.spoil([id], Status::CAPTURED_EVENT),
        Record::Captured(..) => Err(Status::INVALID_VALUE),
    };
    device.health().and(outcome)
}

fn query(session: &mut Session, event: Handle) -> Result {
    with_point(session, event, |session, point| {
        require(session.poll(&point), Status::NOT_READY).map(|()| session.learn(&point))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventQuery(event: Handle) -> Status {
    call("cudaEventQuery", |session| query(session, event))
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventSynchronize(event: Handle) -> Status {
    call("cudaEventSynchronize", |session| {
        with_point(session, event, |session, point| {
            session.synchronize(&[point]);
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    call("cudaEventElapsedTime", |session| {
        milliseconds.with(|| {
            let mut timed = |event| match find(session, event)? {
                Event { device, is_timed: true, record: Record::Work(_, time) } => Ok((*device, time.clone())),
                _ => Err(Status::INVALID_RESOURCE_HANDLE),
            };
            let (first, last) = (timed(start)?, timed(end)?);
            require(first.0 == last.0, Status::INVALID_RESOURCE_HANDLE)?;
            query(session, start).and_then(|()| query(session, end))?;
            let (&first, &last) = first.1.get().zip(last.1.get()).ok_or(Status::NOT_READY)?;
            Ok(1e3 * ((last - first).as_secs_f32() - (first - last).as_secs_f32()))
        })
    })
}
