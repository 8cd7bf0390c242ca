//! Graphs, made by capturing streams.

use super::{Out, call, end};
use crate::base::{CONFIG, Handle, Result, Status, require, thread_number};
use crate::host::capture::{Capture, Frontier, RELAXED, THREAD_MODE};
use crate::host::guard::RuntimeGuard;
use crate::host::queue::Role;
use crate::host::work::Work;
use crate::host::{CURRENT_DEVICE, process};
use crate::memory::transfer::Source;

#[unsafe(no_mangle)]
extern "C" fn cudaStreamEndCapture(stream: Handle, mut graph: Out<Handle>) -> Status {
    graph.offer(0);
    call("cudaStreamEndCapture", |runtime| {
        let stream = runtime.find_stream(stream)?;
        let (id, joined) = runtime.streams[&stream].capture.clone().ok_or(Status::ILLEGAL_STATE)?;
        if runtime.captures[&id].origin != stream {
            return runtime.invalidate([id], Status::STREAM_CAPTURE_UNMATCHED);
        }
        let capture = runtime.end_capture(id).ok_or(Status::ILLEGAL_STATE)?;
        require(capture.mode == RELAXED || capture.thread == thread_number(), Status::STREAM_CAPTURE_WRONG_THREAD)?;
        require(!capture.is_invalidated, Status::STREAM_CAPTURE_INVALIDATED)?;
        require(joined == capture.everything, Status::STREAM_CAPTURE_UNJOINED)?;
        graph.with(|| {
            runtime.graphs.insert(id, capture.nodes);
            Ok(id)
        })
    })
}

/// It only sets a flag of the thread, so it is not counted and no failure is injected into it. As on a GPU, it starts
/// the current device's context.
#[unsafe(no_mangle)]
extern "C" fn cudaThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    end(process::enter().and(CONFIG.init_error.map_or(Ok(()), Err)).and_then(|()| {
        let mode = mode.filter(|mode| **mode <= RELAXED).ok_or(Status::INVALID_VALUE)?;
        RuntimeGuard::open().context(CURRENT_DEVICE.get());
        *mode = THREAD_MODE.replace(*mode);
        Ok(())
    }))
}

fn nodes(runtime: &RuntimeGuard, graph: Handle) -> Result<Vec<Work>> {
    runtime.graphs.get(&graph).cloned().ok_or(Status::INVALID_VALUE)
}

fn instantiate(runtime: &mut RuntimeGuard, graph: Handle) -> Result<Handle> {
    runtime.current()?;
    runtime.forbid_strict_capture()?;
    let (nodes, handle) = (nodes(runtime, graph)?, runtime.new_handle());
    runtime.executables.insert(handle, nodes);
    Ok(handle)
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
        (Work::Kernel(_), Work::Kernel(_)) | (Work::Host(_), Work::Host(_)) | (Work::Routine(_), Work::Routine(_)) => 0,
        (Work::Transfer(old), Work::Transfer(new)) => match (&old.from, &new.from) {
            (Source::Byte(_), Source::Rows(_)) | (Source::Rows(_), Source::Byte(_)) => TYPE_CHANGED,
            _ if old.noun() != new.noun() || old.height != new.height => PARAMETERS_CHANGED,
            _ => 0,
        },
        _ => TYPE_CHANGED,
    }
}

runtime_calls!(
    fn cudaStreamBeginCapture(runtime: _, stream: Handle, mode: u32) {
        let stream = runtime.healthy_stream(stream)?;
        require(mode <= RELAXED, Status::INVALID_VALUE)?;
        require(runtime.streams[&stream].role != Role::Default, Status::STREAM_CAPTURE_UNSUPPORTED)?;
        require(runtime.capture_of(stream).is_none(), Status::ILLEGAL_STATE)?;
        let (id, everything) = (runtime.new_handle(), Frontier::default());
        let capture = Capture {
            origin: stream,
            mode,
            thread: thread_number(),
            nodes: Vec::new(),
            everything,
            is_invalidated: false,
        };
        runtime.captures.insert(id, capture);
        runtime.stream_mut(stream).capture = Some((id, Frontier::default()));
        Ok(())
    }

    fn cudaStreamIsCapturing(runtime: _, stream: Handle, status: Out<u32>) {
        let stream = runtime.find_stream(stream)?;
        require(runtime.implicit_captures(stream).is_empty(), Status::STREAM_CAPTURE_IMPLICIT)?;
        status
            .with(|| Ok(runtime.capture_of(stream).map_or(0, |id| 1 + u32::from(runtime.captures[&id].is_invalidated))))
    }

    /// Gives only the number of nodes, since no other function here takes one.
    fn cudaGraphGetNodes(runtime: _, graph: Handle, list: usize, count: Out<usize>) {
        require(list == 0, Status::NOT_SUPPORTED)?;
        count.with(|| Ok(nodes(runtime, graph)?.len()))
    }

    fn cudaGraphCreate(runtime: _, out: Out<Handle>, _flags: u32) {
        let graph = runtime.new_handle();
        out.with(|| Ok((runtime.graphs.insert(graph, Vec::new()), graph).1))
    }

    /// The child comes after all that the graph has, and so after the nodes that it depends on.
    fn cudaGraphAddChildGraphNode(
        runtime: _,
        out: Out<Handle>,
        graph: Handle,
        _after: usize,
        _count: usize,
        child: Handle,
    ) {
        let (work, node) = (nodes(runtime, child)?, runtime.new_handle());
        let graph = runtime.graphs.get_mut(&graph).ok_or(Status::INVALID_VALUE)?;
        out.with(|| Ok((graph.extend(work), node).1))
    }

    fn cudaGraphInstantiate(runtime: _, out: Out<Handle>, graph: Handle, _flags: u64) {
        out.with(|| instantiate(runtime, graph))
    }

    fn cudaGraphInstantiateWithFlags(runtime: _, out: Out<Handle>, graph: Handle, _flags: u64) {
        out.with(|| instantiate(runtime, graph))
    }

    fn cudaGraphLaunch(runtime: _, executable: Handle, stream: Handle) {
        let stream = runtime.healthy_stream(stream)?;
        let nodes = runtime.executables.get(&executable).cloned().ok_or(Status::INVALID_VALUE)?;
        runtime.forbid_capture(stream)?;
        for node in nodes {
            runtime.push(stream, node, None, None);
        }
        runtime.submit(stream, Work::Nothing).map(drop)
    }

    fn cudaGraphExecUpdate(runtime: _, executable: Handle, graph: Handle, info: Out<UpdateResult>) {
        const TOPOLOGY_CHANGED: u32 = 2;
        let new = nodes(runtime, graph)?;
        let old = runtime.executables.get_mut(&executable).ok_or(Status::INVALID_VALUE)?;
        let difference = old.iter().zip(&new).map(|(old, new)| compare(old, new)).find(|&result| result != 0);
        let result = if old.len() == new.len() { difference.unwrap_or(0) } else { TOPOLOGY_CHANGED };
        info.with(|| Ok(UpdateResult { result, nodes: [0; 2] }))?;
        require(result == 0, Status::GRAPH_EXEC_UPDATE_FAILURE)?;
        *old = new;
        Ok(())
    }

    fn cudaGraphDestroy(runtime: _, graph: Handle) {
        let found = runtime.graphs.remove(&graph);
        runtime.count_free(found, Status::INVALID_VALUE).map(drop)
    }

    fn cudaGraphExecDestroy(runtime: _, executable: Handle) {
        let found = runtime.executables.remove(&executable);
        runtime.count_free(found, Status::INVALID_VALUE).map(drop)
    }
);
