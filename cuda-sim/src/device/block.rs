//! Runs blocks on one host thread. A block's threads run one after another, each until it exits or has to wait.

use super::access::AddressCache;
use super::async_copies::AsyncCopies;
use super::barriers::Waits;
use super::fibers::{Fiber, Stop, Switch};
use super::grid::Grid;
use super::kernel::Indices;
use super::partial_barriers::{BARRIERS, PartialBarrier};
use super::shuffle::Shuffle;
use crate::base::{Geometry, Line, Status};
use crate::check::{kernel::Checker, report};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;

/// A thread that has looked at a flag or the clock this many times is taken to be waiting, and lets the others run.
const POLLS_PER_TURN: u32 = 32;

/// A block whose threads have waited for this many rounds may need a later block, so another worker starts one.
const ROUNDS_BEFORE_ANOTHER_BLOCK: u32 = 8;

thread_local! {
    static CURRENT: Cell<*const Block> = const { Cell::new(ptr::null()) };
}

/// The state of the block that a worker is running. No borrow of it is held when a fiber stops.
pub struct Block {
    pub grid: Arc<Grid>,
    pub number: Cell<u64>,
    /// The rank of the running thread.
    pub thread: Cell<usize>,
    pub size: usize,
    pub addresses: AddressCache,
    pub waits: RefCell<Waits>,
    pub partial_barriers: RefCell<[PartialBarrier; BARRIERS]>,
    /// By thread. Made on first use, since most kernels need none.
    pub async_copies: RefCell<Vec<AsyncCopies>>,
    /// With checking, the words of shared memory that such a copy has yet to write, each with the copy's thread and line.
    pub awaited_words: RefCell<FxHashMap<usize, (usize, Line)>>,
    /// Whether the running thread has come to the end of the kernel's body, as opposed to a `return`.
    pub reached_end: Cell<bool>,
    /// Whether this block's reserved shared memory has been zeroed.
    pub has_reserved_shared: Cell<bool>,
    checker: Option<RefCell<Checker>>,
    order: Cell<Shuffle>,
    started: Cell<usize>,
    /// By thread.
    polls: Vec<Cell<u32>>,
    is_spinning: Cell<bool>,
    switch: Cell<*const Switch>,
    indices: *mut Indices,
}

/// The block whose thread is calling, or `None` for host code. It must not be kept past the hook that asked.
#[inline(always)]
pub fn current<'a>() -> Option<&'a Block> {
    // SAFETY: `serve` sets the pointer only for as long as the block lives, and hooks run within that.
    unsafe { CURRENT.get().as_ref() }
}

impl Block {
    /// Runs blocks of `grid` until none is left.
    pub fn serve(grid: &Arc<Grid>) {
        let launch = &grid.launch;
        let size = launch.geometry.block.volume() as usize;
        let block = Self {
            grid: grid.clone(),
            number: 0.into(),
            thread: 0.into(),
            size,
            addresses: AddressCache::new(launch),
            waits: RefCell::new(Waits::new(size)),
            partial_barriers: RefCell::default(),
            async_copies: RefCell::default(),
            awaited_words: RefCell::default(),
            reached_end: false.into(),
            has_reserved_shared: false.into(),
            checker: grid.task.op.as_ref().map(|op| RefCell::new(Checker::new(op.clone(), &launch.geometry))),
            order: Cell::default(),
            started: 0.into(),
            polls: vec![0.into(); size],
            is_spinning: false.into(),
            switch: ptr::null::<Switch>().into(),
            indices: (launch.kernel.signature.indices)(),
        };
        let mut fibers =
            Fibers { idle: Vec::new(), parked: (0..size).map(|_| None).collect(), yielded: VecDeque::new() };
        super::crash::watch();
        CURRENT.set(&block);
        while let Some(number) = grid.take_block() {
            block.begin(number);
            block.schedule(&mut fibers);
            grid.leave(number);
        }
        CURRENT.set(ptr::null());
    }

    fn begin(&self, number: u64) {
        let geometry @ Geometry { block: block_shape, grid: grid_shape, .. } = self.grid.launch.geometry;
        let (thread, block) = (block_shape.index(0), geometry.block_index(number));
        // SAFETY: these are this host thread's own variables, and no thread of the kernel is running.
        unsafe { self.indices.write(Indices { thread, block, block_shape, grid_shape }) };
        self.number.set(number);
        self.order.set(Shuffle::of_threads(self.size, number));
        self.started.set(0);
        self.waits.borrow_mut().reset();
        self.has_reserved_shared.set(false);
        self.partial_barriers.take();
        self.async_copies.borrow_mut().clear();
        self.awaited_words.borrow_mut().clear();
        if let Some(mut checker) = self.checker() {
            checker.begin_block(number);
        }
    }

    fn schedule(&self, fibers: &mut Fibers) {
        let mut rounds = 0u32;
        loop {
            let woken = self.waits.borrow_mut().woken.pop_front();
            let mut fiber = if let Some(thread) = woken {
                self.enter(thread);
                fibers.parked[thread].take().expect("a thread that waits is parked")
            } else if self.started.get() < self.size {
                fibers.idle.pop().unwrap_or_else(|| Fiber::new(run_threads))
            } else if !fibers.yielded.is_empty() && !self.grid.has_faulted() {
                if self.is_spinning.take() {
                    rounds = rounds.saturating_add(1);
                    if rounds == ROUNDS_BEFORE_ANOTHER_BLOCK {
                        self.grid.start_another_block();
                    }
                    self.grid.pause(rounds);
                }
                self.waits.borrow_mut().woken.append(&mut fibers.yielded);
                continue;
            } else if self.resolve_waits() {
                let order = self.order.get();
                self.waits.borrow_mut().woken.make_contiguous().sort_by_key(|&thread| order.apply(thread as u64));
                continue;
            } else {
                return;
            };
            self.addresses.set_stack(fiber.stack.clone());
            match fiber.resume() {
                Stop::Idle => fibers.idle.push(fiber),
                Stop::Blocked => fibers.parked[self.thread.get()] = Some(fiber),
                Stop::Yielded => {
                    fibers.parked[self.thread.get()] = Some(fiber);
                    fibers.yielded.push_back(self.thread.get());
                }
                Stop::Exited => drop(fiber),
                Stop::Faulted => return,
            }
        }
    }

    fn enter(&self, thread: usize) {
        self.thread.set(thread);
        // SAFETY: this is this host thread's own variable, and the thread that reads it is about to run.
        unsafe { (*self.indices).thread = self.grid.launch.geometry.block.index(thread as u64) };
    }

    pub fn checker(&self) -> Option<RefMut<'_, Checker>> {
        self.checker.as_ref().map(RefCell::borrow_mut)
    }

    /// Hands control from the running thread to the scheduler.
    pub fn stop(&self, why: Stop) {
        if let Some(mut checker) = self.checker() {
            checker.settle();
        }
        let switch = self.switch.get();
        // SAFETY: the switch is that of the running fiber, on whose stack it lives.
        unsafe { (*switch).suspend(why) };
        self.switch.set(switch);
    }

    /// Notes that the running thread looked at something that only another thread, or time, can change.
    pub fn poll(&self) {
        let polls = &self.polls[self.thread.get()];
        polls.set((polls.get() + 1) % POLLS_PER_TURN);
        if polls.get() == 0 {
            self.is_spinning.set(true);
            self.stop(Stop::Yielded);
        }
    }

    /// Ends the kernel, and the use of its device.
    pub fn fault(&self, status: Status) -> ! {
        self.grid.fault(status);
        loop {
            self.stop(Stop::Faulted);
        }
    }

    /// Ends the kernel as a trap does, and says why and where.
    pub fn trap(&self, reason: &str, line: Line) -> ! {
        report::fault(format!("{reason}\n  at {line} in {}", self.describe(self.thread.get())));
        self.fault(Status::LAUNCH_FAILURE)
    }

    /// Names a thread of this block for a message.
    pub fn describe(&self, thread: usize) -> String {
        let launch = &self.grid.launch;
        launch.geometry.describe(&launch.kernel.name, self.number.get(), thread as u64)
    }
}

struct Fibers {
    idle: Vec<Fiber>,
    /// By thread.
    parked: Vec<Option<Fiber>>,
    yielded: VecDeque<usize>,
}

/// A fiber's body. A block whose threads never wait is this one loop.
fn run_threads(switch: &Switch) -> Stop {
    let Some(block) = current() else { return Stop::Faulted };
    let launch = &block.grid.launch;
    block.switch.set(switch);
    loop {
        while block.started.get() < block.size {
            let thread = block.order.get().apply(block.started.replace(block.started.get() + 1) as u64) as usize;
            block.polls[thread].set(0);
            block.enter(thread);
            // SAFETY: the arguments were copied by this very signature.
            unsafe { (launch.kernel.signature.invoke)(launch.kernel.address, launch.arguments.pointers.as_ptr()) };
            block.exit();
        }
        block.stop(Stop::Idle);
    }
}
