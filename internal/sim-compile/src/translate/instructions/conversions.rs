//! `cvt`.

use super::floats::{format, mode, rounding};
use crate::translate::operation::{Operation, operand_type};
use cuda_ptx::Type;

pub(super) fn convert(op: &mut Operation) -> Option<String> {
    let (to, from) = (op.ty()?, op.ty()?);
    if op.has("pack") {
        return pack(op, to);
    }
    let to_whole = op.one_of(&["rni", "rzi", "rmi", "rpi"]).map(|name| &name[..2]);
    let rounding = to_whole.or_else(|| rounding(op)).or_else(|| op.one_of(&["rna"]).filter(|_| to == Type::Tf32));
    let (a, integer) = (op.read(1, from)?, operand_type(to));
    let value = match (format(to), format(from)) {
        (None, None) if to.is_integer() && from.is_integer() && rounding.is_none() => {
            if op.has("sat") {
                format!("saturate<{integer}>({a})")
            } else {
                format!("{integer}({a})")
            }
        }
        (None, Some((from, false))) if to.is_integer() => {
            // It saturates whether it is asked to or not.
            op.ignore(&["sat"]);
            format!("to_integer<{integer}, {from}, {}>({a})", mode(op, Some(to_whole?), &["ftz"]))
        }
        (None, Some(("f32", _))) if to == Type::Tf32 => {
            format!("to_tf32<{}>({a})", mode(op, Some(rounding?), &["relu", "satfinite"]))
        }
        (Some((to, false)), None) if from.is_integer() => {
            format!("from_integer<{to}, {}>({a})", mode(op, rounding, &["ftz", "sat"]))
        }
        (Some((to_format, is_pair)), Some((from_format, is_from_pair))) => {
            let mode = mode(op, rounding, &["ftz", "sat", "relu", "satfinite"]);
            let one =
                |bits: &str| format!("convert<{to_format}, {from_format}, {mode}, {}>({bits})", to_whole.is_some());
            let (high, low) = match (is_pair, is_from_pair) {
                (false, false) => return op.write(&one(&a)),
                (true, false) => (a, op.read(2, from)?),
                (true, true) => (format!("{a} >> {}", 4 * from.size()), a),
                (false, true) => return None,
            };
            format!("u32({}) << {} | {}", one(&high), 4 * to.size(), one(&low))
        }
        _ => return None,
    };
    op.write(&value)
}

/// Saturates two integers into the low parts of a word. Any higher parts come from a third operand.
fn pack(op: &mut Operation, to: Type) -> Option<String> {
    op.ignore(&["sat", "b32"]);
    let (part, bits) = (operand_type(to), 8 * Some(to.size()).filter(|&size| size <= 2 && to.is_integer())?);
    let (high, low) = (op.read(1, Type::S32)?, op.read(2, Type::S32)?);
    let rest = if bits == 8 { op.read(3, Type::U32)? } else { "0".into() };
    op.write(&format!(
        "{rest} << 16 | u32(u{bits}(saturate<{part}>({high}))) << {bits} | u{bits}(saturate<{part}>({low}))"
    ))
}
