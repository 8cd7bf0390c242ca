//! The stacks on which a block's threads run.

use crate::base::{fatal, lock};
use crate::memory::mapping::{MAX_PAGE, Mapping, why_refused};
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A GPU thread may have 512 KiB of local memory; the rest is for the hooks.
const STACK: usize = 640 << 10;

/// Each guard costs the process two of its some 65,000 mappings, so only this many stacks get one.
const GUARDED: usize = 8192;

static SPARE: Mutex<Vec<FiberStack>> = Mutex::new(Vec::new());

struct FiberStack {
    mapping: Mapping,
    /// Stacks start at different offsets, or their tops would all compete for the same cache lines.
    offset: usize,
}

impl FiberStack {
    fn get() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        lock(&SPARE).pop().unwrap_or_else(|| {
            let number = MADE.fetch_add(1, Relaxed);
            let mapping = Mapping::new(STACK + MAX_PAGE, false)
                .unwrap_or_else(|| fatal(&format!("the host refused a thread's stack: {}", why_refused())));
            if number < GUARDED {
                mapping.guard();
            }
            Self { mapping, offset: number % 61 * 64 }
        })
    }
}

// SAFETY: the stack owns its memory, which is aligned and far above the least size. Past `GUARDED` stacks, only a
// kernel that needs more than a GPU allows can overflow unnoticed.
unsafe impl Stack for FiberStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.mapping.range().end - self.offset).expect("no mapping is at address 0")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.mapping.range().start).expect("no mapping is at address 0")
    }
}

/// Why a fiber has handed control back.
#[derive(Clone, Copy)]
pub enum Stop {
    /// There are no more threads to start.
    Idle,
    /// Its thread will be woken by others.
    Blocked,
    /// Its thread can go on, after the others have had a turn.
    Yielded,
    /// Its thread has ended inside a call, so the fiber cannot go on.
    Exited,
    /// The kernel has faulted.
    Faulted,
}

pub type Switch = Yielder<(), Stop>;

/// Runs one thread after another, and stays with a thread that has to wait. Dropping it abandons that thread.
pub struct Fiber {
    /// Absent only while dropping.
    coroutine: Option<Coroutine<(), Stop, Stop, FiberStack>>,
    pub stack: Range<usize>,
}

impl Fiber {
    pub fn new(body: fn(&Switch) -> Stop) -> Self {
        let stack = FiberStack::get();
        Self {
            stack: stack.mapping.range(),
            coroutine: Some(Coroutine::with_stack(stack, move |switch, ()| body(switch))),
        }
    }

    pub fn resume(&mut self) -> Stop {
        match self.coroutine.as_mut().map(|coroutine| coroutine.resume(())) {
            Some(CoroutineResult::Yield(stop) | CoroutineResult::Return(stop)) => stop,
            None => Stop::Faulted,
        }
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        if let Some(mut coroutine) = self.coroutine.take() {
            // SAFETY: a hook holds no lock, borrow or pinned value when it stops, and a GPU runs no destructors either.
            unsafe { coroutine.force_reset() };
            lock(&SPARE).push(coroutine.into_stack());
        }
    }
}
