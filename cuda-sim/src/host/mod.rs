//! The runtime's state on the host: contexts, streams and their queues, events, captures and memory pools.

pub mod capture;
mod counts;
pub mod graph;
pub mod guard;
pub mod order;
pub mod pool;
pub mod process;
pub mod queue;
pub mod work;

use crate::base::{CONFIG, Handle, Result, Seq, Status};
use crate::device::kernel::Kernels;
use crate::device::task::Device;
use crate::memory::heap::Heap;
use capture::Capture;
use graph::Graph;
use order::{Order, Point};
use pool::Pool;
use queue::Stream;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// What a device has from its first use until it is reset.
pub struct Context {
    pub device: Arc<Device>,
    pub default_stream: Handle,
    pub default_pool: Handle,
    pub thread_streams: FxHashMap<u64, Handle>,
    pub flags: u32,
    /// By `cudaLimit`: a thread's stack, the `printf` buffer, and the `malloc` heap.
    pub limits: [usize; 3],
}

pub struct Event {
    pub device: usize,
    pub is_timed: bool,
    pub record: Record,
}

/// What an event was last recorded after.
#[derive(Clone)]
pub enum Record {
    Never,
    Work(Point, Arc<OnceLock<Instant>>),
    /// A capture, and which of its nodes come before the event.
    Captured(Handle, capture::Frontier),
}

#[derive(Default)]
pub struct Runtime {
    pub contexts: FxHashMap<usize, Context>,
    /// The devices that were reset after a fault. The real runtime cannot use them again either.
    pub lost_devices: u64,
    pub streams: BTreeMap<Handle, Stream>,
    pub events: FxHashMap<Handle, Event>,
    pub captures: FxHashMap<Handle, Capture>,
    pub graphs: FxHashMap<Handle, Graph>,
    /// Their nodes are sorted.
    pub executables: FxHashMap<Handle, Graph>,
    pub pools: FxHashMap<Handle, Pool>,
    pub heap: Heap,
    pub kernels: Kernels,
    counts: counts::Counts,
    pub order: Order,
    /// Work that has not finished, with the streams that wait for it.
    unfinished: BTreeMap<Seq, Vec<Handle>>,
    /// Destroyed streams whose work the host has not yet seen finish.
    closing: Vec<Handle>,
    streams_made: usize,
    handles: usize,
}

thread_local! {
    pub static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) };
    /// Whether the running call was compiled with `--default-stream per-thread`, which changes what stream 0 means.
    pub static IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Checks a device ordinal from the program.
pub fn ordinal(device: i32) -> Result<usize> {
    usize::try_from(device).ok().filter(|&device| device < CONFIG.devices.len()).ok_or(Status::INVALID_DEVICE)
}

impl Runtime {
    pub fn new_handle(&mut self) -> Handle {
        self.handles += 1;
        0x1000 + 16 * self.handles
    }

    /// A device's context, made now if it has none.
    pub fn context(&mut self, ordinal: usize) -> &mut Context {
        if !self.contexts.contains_key(&ordinal) {
            const LIMITS: [usize; 3] = [1024, 1 << 20, 8 << 20];
            let device = Arc::new(Device::new(ordinal, LIMITS[2] as u64));
            if self.lost_devices >> ordinal & 1 == 1 {
                device.poison(Status::DEVICES_UNAVAILABLE);
            }
            let default_stream = self.new_stream(device.clone(), queue::Role::Default);
            let default_pool = self.new_handle();
            self.pools.insert(default_pool, Pool::new(ordinal, usize::MAX));
            let thread_streams = FxHashMap::default();
            let context = Context { device, default_stream, default_pool, thread_streams, flags: 0, limits: LIMITS };
            self.contexts.insert(ordinal, context);
            self.counts.contexts.insert(ordinal);
        }
        self.contexts.get_mut(&ordinal).expect("it was just made")
    }

    /// The context of the thread's current device, unless a kernel has faulted there.
    pub fn current(&mut self) -> Result<&mut Context> {
        let context = self.context(CURRENT_DEVICE.get());
        context.device.health()?;
        Ok(context)
    }

    /// The ordinal of [`current`](Self::current).
    pub fn current_device(&mut self) -> Result<usize> {
        Ok(self.current()?.device.ordinal)
    }
}
