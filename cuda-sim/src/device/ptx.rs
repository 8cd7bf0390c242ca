//! The hooks that only translated PTX calls, for its accesses and its special registers.

use super::block::{Block, current};
use super::fibers::Stop;
use super::shared;
use crate::base::limits::PROCESSORS;
use crate::base::{Line, Scope, Status};
use crate::check::host;
use crate::check::report::{self, OUT_OF_BOUNDS};
use crate::memory::shadow::Class;

impl Block {
    /// Allows an access of `size` bytes, which PTX requires to be aligned to that power of two, or ends the kernel.
    #[inline(always)]
    pub fn aligned_access(&self, address: usize, size: usize, class: Class, line: Line) {
        if address & (size - 1) != 0 {
            self.misaligned(address, size, class, line);
        }
        match class {
            Class::Read => drop(self.access(address, size, Class::Read, line)),
            Class::Write => drop(self.access(address, size, Class::Write, line)),
            Class::Probe => drop(self.access(address, size, Class::Probe, line)),
            _ => self.volatile_access(address, size, class, line),
        }
    }

    /// The host's address for an address in the shared state space. Ends the kernel if it is near no variable.
    #[inline(always)]
    pub fn locate_shared(&self, address: u32, line: Line) -> usize {
        shared::to_generic(address).unwrap_or_else(|| self.stray_from_shared(line))
    }

    #[cold]
    fn stray_from_shared(&self, line: Line) -> ! {
        let thread = self.describe(self.thread.get());
        report::fault(format!("{OUT_OF_BOUNDS}, far outside any shared variable\n  at {line} by {thread}"));
        self.fault(Status::ILLEGAL_ADDRESS)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimAccess(address: usize, size: usize, class: Class, line: Line) {
    if let Some(block) = current() {
        block.aligned_access(address, size, class, line);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimSharedAccess(address: u32, size: usize, class: Class, line: Line) -> usize {
    let Some(block) = current() else { return 0 };
    let address = block.locate_shared(address, line);
    block.aligned_access(address, size, class, line);
    address
}

/// As [`cudaSimSharedAccess`], for a read whose value may be unset, because the code then drops it.
#[unsafe(no_mangle)]
extern "C" fn cudaSimSharedReadAhead(address: u32, size: usize, line: Line) -> usize {
    let allow_unset = |allows| current().and_then(Block::checker).map(|mut checker| checker.allows_unset = allows);
    allow_unset(true);
    let address = cudaSimSharedAccess(address, size, Class::Read, line);
    allow_unset(false);
    address
}

/// Runs before each load and store of a `.cu` file's host code.
#[unsafe(no_mangle)]
extern "C" fn cudaSimHostAccess(address: usize, class: Class, line: Line) {
    host::access(address, class, line);
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimIsLocal(address: usize) -> bool {
    current().is_some_and(|block| block.addresses.is_on_stack(address))
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimDynamicSharedSize() -> u32 {
    current().map_or(0, |block| block.grid.launch.shared as u32)
}

/// The multiprocessor that the block counts as running on.
#[unsafe(no_mangle)]
extern "C" fn cudaSimProcessor() -> u32 {
    current().map_or(0, |block| block.number.get() % PROCESSORS as u64) as u32
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimProcessors() -> u32 {
    PROCESSORS as u32
}

/// The memory in which cooperative groups keep the grid's barrier. Only a cooperative launch has any.
#[unsafe(no_mangle)]
extern "C" fn cudaSimGridWorkspace() -> usize {
    current().filter(|block| block.grid.launch.is_cooperative).map_or(0, |block| block.grid.workspace())
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimDivisionByZero(line: Line) {
    if let Some(block) = current() {
        block.divided_by_zero(line);
    }
}

/// A guarded kernel's thread is leaving after a fault. It will miss the warp functions that would have ordered its
/// accesses before those of other lanes, and the races that follow from that are not the source's.
#[unsafe(no_mangle)]
extern "C" fn cudaSimLeaveEarly() {
    if let Some(mut checker) = current().and_then(Block::checker) {
        checker.barrier(Scope::Block);
    }
}

/// Ends the running thread from inside a device function.
#[unsafe(no_mangle)]
extern "C" fn cudaSimExit() {
    if let Some(block) = current() {
        block.exit();
        block.stop(Stop::Exited);
    }
}
