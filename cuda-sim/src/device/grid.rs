//! A running kernel. Workers take its blocks one by one, and more join when a block waits for a later one.

use super::block::Block;
use super::kernel::Launch;
use super::task::Task;
use super::turn::{self, Ticket};
use super::{output, shuffle, workers};
use crate::base::{Scope, Status, fatal, lock};
use crate::check::report;
use crate::memory::region::{Kind, Region};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

/// A grid gets a worker for each this many threads. Fewer finish sooner than another worker wakes.
const THREADS_PER_WORKER: u64 = 8192;

static CORES: LazyLock<u64> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64));

/// The blocks that meet at a cluster's or the grid's barrier.
#[derive(Default)]
struct BlockGroup {
    waiting: u64,
    exited: u64,
    /// How many times the barrier has opened.
    generation: u64,
}

pub struct Grid {
    pub launch: Arc<Launch>,
    pub task: Task,
    /// Whether the guard has ended it.
    pub is_stopped: AtomicBool,
    next_block: AtomicU64,
    workers: AtomicUsize,
    /// By scope and first block.
    groups: Mutex<FxHashMap<(Scope, u64), BlockGroup>>,
    /// What each block has printed, in the order in which they started.
    printed: Mutex<BTreeMap<u64, Vec<u8>>>,
    workspace: OnceLock<Arc<Region>>,
}

impl Grid {
    /// Starts a kernel on the calling worker. The last worker to leave the kernel returns its task.
    pub fn run(launch: Arc<Launch>, task: Task) -> Option<Task> {
        let blocks = launch.geometry.grid.volume();
        let useful = blocks.saturating_mul(launch.geometry.block.volume()) / THREADS_PER_WORKER;
        let workers = if task.op.is_some() { 1 } else { useful.min(blocks).min(*CORES) };
        let grid = Arc::new(Self {
            launch,
            task,
            is_stopped: false.into(),
            next_block: 0.into(),
            workers: 1.into(),
            groups: Mutex::default(),
            printed: Mutex::default(),
            workspace: OnceLock::new(),
        });
        (1..workers).for_each(|_| grid.add_worker());
        grid.work()
    }

    fn work(self: Arc<Self>) -> Option<Task> {
        Block::serve(&self);
        (self.workers.fetch_sub(1, AcqRel) == 1).then(|| {
            lock(&self.printed).values().for_each(|text| output::append(text));
            self.workspace.get().map(Region::retire);
            self.task.clone()
        })
    }

    fn add_worker(self: &Arc<Self>) {
        self.workers.fetch_add(1, AcqRel);
        let grid = self.clone();
        workers::spawn(self.task.device.ordinal, self.task.op.as_ref().map(|_| Ticket::last()), move || grid.work());
    }

    /// The number of the next block to run, unless there is none or the device has faulted.
    pub fn take_block(&self) -> Option<u64> {
        let place = self.next_block.fetch_add(1, Relaxed);
        (place < self.launch.geometry.grid.volume() && !self.has_faulted()).then(|| shuffle::block(&self.launch, place))
    }

    /// Whether a fault ends only this kernel. That is so for a checked launch from Rust, where the fault becomes a
    /// report, so that one test's mistake does not fail the others.
    pub fn contains_faults(&self) -> bool {
        self.launch.bounds.is_some()
    }

    /// Ends the kernel, and the use of its device unless the fault is contained. Says whether this is the first fault.
    pub fn fault(&self, status: Status) -> bool {
        let Some(op) = self.task.op.as_ref().filter(|_| self.contains_faults()) else {
            return self.task.poison_device(status);
        };
        report::contained_fault(status, &self.launch.kernel.name);
        // The kernel's own outputs are the first to be spoiled.
        self.launch.inherits_faults(op);
        !op.has_faulted.swap(true, Relaxed)
    }

    pub fn has_faulted(&self) -> bool {
        self.is_stopped.load(Relaxed)
            || self.task.device.health().is_err()
            || self.task.op.as_ref().is_some_and(|op| op.has_faulted.load(Relaxed))
    }

    /// Starts another block beside a block that spins, if a GPU would have room for it.
    pub fn start_another_block(self: &Arc<Self>) {
        if self.next_block.load(Relaxed) < self.launch.geometry.grid.volume()
            && self.workers.load(Relaxed) < self.launch.resident
        {
            self.add_worker();
        }
    }

    /// Lets other blocks and streams run. It is the `count`th pause of one wait.
    pub fn pause(&self, count: u32) {
        let rest = || if count < 16 { std::thread::yield_now() } else { std::thread::sleep(Duration::from_micros(50)) };
        if self.task.op.is_some() { turn::pass(rest) } else { rest() }
    }

    /// The first block and the size of the group that `block` is in.
    fn group(&self, scope: Scope, block: u64) -> (u64, u64) {
        let size = if scope == Scope::Grid {
            self.launch.geometry.grid.volume()
        } else {
            self.launch.geometry.cluster.volume()
        };
        (block - block % size, size)
    }

    /// Waits until every block of the cluster or the grid has come here or exited, or the device has faulted.
    pub fn meet(self: &Arc<Self>, scope: Scope, block: u64) {
        let (first, size) = self.group(scope, block);
        let with_group = |change: &dyn Fn(&mut BlockGroup)| {
            let mut groups = lock(&self.groups);
            let group = groups.entry((scope, first)).or_default();
            let before = group.generation;
            change(group);
            if group.waiting > 0 && group.waiting + group.exited == size {
                (group.waiting, group.generation) = (0, before + 1);
            }
            before
        };
        let generation = with_group(&|group| group.waiting += 1);
        let first_place = if scope == Scope::Grid { 0 } else { shuffle::block(&self.launch, first) };
        if self.next_block.load(Relaxed) < first_place + size {
            self.add_worker();
        }
        let mut pauses = 0;
        while with_group(&|_| ()) == generation && !self.has_faulted() {
            self.pause(pauses);
            pauses = pauses.saturating_add(1);
        }
    }

    /// Notes that a block has exited, so that nobody waits for it.
    pub fn leave(&self, block: u64) {
        for (scope, has_group) in
            [(Scope::Grid, self.launch.is_cooperative), (Scope::Cluster, self.launch.geometry.cluster.volume() > 1)]
        {
            if has_group {
                let ((first, size), mut groups) = (self.group(scope, block), lock(&self.groups));
                let group = groups.entry((scope, first)).or_default();
                group.exited += 1;
                if group.exited == size {
                    groups.remove(&(scope, first));
                }
            }
        }
    }

    /// The address of some zeroed memory that lasts for this run of the kernel.
    pub fn workspace(&self) -> usize {
        let new = || Region::new(Kind::Variable("the grid's barrier".into()), self.task.device.ordinal, 8, None);
        self.workspace
            .get_or_init(|| new().unwrap_or_else(|| fatal("out of memory for a grid's barrier")).publish())
            .start
    }

    pub fn print(&self, block: u64, text: &[u8]) {
        lock(&self.printed).entry(shuffle::block(&self.launch, block)).or_default().extend(text);
    }
}
