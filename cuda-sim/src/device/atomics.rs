//! Atomic operations and fences: CUDA's own, and the compiler's built-in ones, which host code uses too.

use super::block::current;
use super::hooks::require_aligned;
use crate::base::{Line, Scope};
use crate::check::kernel::Checker;
use crate::memory::shadow::Class;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst, fence};

/// An aligned integer of 1, 2, 4 or 8 bytes that may be read and written.
#[derive(Clone, Copy)]
struct Word {
    address: usize,
    size: usize,
}

macro_rules! with_atomic {
    ($word:expr, |$atomic:ident| $body:expr) => {
        with_atomic!($word, $atomic, $body, 1 => AtomicU8, 2 => AtomicU16, 4 => AtomicU32, _ => AtomicU64)
    };
    ($word:expr, $atomic:ident, $body:expr, $($size:pat => $type:ty),*) => {
        match $word.size {
            $($size => {
                // SAFETY: the invariant of `Word`.
                let $atomic = unsafe { <$type>::from_ptr($word.address as *mut _) };
                $body
            })*
        }
    };
}

#[allow(clippy::unnecessary_cast, reason = "the casts are needed for three of the four sizes")]
impl Word {
    fn load(self) -> u64 {
        with_atomic!(self, |atomic| atomic.load(SeqCst) as u64)
    }

    /// Returns the value that was there, as an error if it was not `old`.
    fn swap_if(self, old: u64, new: u64) -> Result<u64, u64> {
        with_atomic!(self, |atomic| atomic
            .compare_exchange(old as _, new as _, SeqCst, SeqCst)
            .map(|v| v as u64)
            .map_err(|v| v as u64))
    }

    fn update(self, next: impl Fn(u64) -> u64) -> u64 {
        let mut old = self.load();
        while let Err(seen) = self.swap_if(old, next(old)) {
            old = seen;
        }
        old
    }

    /// In a kernel, checks the address or ends the kernel. Host code answers for its own pointers.
    fn checked(address: usize, size: usize, class: Class, line: Line) -> Self {
        require_aligned(address, size, class, line);
        if let Some(block) = current() {
            block.access(address, size, class, line);
        }
        Self { address, size }
    }
}

/// How a CUDA atomic function computes its new value.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
#[expect(dead_code, reason = "`atomics.h` makes the values")]
enum Update {
    /// An addition, or another update that must happen exactly once.
    Combine,
    /// Compare-and-swap.
    Swap,
    /// A minimum or a maximum.
    Bound,
    Exchange,
    /// A bitwise and, or a bitwise or.
    Mask,
}

/// Checks an atomic function's address, and returns the value there.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimAtomicBegin(address: usize, size: usize, update: Update, line: Line) -> u64 {
    let class = match update {
        Update::Combine | Update::Mask => Class::SyncWrite,
        Update::Exchange => Class::SyncStore,
        Update::Bound if current().is_some_and(|block| block.access(address, size, Class::Probe, line)) => {
            Class::SyncWrite
        }
        Update::Swap | Update::Bound => Class::Retry,
    };
    let word = Word::checked(address, size, class, line);
    // These updates can be repeated without harm, so a stale plain read that led to one is harmless too.
    if update != Update::Combine {
        tell_checker(Checker::accept_peek);
    }
    word.load()
}

/// Called only if the program uses the value that the running thread's last atomic function returned.
#[unsafe(no_mangle)]
extern "C" fn cudaSimAtomicResult(old: u64) -> u64 {
    tell_checker(Checker::decide);
    old
}

fn tell_checker(event: fn(&mut Checker, usize)) {
    if let Some(block) = current()
        && let Some(mut checker) = block.checker()
    {
        event(&mut checker, block.thread.get());
    }
}

/// Stores `new` if the value is still `old`, and otherwise updates `old`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimAtomicCommit(address: usize, size: usize, update: Update, old: &mut u64, new: u64) -> bool {
    if let Err(seen) = (Word { address, size }).swap_if(*old, new) {
        *old = seen;
        return false;
    }
    // An atomic that changes nothing is how a thread waits for a lock or a flag.
    if let Some(block) = current().filter(|_| *old == new && update != Update::Bound) {
        block.poll();
    }
    true
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimFence(scope: Scope) {
    fence(SeqCst);
    let Some(block) = current() else { return };
    if let Some(mut checker) = block.checker() {
        checker.fence(block.thread.get(), scope);
    }
    // A loop may wait with a plain read and a fence.
    block.poll();
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimBuiltinFence() {
    cudaSimFence(Scope::Grid);
}

/// One of the compiler's `__atomic` functions, all taken as sequentially consistent.
///
/// `code` holds the size, and above it the operation's place in `cuda-sim-compile`'s `ATOMICS`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimBuiltinAtomic(address: usize, operand: u64, desired: u64, code: u32, line: Line) -> u64 {
    let (operation, size) = (code >> 8, code as usize & 0xff);
    let class = match operation {
        0 => Class::SyncRead,
        1 | 2 => Class::SyncStore,
        3..=8 => Class::SyncWrite,
        _ => Class::Retry,
    };
    if class.writes() {
        cudaSimBuiltinFence();
    }
    let word = Word::checked(address, size, class, line);
    tell_checker(Checker::decide);
    let result = match operation {
        0 => word.load(),
        1 | 2 => word.update(|_| operand),
        3 => word.update(|old| old.wrapping_add(operand)),
        4 => word.update(|old| old.wrapping_sub(operand)),
        5 => word.update(|old| old & operand),
        6 => word.update(|old| old | operand),
        7 => word.update(|old| old ^ operand),
        8 => word.update(|old| !(old & operand)),
        9 => word.swap_if(operand, desired).unwrap_or_else(|seen| seen),
        _ => {
            let expected = Word { address: operand as usize, size };
            word.swap_if(expected.load(), desired).map_err(|seen| expected.update(|_| seen)).is_ok().into()
        }
    };
    if let Some(block) = current().filter(|_| matches!(operation, 0 | 2 | 9..)) {
        block.poll();
    }
    result
}
