//! The C++ for each instruction. A function here gives `None` for a form that the simulator does not run.

mod atomics;
mod bits;
mod comparisons;
mod control;
mod conversions;
mod floats;
mod fusing;
mod integers;
mod matrices;
mod memory;
mod threads;

pub(super) use fusing::Uses;
pub(super) use threads::special_register;

use super::operation::Operation;

pub(super) fn translate(op: &mut Operation) -> Option<String> {
    let is_float = op.peek_type().is_some_and(|ty| floats::format(ty).is_some());
    match op.opcode {
        "add" | "sub" | "mul" | "mad" | "div" | "abs" | "neg" | "min" | "max" if is_float => floats::arithmetic(op),
        "fma" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" | "copysign" => {
            floats::arithmetic(op)
        }
        "add" | "sub" | "addc" | "subc" => integers::sum(op),
        "mul" | "mad" | "madc" | "mul24" | "mad24" => integers::product(op),
        "div" | "rem" | "abs" | "neg" | "min" | "max" | "sad" => integers::other(op),
        "dp4a" | "dp2a" => integers::dot(op),
        "vadd2" | "vsub2" | "vavrg2" | "vabsdiff2" | "vmin2" | "vmax2" | "vset2" => integers::video(op, 16),
        "vadd4" | "vsub4" | "vavrg4" | "vabsdiff4" | "vmin4" | "vmax4" | "vset4" => integers::video(op, 8),
        "vshl" | "vshr" => bits::shift_and_add(op),
        "and" | "or" | "xor" | "not" | "cnot" | "shl" | "shr" | "shf" | "lop3" | "prmt" => bits::logic(op),
        "popc" | "clz" | "brev" | "bfind" | "fns" | "bfe" | "bfi" | "bmsk" | "szext" => bits::fields(op),
        "mov" => bits::mov(op),
        "setp" | "set" => comparisons::compare(op),
        "selp" | "slct" => comparisons::select(op),
        "testp" => comparisons::classify(op),
        "cvt" => conversions::convert(op),
        "ld" | "ldu" => memory::load(op),
        "st" => memory::store(op),
        "cvta" | "isspacep" => memory::spaces(op),
        "alloca" => memory::allocate(op),
        "cp" => memory::copy(op),
        "prefetch" | "prefetchu" | "createpolicy" | "applypriority" | "discard" => memory::hint(op),
        "atom" | "red" => atomics::atomic(op),
        "fence" | "membar" => atomics::fence(op),
        "mbarrier" => atomics::barrier(op),
        "bar" | "barrier" => threads::barrier(op),
        "shfl" | "vote" | "match" | "redux" | "activemask" | "elect" => threads::warp(op),
        "mma" | "wmma" | "ldmatrix" | "stmatrix" | "movmatrix" => matrices::matrix(op),
        "call" => control::call(op),
        "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" => {
            op.lacks(format!("textures and surfaces (the PTX instruction `{}`)", op.opcode))
        }
        _ => control::other(op),
    }
}
