//! Comparisons and selections.

use super::floats::{format, mode};
use crate::translate::operation::Operation;
use cuda_ptx::Type;

/// The C++ operator for a comparison of integers.
pub(super) fn operator(name: &str) -> Option<&'static str> {
    Some(match name {
        "eq" => "==",
        "ne" => "!=",
        "lt" | "lo" => "<",
        "le" | "ls" => "<=",
        "gt" | "hi" => ">",
        "ge" | "hs" => ">=",
        _ => return None,
    })
}

/// C++ that compares the floats `a` and `b`. A comparison that ends in `u` also holds if either is NaN.
fn float_test(name: &str) -> Option<&'static str> {
    Some(match name {
        "eq" => "a == b",
        "ne" => "a < b || a > b",
        "lt" => "a < b",
        "le" => "a <= b",
        "gt" => "a > b",
        "ge" => "a >= b",
        "equ" => "!(a < b || a > b)",
        "neu" => "a != b",
        "ltu" => "!(a >= b)",
        "leu" => "!(a > b)",
        "gtu" => "!(a <= b)",
        "geu" => "!(a < b)",
        "num" => "a == a && b == b",
        "nan" => "a != a || b != b",
        _ => return None,
    })
}

pub(super) fn compare(op: &mut Operation) -> Option<String> {
    let result = if op.opcode == "set" { op.ty()? } else { Type::Pred };
    let ty = op.ty()?;
    let (a, b, is_pair) = (op.read(1, ty)?, op.read(2, ty)?, format(ty).is_some_and(|format| format.1));
    // `low` is the outcome. `high` is that for a pair's upper halves, or else the opposite.
    let mut code = if let Some((format, _)) = format(ty) {
        let (test, mode) = (op.take(float_test)?, mode(op, None, &["ftz"]));
        let outcome = |name: &str, shift: u32| {
            let value = |bits: &str| format!("value<{format}, {mode}>({bits} >> {shift})");
            format!("bool {name}; {{ auto a = {}, b = {}; {name} = {test}; }} ", value(&a), value(&b))
        };
        outcome("low", 0) + &if is_pair { outcome("high", 16) } else { "bool high = !low; ".into() }
    } else {
        format!("bool low = {a} {} {b}, high = !low; ", op.take(operator).filter(|_| ty.is_integer())?)
    };
    if let Some(logic) = op.one_of(&["and", "or", "xor"]) {
        let other = op.read(3, Type::Pred)?;
        code += &format!("low = low {logic} {other}; high = high {logic} {other}; ");
    }
    if result == Type::Pred {
        return Some(code + &op.write_pair("low", "high")?);
    }
    let all_bits = if is_pair { "0xffffu" } else { "~0u" };
    let yes = format(result).map_or(all_bits.into(), |(format, _)| format!("u32({format}::one)"));
    Some(code + &op.write(&format!("(low ? {yes} : 0) | ({is_pair} && high ? {yes} << 16 : 0)"))?)
}

pub(super) fn select(op: &mut Operation) -> Option<String> {
    let ty = op.ty()?;
    let deciding = if op.opcode == "slct" { op.ty()? } else { Type::Pred };
    let [a, b, c] = op.inputs([ty, ty, deciding])?;
    let condition = match deciding {
        Type::Pred => c,
        Type::S32 => format!("{c} >= 0"),
        Type::F32 => format!("value<f32, {}>({c}) >= 0", mode(op, None, &["ftz"])),
        _ => return None,
    };
    op.write(&format!("{condition} ? {a} : {b}"))
}

pub(super) fn classify(op: &mut Operation) -> Option<String> {
    let ty = op.ty()?;
    let ((format, _), [a]) = (format(ty)?, op.inputs([ty])?);
    let test = op.take(|class| match class {
        "finite" => Some("size < F::infinity"),
        "infinite" => Some("size == F::infinity"),
        "number" => Some("size <= F::infinity"),
        "notanumber" => Some("size > F::infinity"),
        // PTX counts the zeros as normal.
        "normal" => Some("size == 0 || (size >= F::unit && size < F::infinity)"),
        "subnormal" => Some("size != 0 && size < F::unit"),
        _ => None,
    })?;
    Some(format!("using F = {format}; u64 size = magnitude<F>({a}); {}", op.write(test)?))
}
