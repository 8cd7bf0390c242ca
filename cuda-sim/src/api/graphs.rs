//! Capturing graphs, and making them run.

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
            let captured = runtime.chain(capture.nodes);
            runtime.graphs.insert(id, captured);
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

fn instantiate(runtime: &mut RuntimeGuard, graph: Handle) -> Result<Handle> {
    runtime.current()?;
    runtime.forbid_strict_capture()?;
    let (nodes, handle) = (runtime.graph(graph)?.sorted()?, runtime.new_handle());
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
            (Source::Fill(_), Source::Rows(_)) | (Source::Rows(_), Source::Fill(_)) => TYPE_CHANGED,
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

    fn cudaGraphInstantiate(runtime: _, out: Out<Handle>, graph: Handle, _flags: u64) {
        out.with(|| instantiate(runtime, graph))
    }

    fn cudaGraphInstantiateWithFlags(runtime: _, out: Out<Handle>, graph: Handle, _flags: u64) {
        out.with(|| instantiate(runtime, graph))
    }

    /// There is nothing to upload, so this only takes its place in the stream.
    fn cudaGraphUpload(runtime: _, executable: Handle, stream: Handle) {
        let stream = runtime.healthy_stream(stream)?;
        require(runtime.executables.contains_key(&executable), Status::INVALID_VALUE)?;
        runtime.forbid_capture(stream)?;
        runtime.submit(stream, Work::Nothing).map(drop)
    }

    fn cudaGraphLaunch(runtime: _, executable: Handle, stream: Handle) {
        let stream = runtime.healthy_stream(stream)?;
        let nodes = runtime.executables.get(&executable).ok_or(Status::INVALID_VALUE)?.work();
        runtime.forbid_capture(stream)?;
        for node in nodes {
            runtime.push(stream, node, None, None);
        }
        runtime.submit(stream, Work::Nothing).map(drop)
    }

    fn cudaGraphExecUpdate(runtime: _, executable: Handle, graph: Handle, info: Out<UpdateResult>) {
        const TOPOLOGY_CHANGED: u32 = 2;
        let sorted = runtime.graph(graph)?.sorted()?;
        let executable = runtime.executables.get_mut(&executable).ok_or(Status::INVALID_VALUE)?;
        let (old, new) = (executable.work(), sorted.work());
        let difference = old.iter().zip(&new).map(|(old, new)| compare(old, new)).find(|&result| result != 0);
        let result = if old.len() == new.len() { difference.unwrap_or(0) } else { TOPOLOGY_CHANGED };
        info.with(|| Ok(UpdateResult { result, nodes: [0; 2] }))?;
        require(result == 0, Status::GRAPH_EXEC_UPDATE_FAILURE)?;
        // The program goes on naming the nodes of the graph that was instantiated.
        let handles: Vec<_> = executable.nodes.iter().map(|node| node.handle).collect();
        *executable = sorted;
        executable.nodes.iter_mut().zip(handles).for_each(|(node, handle)| node.handle = handle);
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
