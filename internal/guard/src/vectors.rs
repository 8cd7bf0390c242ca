//! Cuts the unused end off a vector load.
//!
//! nvcc loads three neighbours as a vector of four where it knows them to be aligned, even at the end of an array. That is no
//! mistake of the source's, so it must not be a fault.

use crate::allowed::{self, Kind};
use crate::code::{Code, Step};
use cuda_ptx::{Operand, Space};
use std::collections::HashSet;

pub(crate) fn trim_loads(code: &mut Code) {
    let read = code.names_read();
    for block in &mut code.blocks {
        let steps = std::mem::take(&mut block.steps).into_iter();
        block.steps = steps.flat_map(|step| pieces(&step, &read).unwrap_or_else(|| vec![step])).collect();
    }
}

/// The loads of just the elements up to the last that is `read`, if that leaves any out.
fn pieces(step: &Step, read: &HashSet<String>) -> Option<Vec<Step>> {
    let ([Operand::Vector(parts), _], [used]) = (&step.instruction.operands[..], &step.effect.uses[..]) else {
        return None;
    };
    let (whole, (base, offset)) = (format!("v{}", parts.len()), step.address(used));
    let is_unused = |part: &&Operand| matches!(part, Operand::Name(it) if !it.contains('.') && !read.contains(it));
    let wanted = parts.len() - parts.iter().skip(1).rev().take_while(is_unused).count();
    let is_plain = step.effect.kind == Kind::Load && step.instruction.has(&whole) && used.space != Some(Space::Param);
    // One piece must not overwrite the address of the next.
    if !is_plain || wanted == parts.len() || base.is_empty() || step.writes().contains(&base) {
        return None;
    }
    let (mut steps, mut done) = (Vec::new(), 0);
    while done < wanted {
        let (count, mut instruction) = (1 << (wanted - done).ilog2(), step.instruction.clone());
        instruction.modifiers.retain(|it| *it != whole || count > 1);
        instruction.modifiers.iter_mut().filter(|it| **it == whole).for_each(|it| *it = format!("v{count}"));
        let result = if count > 1 { Operand::Vector(parts[done..done + count].into()) } else { parts[done].clone() };
        let offset = offset.wrapping_add((used.size as usize / parts.len() * done) as i64);
        instruction.operands = vec![result, Operand::Address(vec![Operand::Offset(base.into(), offset)])];
        steps.push(Step { effect: allowed::effect(&instruction).ok()?, instruction, line: step.line.clone() });
        done += count;
    }
    Some(steps)
}
