//! Operations that C++ leaves undefined, where a GPU and the host give different results.
//!
//! The compiler's own checks (`-fsanitize=`) find them, and call these hooks just before the operation.

use super::block::{Block, current};
use super::guard;
use super::hooks::require_aligned;
use crate::base::{Line, Status, lock, log};
use crate::check::report::{self, OUT_OF_BOUNDS};
use crate::memory::region;
use crate::memory::shadow::Class;
use cuda_guard::{Action, Cause, Fault, Target};
use rustc_hash::{FxBuildHasher, FxHashSet};
use std::ffi::{CStr, c_char};
use std::sync::Mutex;

/// A type, as the compiler describes it to a check.
#[repr(C)]
struct Type {
    kind: u16,
    /// For an integer, twice the logarithm of its bits, plus 1 if it is signed.
    info: u16,
    /// The start of a C string, in quotes.
    name: c_char,
}

/// What the compiler passes for an operation with two types: its operands', or its operand's and its result's.
#[repr(C)]
struct Operation {
    source: [usize; 2],
    types: [*const Type; 2],
}

impl Operation {
    fn name(&self, which: usize) -> String {
        // SAFETY: the compiler made both descriptions, which are static.
        unsafe { CStr::from_ptr(&raw const (*self.types[which]).name) }.to_string_lossy().replace('\'', "`")
    }

    /// The value of an integer operand. One of more than 64 bits is passed by its address.
    fn integer(&self, which: usize, operand: usize) -> i128 {
        // SAFETY: the compiler made the description, which is static.
        let info = unsafe { (*self.types[which]).info };
        let (bits, is_signed) = (1 << (info >> 1), info & 1 == 1);
        if bits > 64 {
            // SAFETY: the compiler's own convention.
            return unsafe { (operand as *const i128).read_unaligned() };
        }
        let top = (operand as u128) << (128 - bits);
        if is_signed { top as i128 >> (128 - bits) } else { (top >> (128 - bits)) as i128 }
    }
}

impl Block {
    /// Reports an operation, once for its line. Results that follow from it are not a GPU's, so even with checking off
    /// it is not passed over in silence.
    pub fn report_undefined(&self, kind: &'static str, line: Line, what: impl FnOnce() -> String) {
        static WARNED: Mutex<FxHashSet<(&str, Line)>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
        let details = || format!(", {}\n  at {line} by {}", what(), self.describe(self.thread.get()));
        if self.checker().is_some() {
            report::error(kind, [Some(line), None], details);
        } else if lock(&WARNED).insert((kind, line)) {
            log(&format!("warning: {kind}{}", details()));
        }
    }

    pub fn divided_by_zero(&self, line: Line) {
        self.report_undefined("division by zero", line, || "whose result a GPU leaves open".into());
    }

    /// Ends the kernel before it reaches outside an object that has no margins: a local variable, or a constant.
    fn overrun(&self, class: Class, line: Line) -> ! {
        let action = if class.writes() { Action::Write } else { Action::Read };
        let cause = Some(Cause::OutOfBounds);
        self.stop_guarded(|| Fault { cause, target: Target::Local, ..guard::at(line.place(), action) });
        let thread = self.describe(self.thread.get());
        report::fault(format!("{OUT_OF_BOUNDS}, outside a local or constant array\n  at {line} by {thread}"));
        self.fault(Status::ILLEGAL_ADDRESS)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimBadShift(shift: &Operation, _: usize, count: usize, _: usize, line: Line) {
    let Some(block) = current() else { return };
    block.report_undefined("shift out of range", line, || {
        let (operand, count) = (shift.name(0), shift.integer(1, count));
        format!("of {operand} by {count} bits: a GPU shifts every bit out, and the host does not")
    });
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimBadCast(cast: &Operation, _: usize, _: usize, _: usize, line: Line) {
    let Some(block) = current() else { return };
    block.report_undefined("conversion out of range", line, || {
        let (from, to) = (cast.name(0), cast.name(1));
        format!("of a {from} that {to} cannot hold: clamp it first, or use `__float2int_rz` or its kin, which do")
    });
}

/// The division itself has been made not to trap.
#[unsafe(no_mangle)]
extern "C" fn cudaSimBadDivision(division: &Operation, _: usize, divisor: usize, _: usize, line: Line) {
    match current() {
        // The least integer over -1 wraps, as on a GPU.
        _ if division.integer(0, divisor) != 0 => {}
        Some(block) => block.divided_by_zero(line),
        // SAFETY: `raise` has no preconditions. Host code gets the signal that it would have got.
        None if cfg!(target_arch = "x86_64") => drop(unsafe { libc::raise(libc::SIGFPE) }),
        None => {}
    }
}

/// An index outside its array's type. One that is too large is left to the checks of the whole
/// object, since programs do run through the rows of an array with one index.
#[unsafe(no_mangle)]
extern "C" fn cudaSimBadIndex(subscript: &Operation, index: usize, _: usize, _: usize, line: Line) {
    let index = subscript.integer(1, index);
    if let Some(block) = current().filter(|_| index < 0) {
        if block.grid.launch.guard.is_some() {
            block.overrun(Class::Probe, line);
        }
        block.report_undefined(OUT_OF_BOUNDS, line, || format!("at index {index} of {}", subscript.name(0)));
    }
}

/// What the compiler passes for an access through a bad pointer.
#[repr(C)]
struct Access {
    source: [usize; 2],
    type_descriptor: usize,
    /// 0 if the fault is not in the alignment: then g++ knows the access to be outside its object.
    alignment_log2: u8,
    /// 1 for a store. Member accesses and references do not say which way they go.
    kind: u8,
}

#[unsafe(no_mangle)]
extern "C" fn cudaSimBadPointer(access: &Access, address: usize, _: usize, _: usize, line: Line) {
    let class = [Class::Read, Class::Write].get(usize::from(access.kind)).copied().unwrap_or(Class::Probe);
    require_aligned(address, 1 << access.alignment_log2, class, line);
    // An allocation has margins, so the access can go on to its own hook, which gives a fuller report.
    if let Some(block) = current().filter(|_| access.alignment_log2 == 0 && region::find(address).is_none()) {
        block.overrun(class, line);
    }
}

/// A `memcpy` or one of its kin, for `size` bytes of an object that the compiler knows to have `room` for so many.
#[unsafe(no_mangle)]
extern "C" fn cudaSimCheckLength(address: usize, size: usize, room: usize, _: usize, line: Line) {
    if let Some(block) = current().filter(|_| size > room && region::find(address).is_none()) {
        block.overrun(Class::Probe, line);
    }
}

/// An access that clang++ knows to be outside its object. The compiler emits no code after this call.
#[unsafe(no_mangle)]
extern "C" fn cudaSimOverrun(_: usize, _: usize, _: usize, _: usize, line: Line) -> ! {
    if let Some(block) = current() {
        block.overrun(Class::Probe, line);
    }
    log(&format!("error: {OUT_OF_BOUNDS} by host code at {line}"));
    std::process::abort()
}
