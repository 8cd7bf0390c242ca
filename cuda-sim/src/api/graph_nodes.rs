//! Building a graph node by node.

use super::copies::{plan_copy, plan_fill};
use super::launches::{Config, prepare};
use super::volumes::Copy3d;
use super::{Out, call};
use crate::base::{Handle, Result, Shape, Status, require};
use crate::host::graph::{Graph, Node, NodeKind};
use crate::host::guard::RuntimeGuard;
use crate::host::work::Work;
use crate::memory::transfer::Transfer;
use std::sync::Arc;

/// The program's array of nodes, whose length is another parameter.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Handles(*mut Handle);

impl Handles {
    fn read(self, count: usize) -> Result<Vec<Handle>> {
        require(count == 0 || !self.0.is_null(), Status::INVALID_VALUE)?;
        // SAFETY: only the program makes one of these, and it gives the length.
        Ok((0..count).map(|index| unsafe { self.0.add(index).read() }).collect())
    }
}

/// `cudaKernelNodeParams`.
#[repr(C)]
struct KernelParameters {
    function: usize,
    grid: Shape,
    block: Shape,
    shared: u32,
    arguments: *const *const u8,
    extra: usize,
}

/// `cudaMemsetParams`.
#[repr(C)]
struct MemsetParameters {
    to: usize,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
}

/// `cudaHostNodeParams`.
#[repr(C)]
struct HostParameters {
    function: Option<extern "C" fn(usize)>,
    data: usize,
}

fn kernel(runtime: &mut RuntimeGuard, parameters: Option<&KernelParameters>) -> Result<Vec<Work>> {
    let it = parameters.ok_or(Status::INVALID_VALUE)?;
    require(it.extra == 0, Status::NOT_SUPPORTED)?;
    let config = Config::new(it.grid, it.block, it.shared as usize, 0);
    // SAFETY: the runtime's contract asks the program for a pointer to each of the kernel's parameters.
    Ok(vec![unsafe { prepare(runtime, &config, it.function, it.arguments, None, false) }?])
}

fn transfer(planned: Option<Transfer>) -> Result<Vec<Work>> {
    Ok(vec![Work::Transfer(Arc::new(planned.ok_or(Status::INVALID_VALUE)?))])
}

/// For each kind of node, defines the functions that add one, that change one, and that change one in an executable graph.
/// The body gives the node's work.
macro_rules! node_calls {
    ($runtime:ident; $(fn $add:ident $(, $set:ident, $set_exec:ident)? [$kind:ident] $parameters:tt $body:block)*) => {$(
        node_calls!(@add $runtime $add $kind $parameters $body);
        node_calls!(@set $runtime $kind $parameters $body $($set $set_exec)?);
    )*};
    (@add $runtime:ident $add:ident $kind:ident ($($parameter:ident: $type:ty),*) $body:block) => {
        runtime_calls!(
            fn $add($runtime: _, out: Out<Handle>, graph: Handle, after: Handles, count: usize $(, $parameter: $type)*) {
                let work = $body?;
                out.with(|| add($runtime, graph, after.read(count)?, NodeKind::$kind, work))
            }
        );
    };
    (@set $runtime:ident $kind:ident $parameters:tt $body:block) => {};
    (@set $runtime:ident $kind:ident ($($parameter:ident: $type:ty),*) $body:block $set:ident $set_exec:ident) => {
        runtime_calls!(
            fn $set($runtime: _, node: Handle $(, $parameter: $type)*) {
                let work = $body?;
                replace($runtime.node(node)?, NodeKind::$kind, work)
            }

            fn $set_exec($runtime: _, executable: Handle, node: Handle $(, $parameter: $type)*) {
                let work = $body?;
                let executable = $runtime.executables.get_mut(&executable).ok_or(Status::INVALID_VALUE)?;
                replace(executable.node(node)?, NodeKind::$kind, work)
            }
        );
    };
}

fn replace(node: &mut Node, kind: NodeKind, work: Vec<Work>) -> Result {
    require(node.kind == kind, Status::INVALID_VALUE).map(|()| node.work = work)
}

fn add(
    runtime: &mut RuntimeGuard,
    graph: Handle,
    after: Vec<Handle>,
    kind: NodeKind,
    work: Vec<Work>,
) -> Result<Handle> {
    let (handle, graph) = (runtime.new_handle(), runtime.graph(graph)?);
    after.iter().try_for_each(|&other| graph.node(other).map(drop))?;
    graph.nodes.push(Node { handle, kind, after, work });
    Ok(handle)
}

node_calls! {
    runtime;

    fn cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams
        [Kernel] (parameters: Option<&KernelParameters>)
    {
        kernel(runtime, parameters)
    }

    fn cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams
        [Copy] (parameters: Option<&Copy3d>)
    {
        let (to, from, extent, kind) = parameters.ok_or(Status::INVALID_VALUE)?.parts()?;
        transfer(plan_copy(runtime, to, from, extent, kind)?)
    }

    fn cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D
        [Copy] (to: usize, from: usize, size: usize, kind: u32)
    {
        transfer(plan_copy(runtime, (to, size, 0), (from, size, 0), (size, 1, 1), kind)?)
    }

    fn cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams
        [Memset] (parameters: Option<&MemsetParameters>)
    {
        let it = parameters.filter(|it| matches!(it.element_size, 1 | 2 | 4)).ok_or(Status::INVALID_VALUE)?;
        let size = it.element_size as usize;
        let bytes = std::array::from_fn(|at| it.value.to_le_bytes()[at % size]);
        transfer(plan_fill(runtime, (it.to, it.pitch, 0), bytes, (it.width.saturating_mul(size), it.height, 1))?)
    }

    fn cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams
        [Host] (parameters: Option<&HostParameters>)
    {
        parameters.and_then(|it| Some(vec![Work::host_function(it.function?, it.data)])).ok_or(Status::INVALID_VALUE)
    }

    fn cudaGraphAddChildGraphNode [Graph] (child: Handle) {
        runtime.graph(child)?.sorted().map(|child| child.work())
    }

    fn cudaGraphAddEmptyNode [Empty] () {
        Result::Ok(Vec::new())
    }
}

runtime_calls!(
    fn cudaGraphCreate(runtime: _, out: Out<Handle>, _flags: u32) {
        let graph = runtime.new_handle();
        out.with(|| Ok((runtime.graphs.insert(graph, Graph::default()), graph).1))
    }

    fn cudaGraphClone(runtime: _, out: Out<Handle>, original: Handle) {
        let (mut graph, handle) = (runtime.graph(original)?.clone(), runtime.new_handle());
        let old: Vec<_> = graph.nodes.iter().map(|node| node.handle).collect();
        let new: Vec<_> = old.iter().map(|_| runtime.new_handle()).collect();
        for handle in graph.nodes.iter_mut().flat_map(|node| node.after.iter_mut().chain([&mut node.handle])) {
            // A graph's nodes are in the order in which they were made, which is that of their handles.
            *handle = new[old.partition_point(|other| other < handle)];
        }
        out.with(|| Ok((runtime.graphs.insert(handle, graph), handle).1))
    }

    /// What an edge's data can say only lets a kernel start early, which it need not.
    fn cudaGraphAddDependencies(runtime: _, graph: Handle, from: Handles, to: Handles, _data: usize, count: usize) {
        let graph = runtime.graph(graph)?;
        for (from, to) in from.read(count)?.into_iter().zip(to.read(count)?) {
            graph.node(from)?;
            let after = &mut graph.node(to)?.after;
            require(from != to && !after.contains(&from), Status::INVALID_VALUE)?;
            after.push(from);
        }
        Ok(())
    }

    fn cudaGraphGetNodes(runtime: _, graph: Handle, list: Handles, count: *mut usize) {
        let nodes = &runtime.graph(graph)?.nodes;
        require(!count.is_null(), Status::INVALID_VALUE)?;
        // SAFETY: with a list, the program has put its length in `count`.
        unsafe {
            let room = (!list.0.is_null()).then(|| *count);
            for index in 0..room.unwrap_or(0) {
                list.0.add(index).write(nodes.get(index).map_or(0, |node| node.handle));
            }
            count.write(nodes.len().min(room.unwrap_or(usize::MAX)));
        }
        Ok(())
    }

    fn cudaGraphNodeGetType(runtime: _, node: Handle, out: Out<NodeKind>) {
        out.with(|| Ok(runtime.node(node)?.kind))
    }
);
