//! Graphs, made by capturing streams.

use super::{Out, call, end};
use crate::base::config::CONFIG;
use crate::base::error::{Result, Status, require};
use crate::base::{Handle, thread_number};
use crate::host::capture::{Capture, Frontier, RELAXED, THREAD_MODE};
use crate::host::queue::Role;
use crate::host::session::Session;
use crate::host::work::Work;
use crate::host::{CURRENT_DEVICE, census};
use crate::memory::transfer::Source;

#[unsafe(no_mangle)]
extern "C" fn cudaStreamBeginCapture(stream: Handle, mode: u32) -> Status {
    call("cudaStreamBeginCapture", |session| {
        let stream = session.healthy_stream(stream)?;
        require(mode <= RELAXED, Status::INVALID_VALUE)?;
        require(session.streams[&stream].role != Role::Default, Status::STREAM_CAPTURE_UNSUPPORTED)?;
        require(session.capture_of(stream).is_none(), Status::ILLEGAL_STATE)?;
        let (id, everything) = (session.new_handle(), Frontier::new());
        let capture =
            Capture { origin: stream, mode, thread: thread_number(), nodes: Vec::new(), everything, is_spoiled: false };
        session.captures.insert(id, capture);
        session.stream_mut(stream).capture = Some((id, Frontier::new()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamEndCapture(stream: Handle, mut graph: Out<Handle>) -> Status {
    graph.offer(0);
    call("cudaStreamEndCapture", |session| {
        let stream = session.find_stream(stream)?;
        let (id, joined) = session.streams[&stream].capture.clone().ok_or(Status::ILLEGAL_STATE)?;
        if session.captures[&id].origin != stream {
            return session.spoil([id], Status::STREAM_CAPTURE_UNMATCHED);
        }
        let capture = session.end_capture(id).ok_or(Status::ILLEGAL_STATE)?;
        require(capture.mode == RELAXED || capture.thread == thread_number(), Status::STREAM_CAPTURE_WRONG_THREAD)?;
        require(!capture.is_spoiled, Status::STREAM_CAPTURE_INVALIDATED)?;
        require(joined == capture.everything, Status::STREAM_CAPTURE_UNJOINED)?;
        graph.with(|| {
            session.graphs.insert(id, capture.nodes);
            Ok(id)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamIsCapturing(stream: Handle, status: Out<u32>) -> Status {
    call("cudaStreamIsCapturing", |session| {
        let stream = session.find_stream(stream)?;
        require(session.implicit_captures(stream).is_empty(), Status::STREAM_CAPTURE_IMPLICIT)?;
        status.with(|| Ok(session.capture_of(stream).map_or(0, |id| 1 + u32::from(session.captures[&id].is_spoiled))))
    })
}

/// It only sets a flag of the thread, so it is not counted and no failure is injected into it. As on a GPU, it starts the
/// current device's context.
#[unsafe(no_mangle)]
extern "C" fn cudaThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    end(census::enter().and(CONFIG.refusal.map_or(Ok(()), Err)).and_then(|()| {
        let mode = mode.filter(|mode| **mode <= RELAXED).ok_or(Status::INVALID_VALUE)?;
        Session::open().context(CURRENT_DEVICE.get());
        *mode = THREAD_MODE.replace(*mode);
        Ok(())
    }))
}

fn nodes(session: &Session, graph: Handle) -> Result<Vec<Work>> {
    session.graphs.get(&graph).cloned().ok_or(Status::INVALID_VALUE)
}

/// Only counts: no other function here takes a node.
#[unsafe(no_mangle)]
extern "C" fn cudaGraphGetNodes(graph: Handle, list: usize, count: Out<usize>) -> Status {
    call("cudaGraphGetNodes", |session| {
        require(list == 0, Status::NOT_SUPPORTED)?;
        count.with(|| Ok(nodes(session, graph)?.len()))
    })
}

fn instantiate(session: &mut Session, graph: Handle) -> Result<Handle> {
    session.current()?;
    session.forbid_strict_capture()?;
    let (nodes, handle) = (nodes(session, graph)?, session.new_handle());
    session.executables.insert(handle, nodes);
    Ok(handle)
}

#[unsafe(no_mangle)]
extern "C" fn cudaGraphInstantiate(out: Out<Handle>, graph: Handle, _flags: u64) -> Status {
    call("cudaGraphInstantiate", |session| out.with(|| instantiate(session, graph)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGraphInstantiateWithFlags(out: Out<Handle>, graph: Handle, _flags: u64) -> Status {
    call("cudaGraphInstantiateWithFlags", |session| out.with(|| instantiate(session, graph)))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGraphLaunch(executable: Handle, stream: Handle) -> Status {
    call("cudaGraphLaunch", |session| {
        let stream = session.healthy_stream(stream)?;
        let nodes = session.executables.get(&executable).cloned().ok_or(Status::INVALID_VALUE)?;
        session.forbid_capture(stream)?;
        for node in nodes {
            session.push(stream, node, None, None);
        }
        session.submit(stream, Work::Nothing).map(drop)
    })
}

/// `cudaGraphExecUpdateResultInfo`.
#[repr(C)]
struct UpdateResult {
    result: u32,
    nodes: [Handle; 2],
}

/// The `cudaGraphExecUpdateResult` of putting `new` in the place of `old`.
fn compare(old: &Work, new: &Work) -> u32 {
    const TYPE_CHANGED: u32 = 3;
    const PARAMETERS_CHANGED: u32 = 5;
    match (old, new) {
        (Work::Kernel(_), Work::Kernel(_)) | (Work::Host(_), Work::Host(_)) => 0,
        (Work::Transfer(old), Work::Transfer(new)) => match (&old.from, &new.from) {
            (Source::Byte(_), Source::Rows(_)) | (Source::Rows(_), Source::Byte(_)) => TYPE_CHANGED,
            _ if old.noun() != new.noun() || old.height != new.height => PARAMETERS_CHANGED,
            _ => 0,
        },
        _ => TYPE_CHANGED,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaGraphExecUpdate(executable: Handle, graph: Handle, info: Out<UpdateResult>) -> Status {
    const TOPOLOGY_CHANGED: u32 = 2;
    call("cudaGraphExecUpdate", |session| {
        let new = nodes(session, graph)?;
        let old = session.executables.get_mut(&executable).ok_or(Status::INVALID_VALUE)?;
        let difference = old.iter().zip(&new).map(|(old, new)| compare(old, new)).find(|&result| result != 0);
        let result = if old.len() == new.len() { difference.unwrap_or(0) } else { TOPOLOGY_CHANGED };
        info.with(|| Ok(UpdateResult { result, nodes: [0; 2] }))?;
        require(result == 0, Status::GRAPH_EXEC_UPDATE_FAILURE)?;
        *old = new;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaGraphDestroy(graph: Handle) -> Status {
    call("cudaGraphDestroy", |session| {
        let found = session.graphs.remove(&graph);
        session.count_free(found, Status::INVALID_VALUE).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaGraphExecDestroy(executable: Handle) -> Status {
    call("cudaGraphExecDestroy", |session| {
        let found = session.executables.remove(&executable);
        session.count_free(found, Status::INVALID_VALUE).map(drop)
    })
}
