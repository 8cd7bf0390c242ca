//! Events. A wait takes the event's latest record, so recording again does not disturb it.

use super::{Out, call};
use crate::base::{Handle, Result, Status, require};
use crate::host::guard::RuntimeGuard;
use crate::host::order::Point;
use crate::host::work::Work;
use crate::host::{Event, Record};
use std::sync::{Arc, OnceLock};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;

fn create(runtime: &mut RuntimeGuard, flags: u32) -> Result<Handle> {
    let device = runtime.current_device()?;
    require(flags <= 7 && flags & (DISABLE_TIMING | INTERPROCESS) != INTERPROCESS, Status::INVALID_VALUE)?;
    let handle = runtime.new_handle();
    runtime.events.insert(handle, Event { device, is_timed: flags & DISABLE_TIMING == 0, record: Record::Never });
    Ok(handle)
}

fn find(runtime: &mut RuntimeGuard, event: Handle) -> Result<&mut Event> {
    runtime.events.get_mut(&event).ok_or(Status::INVALID_RESOURCE_HANDLE)
}

/// Does `then` with the point that an event stands for, and says how its device fared.
fn with_point(
    runtime: &mut RuntimeGuard,
    event: Handle,
    then: impl FnOnce(&mut RuntimeGuard, Point) -> Result,
) -> Result {
    let Event { device, record, .. } = find(runtime, event)?;
    let (device, record) = (*device, record.clone());
    let device = runtime.context(device).device.clone();
    let outcome = match record {
        Record::Never => Ok(()),
        Record::Work(point, _) => runtime.forbid_strict_capture().and_then(|()| then(runtime, point)),
        Record::Captured(id, _) if runtime.captures.contains_key(&id) => {
            runtime.invalidate([id], Status::CAPTURED_EVENT)
        }
        Record::Captured(..) => Err(Status::INVALID_VALUE),
    };
    device.health().and(outcome)
}

fn query(runtime: &mut RuntimeGuard, event: Handle) -> Result {
    with_point(runtime, event, |runtime, point| {
        require(runtime.poll(&point), Status::NOT_READY).map(|()| runtime.learn(&point))
    })
}

fn record(runtime: &mut RuntimeGuard, event: Handle, stream: Handle) -> Result {
    let stream = runtime.healthy_stream(stream)?;
    let device = runtime.streams[&stream].device.ordinal;
    require(find(runtime, event)?.device == device, Status::INVALID_RESOURCE_HANDLE)?;
    let record = match runtime.streams[&stream].capture.clone() {
        Some((id, _)) if runtime.captures[&id].is_invalidated => return Err(Status::STREAM_CAPTURE_INVALIDATED),
        Some((id, frontier)) => Record::Captured(id, frontier),
        None => {
            let time = Arc::new(OnceLock::new());
            Record::Work(runtime.submit(stream, Work::Stamp(time.clone()))?, time)
        }
    };
    find(runtime, event)?.record = record;
    Ok(())
}

runtime_calls!(
    fn cudaEventCreate(runtime: _, out: Out<Handle>) {
        out.with(|| create(runtime, 0))
    }

    fn cudaEventCreateWithFlags(runtime: _, out: Out<Handle>, flags: u32) {
        out.with(|| create(runtime, flags))
    }

    fn cudaEventDestroy(runtime: _, event: Handle) {
        let found = runtime.events.remove(&event);
        let event = runtime.count_free(found, Status::INVALID_RESOURCE_HANDLE)?;
        runtime.context(event.device).device.health()
    }

    fn cudaEventRecord(runtime: _, event: Handle, stream: Handle) {
        record(runtime, event, stream)
    }

    /// The one flag makes a captured event visible outside its graph, which is not modelled.
    fn cudaEventRecordWithFlags(runtime: _, event: Handle, stream: Handle, flags: u32) {
        require(flags == 0, Status::NOT_SUPPORTED).and_then(|()| record(runtime, event, stream))
    }

    fn cudaStreamWaitEvent(runtime: _, stream: Handle, event: Handle, flags: u32) {
        let (stream, record) = (runtime.healthy_stream(stream)?, find(runtime, event)?.record.clone());
        require(flags == 0, Status::INVALID_VALUE)?;
        runtime.forbid_implicit_capture(stream)?;
        match (record, runtime.capture_of(stream)) {
            (Record::Never, _) => {}
            (Record::Work(point, _), None) => drop(runtime.push(stream, Work::Nothing, Some(point), None)),
            (Record::Work(..), own) => runtime.invalidate(own, Status::STREAM_CAPTURE_ISOLATION)?,
            (Record::Captured(id, _), _) if !runtime.captures.contains_key(&id) => return Err(Status::INVALID_VALUE),
            (Record::Captured(id, _), Some(own)) if id != own => {
                runtime.invalidate([id, own], Status::STREAM_CAPTURE_MERGE)?
            }
            (Record::Captured(id, before), _) => {
                let (_, frontier) = runtime.stream_mut(stream).capture.get_or_insert((id, Default::default()));
                for (member, nodes) in before {
                    frontier.entry(member).and_modify(|known| *known = nodes.max(*known)).or_insert(nodes);
                }
            }
        }
        Ok(())
    }

    fn cudaEventQuery(runtime: _, event: Handle) {
        query(runtime, event)
    }

    fn cudaEventSynchronize(runtime: _, event: Handle) {
        with_point(runtime, event, |runtime, point| {
            runtime.synchronize(&[point]);
            Ok(())
        })
    }

    fn cudaEventElapsedTime(runtime: _, milliseconds: Out<f32>, start: Handle, end: Handle) {
        milliseconds.with(|| {
            let mut timed = |event| match find(runtime, event)? {
                Event { device, is_timed: true, record: Record::Work(_, time) } => Ok((*device, time.clone())),
                _ => Err(Status::INVALID_RESOURCE_HANDLE),
            };
            let (first, last) = (timed(start)?, timed(end)?);
            require(first.0 == last.0, Status::INVALID_RESOURCE_HANDLE)?;
            query(runtime, start).and_then(|()| query(runtime, end))?;
            let (&first, &last) = first.1.get().zip(last.1.get()).ok_or(Status::NOT_READY)?;
            Ok(1e3 * ((last - first).as_secs_f32() - (first - last).as_secs_f32()))
        })
    }
);
