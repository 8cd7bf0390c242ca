//! Fuses multiplications with additions where a GPU's assembler does.
//!
//! It fuses those that name no rounding, if nothing but such additions needs the product. Moves and negations may come
//! between them. So such a multiplication keeps its factors in two more registers, and an addition uses those.

use super::floats::apply;
use crate::translate::operation::{Operation, register_type};
use cuda_ptx::Type;
use std::collections::HashMap;

/// What a function does with one register.
#[derive(Default)]
pub(in crate::translate) struct Uses {
    pub reads: u32,
    pub writes: u32,
    /// How many of the reads are by additions that can fuse.
    sums: u32,
    /// The registers that get it, or its negative.
    copies: Vec<String>,
}

fn is_only_summed(register: &str, all: &HashMap<String, Uses>) -> bool {
    let mut pending = vec![register];
    while let Some(register) = pending.pop() {
        let Some(uses) = all.get(register) else { continue };
        let is_set_once = |copy: &String| all.get(copy).is_some_and(|it| it.writes == 1);
        if uses.reads != uses.sums + uses.copies.len() as u32 || !uses.copies.iter().all(is_set_once) {
            return false;
        }
        pending.extend(uses.copies.iter().map(String::as_str));
    }
    true
}

/// A statement that notes the result's factors. It must run before the result is stored.
fn keep(op: &mut Operation, product: (Type, String), [a, b]: [&str; 2]) -> Option<String> {
    let register = op.register(0).filter(|it| !op.is_guarded && is_only_summed(it, &op.body.all_uses))?;
    op.body.registers.extend(["a", "b"].map(|factor| (format!("{register}{factor}"), register_type(product.0))));
    op.body.products.insert(register.clone(), product);
    Some(format!("{register}a = {a}; {register}b = {b}; "))
}

/// Stores `value`, which is the product of `factors`.
pub(super) fn product(op: &mut Operation, ty: Type, mode: &str, factors: &[String], value: &str) -> Option<String> {
    let store = op.write(value)?;
    let kept = if mode.contains("sat") { None } else { keep(op, (ty, mode.into()), [&factors[0], &factors[1]]) };
    Some(kept.unwrap_or_default() + &store)
}

/// Stores `value`, which is the second operand or its negative.
pub(super) fn copy(op: &mut Operation, value: &str, negates: bool) -> Option<String> {
    let (Some(to), Some(from)) = (op.register(0), op.register(1)) else { return op.write(value) };
    let product = op.body.products.get(&from).cloned();
    let store = op.write(value)?;
    op.body.uses.entry(from.clone()).or_default().copies.push(to);
    let kept = product.and_then(|product| {
        let first = signed(format!("{from}a"), product.0, negates)?;
        keep(op, product, [&first, &format!("{from}b")])
    });
    Some(kept.unwrap_or_default() + &store)
}

/// The sum or difference as one `fma`, if an operand is a product that was kept.
pub(super) fn sum(op: &mut Operation, ty: Type, mode: &str, inputs: &[String]) -> Option<String> {
    let (kept, registers) = ((ty, mode.replace(" | sat", "")), [op.register(1), op.register(2)]);
    for register in registers.iter().flatten() {
        op.body.uses.entry(register.clone()).or_default().sums += 1;
    }
    let is_kept = |register: &&String| op.body.products.get(*register) == Some(&kept);
    let (index, product) = (0..2).find_map(|index| Some((index, registers[index].as_ref().filter(is_kept)?)))?;
    let term = |value: String, at: usize| signed(value, ty, op.opcode == "sub" && at == 1);
    let terms =
        [term(format!("{product}a"), index)?, format!("{product}b"), term(inputs[1 - index].clone(), 1 - index)?];
    apply("fma", ty, mode, &terms)
}

fn signed(value: String, ty: Type, negates: bool) -> Option<String> {
    if negates { apply("neg", ty, "rn", &[value]) } else { Some(value) }
}
