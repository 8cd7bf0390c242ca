//! Logic, shifts, fields of bits, and moves.

use crate::translate::operation::{Operation, operand_type, parts, register_type};
use cuda_ptx::{Operand, Type, Type::U32};

const PERMUTATIONS: [&str; 6] = ["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"];

pub(super) fn logic(op: &mut Operation) -> Option<String> {
    let ty = op.ty().filter(|&ty| ty.is_integer() || ty == Type::Pred)?;
    let value = match op.opcode {
        "and" => op.inputs([ty; 2])?.join(" & "),
        "or" => op.inputs([ty; 2])?.join(" | "),
        "xor" => op.inputs([ty; 2])?.join(" ^ "),
        "not" if ty != Type::Pred => op.inputs([ty]).map(|[a]| format!("~{a}"))?,
        "not" | "cnot" => op.inputs([ty]).map(|[a]| format!("!{a}"))?,
        "shl" => format!("shift_left({})", op.inputs([ty, U32])?.join(", ")),
        "shr" => format!("shift_right({})", op.inputs([ty, U32])?.join(", ")),
        "lop3" => format!("look_up_bits({})", op.inputs([U32; 4])?.join(", ")),
        "prmt" => {
            let mode = op.take(|name| PERMUTATIONS.iter().position(|&known| known == name)).map_or(0, |at| at + 1);
            format!("permute({}, {mode})", op.inputs([U32; 3])?.join(", "))
        }
        _ => {
            let [low, high, count] = op.inputs([U32; 3])?;
            let (both, count) = (format!("(u64({high}) << 32 | {low})"), limited(op, &count)?);
            if op.one_of(&["l", "r"])? == "l" {
                format!("{both} << {count} >> 32")
            } else {
                format!("{both} >> {count}")
            }
        }
    };
    op.write(&value)
}

/// A count of bits in a word, which the instruction clamps or wraps.
fn limited(op: &mut Operation, count: &str) -> Option<String> {
    Some(if op.one_of(&["clamp", "wrap"])? == "clamp" {
        format!("smaller({count}, 32u)")
    } else {
        format!("{count} % 32")
    })
}

/// The one form of `vshl` and `vshr` that CUB uses.
pub(super) fn shift_and_add(op: &mut Operation) -> Option<String> {
    let [a, count, c] = op.inputs([U32; 3]).filter(|_| ["u32", "u32", "u32", "add"].iter().all(|it| op.has(it)))?;
    let (operator, count) = (if op.opcode == "vshl" { "<<" } else { ">>" }, limited(op, &count)?);
    op.write(&format!("(u64({a}) {operator} {count}) + {c}"))
}

pub(super) fn fields(op: &mut Operation) -> Option<String> {
    let ty = op.ty().filter(|ty| ty.is_integer())?;
    let value = match op.opcode {
        "popc" => format!("__builtin_popcountl({})", op.inputs([ty])?[0]),
        "clz" => format!("leading_zeros({})", op.inputs([ty])?[0]),
        "brev" => format!("reverse_bits({})", op.inputs([ty])?[0]),
        "bfind" => format!("find_bit({}, {})", op.inputs([ty])?[0], op.has("shiftamt")),
        "fns" => format!("find_nth_bit({})", op.inputs([U32; 3])?.join(", ")),
        "bfe" => format!("extract_field({})", op.inputs([ty, U32, U32])?.join(", ")),
        "bfi" => format!("insert_field({})", op.inputs([ty, ty, U32, U32])?.join(", ")),
        "szext" => {
            op.inputs([ty, U32]).and_then(|[a, n]| Some(format!("extract_field({a}, 0, {})", limited(op, &n)?)))?
        }
        _ => {
            let ([start, length], limit) = (op.inputs([U32; 2])?, limited(op, "count")?);
            format!(
                "[](u32 count) {{ return low_bits({limit}); }}({length}) << [](u32 count) {{ return {limit}; }}({start})"
            )
        }
    };
    op.write(&value)
}

/// A move, which may pack a vector into one register or unpack it.
pub(super) fn mov(op: &mut Operation) -> Option<String> {
    let (ty, [target, source]) = (op.ty()?, op.operands) else { return None };
    let count = parts(target).len().max(parts(source).len()) as u64;
    let bits = (8 * ty.size()).checked_div(count)?;
    let part = if count == 1 { ty } else { Type::named(&format!("b{bits}"))? };
    match (target, source) {
        (Operand::Vector(targets), _) => {
            let whole = op.value(source, ty)?;
            let unpack = |(n, target)| op.assign(target, &format!("{}(whole >> {})", operand_type(part), n * bits));
            Some(format!("auto whole = {whole}; {}", (0..).zip(targets).map(unpack).collect::<Option<String>>()?))
        }
        (_, Operand::Vector(sources)) => {
            let pack =
                |(n, source)| Some(format!("{}({}) << {}", register_type(ty), op.value(source, part)?, n * bits));
            let packed = (0..).zip(sources).map(pack).collect::<Option<Vec<_>>>()?;
            op.write(&packed.join(" | "))
        }
        _ => op.value(source, ty).and_then(|value| super::fusing::copy(op, &value, false)),
    }
}
