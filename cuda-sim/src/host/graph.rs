//! A graph's nodes. They run one after another, in an order that respects their dependencies.

use super::Runtime;
use super::work::Work;
use crate::base::{Handle, Result, Status};
use crate::memory::transfer::Source;
use rustc_hash::FxHashSet;

/// `cudaGraphNodeType`.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum NodeKind {
    Kernel,
    Copy,
    Memset,
    Host,
    Graph,
    Empty,
}

impl NodeKind {
    pub fn of(work: &Work) -> Self {
        match work {
            Work::Kernel(_) | Work::Routine(_) => Self::Kernel,
            Work::Transfer(transfer) if matches!(transfer.from, Source::Fill(_)) => Self::Memset,
            Work::Transfer(_) => Self::Copy,
            Work::Host(_) => Self::Host,
            _ => Self::Empty,
        }
    }
}

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    pub kind: NodeKind,
    /// The nodes that it depends on.
    pub after: Vec<Handle>,
    /// One piece, or all of a child graph's.
    pub work: Vec<Work>,
}

#[derive(Clone, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    /// The same graph with each node after those that it depends on, unless the dependencies form a circle.
    pub fn sorted(&self) -> Result<Self> {
        let (mut nodes, mut placed) = (Vec::new(), FxHashSet::default());
        while nodes.len() < self.nodes.len() {
            let before = nodes.len();
            for node in &self.nodes {
                if node.after.iter().all(|other| placed.contains(other)) && placed.insert(node.handle) {
                    nodes.push(node.clone());
                }
            }
            if nodes.len() == before {
                return Err(Status::INVALID_VALUE);
            }
        }
        Ok(Self { nodes })
    }

    /// The work in the order of the nodes.
    pub fn work(&self) -> Vec<Work> {
        self.nodes.iter().flat_map(|node| &node.work).cloned().collect()
    }

    pub fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        self.nodes.iter_mut().rfind(|node| node.handle == handle).ok_or(Status::INVALID_VALUE)
    }
}

impl Runtime {
    /// The graph in which each piece of `work` depends on the one before.
    pub fn chain(&mut self, work: Vec<Work>) -> Graph {
        let mut nodes = Vec::<Node>::new();
        for work in work {
            let after = nodes.last().map(|last| last.handle).into_iter().collect();
            nodes.push(Node { handle: self.new_handle(), kind: NodeKind::of(&work), after, work: vec![work] });
        }
        Graph { nodes }
    }

    pub fn graph(&mut self, graph: Handle) -> Result<&mut Graph> {
        self.graphs.get_mut(&graph).ok_or(Status::INVALID_VALUE)
    }

    /// A node of any graph that is not executable.
    pub fn node(&mut self, node: Handle) -> Result<&mut Node> {
        self.graphs.values_mut().find_map(|graph| graph.node(node).ok()).ok_or(Status::INVALID_VALUE)
    }
}
