//! Integer arithmetic. It is done on unsigned values, which wrap.

use super::comparisons::operator;
use crate::translate::operation::{Operation, operand_type, register_type};
use cuda_ptx::Type;

/// `a + b` or `a - b` with the carry flag, if the instruction takes or sets it.
fn with_carry(op: &mut Operation, ty: Type, a: &str, b: &str) -> Option<String> {
    let (takes, sets, subtracts) = (op.opcode.ends_with('c'), op.has("cc"), op.opcode.starts_with("sub"));
    if !takes && !sets {
        return op.write(&format!("{}(u64({a}) {} u64({b}))", operand_type(ty), if subtracts { '-' } else { '+' }));
    }
    let (name, carry_in) =
        (if subtracts { "subtract" } else { "add" }, if takes { "carry" } else { &subtracts.to_string() });
    let carry_out = if sets { "carry" } else { "dropped" };
    let sum = format!("{name}_carrying<{}>({a}, {b}, {carry_in}, {carry_out})", register_type(ty));
    Some(format!("bool dropped; {}", op.write(&sum)?))
}

/// An operation on both halves of a word, whose parts C++ knows as `a` and `b`.
fn halves(op: &mut Operation, ty: Type, each: &str) -> Option<String> {
    let (part, [a, b]) = (if ty == Type::S16x2 { "s16" } else { "u16" }, op.inputs([ty; 2])?);
    op.write(&format!(
        "each_part<{part}, {part}, {part}>({a}, {b}, 0, false, false, [](s32 a, s32 b) {{ return {each}; }})"
    ))
}

pub(super) fn sum(op: &mut Operation) -> Option<String> {
    let ty = op.ty()?;
    if matches!(ty, Type::S16x2 | Type::U16x2) && op.opcode == "add" {
        return halves(op, ty, "a + b");
    }
    let [a, b] = op.inputs([ty; 2]).filter(|_| ty.is_integer())?;
    if ty == Type::S32 && op.has("sat") {
        return op.write(&format!("saturate<s32>(s64({a}) {} {b})", if op.opcode == "sub" { '-' } else { '+' }));
    }
    with_carry(op, ty, &a, &b)
}

pub(super) fn product(op: &mut Operation) -> Option<String> {
    let (ty, half) = (op.ty().filter(|ty| ty.is_integer())?, op.one_of(&["lo", "hi", "wide"])?);
    let wide = match (half, ty) {
        ("wide", Type::S16 | Type::U16) => Type::U32,
        ("wide", Type::S32 | Type::U32) => Type::U64,
        ("wide", _) => return None,
        _ => ty,
    };
    let (a, b) = (op.read(1, ty)?, op.read(2, ty)?);
    let product = match (op.opcode.ends_with("24"), half) {
        (true, "hi") => format!("product24({a}, {b}) >> 16"),
        (true, _) => format!("product24({a}, {b})"),
        (false, "hi") => format!("high_half({a}, {b})"),
        (false, _) => format!("u64({a}) * u64({b})"),
    };
    let product = format!("{}({product})", operand_type(wide));
    if op.opcode.starts_with("mul") {
        return op.write(&product);
    }
    let c = op.read(3, wide)?;
    if ty == Type::S32 && half == "hi" && op.has("sat") {
        return op.write(&format!("saturate<s32>(s64({product}) + {c})"));
    }
    with_carry(op, wide, &product, &c)
}

pub(super) fn other(op: &mut Operation) -> Option<String> {
    let (ty, line) = (op.ty()?, op.line);
    let extreme = matches!(op.opcode, "min" | "max").then(|| {
        let value = format!("{}(a, b)", if op.opcode == "min" { "smaller" } else { "larger" });
        if op.has("relu") { format!("larger<s32>({value}, 0)") } else { value }
    });
    let value = match (op.opcode, extreme) {
        (_, Some(extreme)) if matches!(ty, Type::S16x2 | Type::U16x2) => return halves(op, ty, &extreme),
        _ if !ty.is_integer() => return None,
        (_, Some(extreme)) => {
            let [a, b] = op.inputs([ty; 2])?;
            return Some(format!("auto a = {a}, b = {b}; {}", op.write(&extreme)?));
        }
        ("abs", _) => op.inputs([ty]).map(|[a]| format!("distance<s64>({a}, 0)"))?,
        ("neg", _) => op.inputs([ty]).map(|[a]| format!("-u64({a})"))?,
        ("sad", _) => op.inputs([ty; 3]).map(|[a, b, c]| format!("distance({a}, {b}) + {c}"))?,
        (name, _) => op
            .inputs([ty; 2])
            .map(|[a, b]| format!("divide<{}, {}>({a}, {b}, {line})", operand_type(ty), name == "rem"))?,
    };
    op.write(&value)
}

/// Takes a type, and gives the C++ type of that sign and of this many bits.
fn part_type(op: &mut Operation, bits: u32) -> Option<String> {
    op.one_of(&["s32", "u32"]).map(|ty| format!("{}{bits}", &ty[..1]))
}

pub(super) fn dot(op: &mut Operation) -> Option<String> {
    let has_halves = op.opcode == "dp2a";
    let (first, second) = (part_type(op, if has_halves { 16 } else { 8 })?, part_type(op, 8)?);
    let shift = if has_halves && op.one_of(&["lo", "hi"])? == "hi" { 16 } else { 0 };
    let [a, b, c] = op.inputs([Type::U32; 3])?;
    op.write(&format!("dot<{first}, {second}>({a}, {b} >> {shift}, {c})"))
}

/// The instructions on all bytes or both halves of a word. An operand that picks some of them is not a known name.
pub(super) fn video(op: &mut Operation, bits: u32) -> Option<String> {
    let name = &op.opcode[..op.opcode.len() - 1];
    let result = if name == "vset" { format!("u{bits}") } else { part_type(op, bits)? };
    let (first, second) = (part_type(op, bits)?, part_type(op, bits)?);
    let each = match name {
        "vadd" => "a + b",
        "vsub" => "a - b",
        "vavrg" => "(a + b + (a + b >= 0)) >> 1",
        "vabsdiff" => "s32(distance(a, b))",
        "vmin" => "smaller(a, b)",
        "vmax" => "larger(a, b)",
        _ => &format!("a {} b", op.take(operator)?),
    };
    let ([a, b, c], saturates, accumulates) = (op.inputs([Type::U32; 3])?, op.has("sat"), op.has("add"));
    op.write(&format!(
        "each_part<{result}, {first}, {second}>({a}, {b}, {c}, {saturates}, {accumulates}, [](s32 a, s32 b) {{ return {each}; }})"
    ))
}
