//! Floating-point arithmetic.

use super::fusing;
use crate::translate::operation::Operation;
use cuda_ptx::Type;

/// The C++ format of a floating-point type, and whether the type is a pair.
pub(super) fn format(ty: Type) -> Option<(&'static str, bool)> {
    let name = ty.name().trim_end_matches("x2");
    ["f16", "bf16", "f32", "f64", "e4m3", "e5m2"].contains(&name).then_some((name, name != ty.name()))
}

/// Takes any of these flags, and gives C++ for their union with `rounding`.
pub(super) fn mode(op: &mut Operation, rounding: Option<&str>, flags: &[&str]) -> String {
    let present = flags.iter().filter(|flag| op.has(flag));
    present.fold(rounding.unwrap_or("rn").into(), |mode, flag| format!("{mode} | {flag}"))
}

pub(super) fn rounding<'a>(op: &mut Operation<'a, '_>) -> Option<&'a str> {
    op.one_of(&["rn", "rz", "rm", "rp"])
}

/// Calls a function of `floats.h`, for each half if `ty` is a pair.
pub(super) fn apply(name: &str, ty: Type, mode: &str, inputs: &[String]) -> Option<String> {
    let (format, is_pair) = format(ty).filter(|(format, _)| !format.starts_with('e'))?;
    let call = |part: fn(&String) -> String| {
        format!("{name}<{format}, {mode}>({})", inputs.iter().map(part).collect::<Vec<_>>().join(", "))
    };
    Some(match is_pair {
        true => format!("({} | u32({}) << 16)", call(|x| format!("u16({x})")), call(|x| format!("{x} >> 16"))),
        false => call(String::clone),
    })
}

pub(super) fn arithmetic(op: &mut Operation) -> Option<String> {
    let (ty, rounding) = (op.ty()?, rounding(op));
    // `div.full` is allowed an error that the exact quotient is within.
    let (is_approximate, _) = (op.has("approx"), op.opcode == "div" && op.has("full"));
    let (name, count, flags): (_, _, &[_]) = match op.opcode {
        "add" | "sub" | "mul" if !is_approximate => (op.opcode, 2, &["ftz", "sat"]),
        "fma" | "mad" if !is_approximate => ("fma", 3, &["ftz", "sat", "relu"]),
        "abs" | "neg" if !is_approximate => (op.opcode, 1, &["ftz"]),
        "min" | "max" if !is_approximate => (op.opcode, 2, &["ftz", "NaN", "xorsign"]),
        "copysign" if !is_approximate => (op.opcode, 2, &[]),
        "div" => (op.opcode, 2, &["ftz"]),
        "rcp" | "sqrt" => (op.opcode, 1, &["ftz"]),
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" if is_approximate => (op.opcode, 1, &["ftz"]),
        _ => return None,
    };
    let mode = mode(op, rounding, flags);
    if op.operands.len() != count + 1 || mode.contains("xorsign") && !op.has("abs") {
        return None;
    }
    let inputs = (1..=count).map(|index| op.read(index, ty)).collect::<Option<Vec<_>>>()?;
    let name = if is_approximate { &format!("{name}_approx") } else { name };
    let value = apply(name, ty, &mode, &inputs)?;
    match op.opcode {
        "mul" if rounding.is_none() => fusing::product(op, ty, &mode, &inputs, &value),
        "add" | "sub" if rounding.is_none() => {
            fusing::sum(op, ty, &mode, &inputs).or(Some(value)).and_then(|it| op.write(&it))
        }
        "neg" => fusing::copy(op, &value, true),
        _ => op.write(&value),
    }
}
