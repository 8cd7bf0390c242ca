//! The hooks that run before each load and store in a `.cu` file.
//!
//! `cuda-sim-compile` calls most as `hook(a, b, c, extra, line)`, where `a` to `c` are the compiler's own arguments.

use super::block::current;
use crate::base::Line;
use crate::check::host;
use crate::memory::shadow::Class;

/// A register that the call leaves undefined.
type Unused = usize;

#[inline(always)]
fn access(address: usize, size: usize, class: Class, line: Line) {
    match current() {
        _ if size == 0 => {}
        Some(block) => drop(block.access(address, size, class, line)),
        None => host::access(address, class, line),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimRead(address: usize, _: Unused, _: Unused, size: u32, line: Line) {
    access(address, size as usize, Class::Read, line);
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimWrite(address: usize, _: Unused, _: Unused, size: u32, line: Line) {
    access(address, size as usize, Class::Write, line);
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimReadRange(address: usize, size: usize, _: Unused, _: Unused, line: Line) {
    access(address, size, Class::Read, line);
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimWriteRange(address: usize, size: usize, _: Unused, _: Unused, line: Line) {
    access(address, size, Class::Write, line);
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimVolatileRead(address: usize, _: Unused, _: Unused, size: u32, line: Line) {
    if let Some(block) = current() {
        block.volatile_access(address, size as usize, Class::SyncRead, line);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimVolatileWrite(address: usize, _: Unused, _: Unused, size: u32, line: Line) {
    if let Some(block) = current() {
        block.volatile_access(address, size as usize, Class::SyncStore, line);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimMemmove(to: *mut u8, from: *const u8, size: usize, _: Unused, line: Line) -> *mut u8 {
    access(from as usize, size, Class::Read, line);
    access(to as usize, size, Class::Write, line);
    // SAFETY: this is the program's own call, and in a kernel both ranges have just been checked.
    unsafe { libc::memmove(to.cast(), from.cast(), size).cast() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimMemset(to: *mut u8, value: i32, size: usize, _: Unused, line: Line) -> *mut u8 {
    access(to as usize, size, Class::Write, line);
    // SAFETY: this is the program's own call, and in a kernel the range has just been checked.
    unsafe { libc::memset(to.cast(), value, size).cast() }
}

/// Ends the kernel unless `address` is a multiple of `alignment`.
pub fn require_aligned(address: usize, alignment: usize, class: Class, line: Line) {
    if let Some(block) = current().filter(|_| !address.is_multiple_of(alignment)) {
        block.misaligned(address, alignment, class, line);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimLoad(to: *mut u8, from: *const u8, size: usize, alignment: usize, line: Line) {
    require_aligned(from as usize, alignment, Class::Read, line);
    // SAFETY: the header passes a variable of this size, and the program's pointer.
    unsafe { cudaSimMemmove(to, from, size, 0, line) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimStore(to: *mut u8, from: *const u8, size: usize, alignment: usize, line: Line) {
    require_aligned(to as usize, alignment, Class::Write, line);
    // SAFETY: the header passes the program's pointer, and a variable of this size.
    unsafe { cudaSimMemmove(to, from, size, 0, line) };
}

/// Stands in for the sanitizer's own bookkeeping.
#[unsafe(no_mangle)]
extern "C" fn cudaSimNothing() {}
