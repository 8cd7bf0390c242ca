//! Brings each address into one of two forms: a place in a variable that is proved valid here, or a register plus a small
//! number, which is checked when the kernel runs.

use crate::Refusal;
use crate::allowed::AddressUse;
use crate::code::{Code, Step, named};
use crate::lines::Files;
use crate::regions::{Extent, Region, Regions};
use crate::registers::bits;
use cuda_ptx::{Operand, Space};

/// Larger offsets are added in a register, so that a check and its access cannot wrap differently.
const MAX_OFFSET: u64 = 1 << 23;

pub(crate) fn normalize(code: &mut Code, regions: &Regions, files: &Files) -> Result<(), Refusal> {
    for at in 0..code.blocks.len() {
        let mut steps = Vec::new();
        for mut step in std::mem::take(&mut code.blocks[at].steps) {
            for used in step.effect.uses.clone() {
                if let Some(register) =
                    compute(&step, &used, code, regions, &mut steps).map_err(|it| files.refusal(&step.line, it))?
                {
                    step.instruction.operands[used.operand] = Operand::Address(vec![register]);
                }
            }
            steps.push(step);
        }
        code.blocks[at].steps = steps;
    }
    Ok(())
}

fn is_valid(region: &Region, offset: i64, used: &AddressUse) -> bool {
    let (Extent::Fixed(size), Ok(offset)) = (region.extent, u64::try_from(offset)) else { return false };
    let is_aligned = region.alignment.is_multiple_of(used.alignment) && offset % used.alignment == 0;
    used.space.is_some() && region.permits(used) && is_aligned && offset + used.size <= size
}

/// If the address is in neither form, adds the steps that put it in a register, and returns that.
fn compute(
    step: &Step,
    used: &AddressUse,
    code: &mut Code,
    regions: &Regions,
    steps: &mut Vec<Step>,
) -> Result<Option<Operand>, String> {
    let (name, offset) = step.address(used);
    let region = regions.variable(name).map(|index| &regions.all[index]);
    let size = match (code.registers.get(name).filter(|ty| ty.is_integer()).map(|ty| ty.size()), region) {
        (_, Some(region)) if is_valid(region, offset, used) => return Ok(None),
        (Some(4), _) if !matches!(used.space, None | Some(Space::Global)) => 4,
        (Some(8), _) | (_, Some(_)) => 8,
        _ if name.is_empty() => 8,
        _ => return Err("an address of this kind cannot be guarded: hold it in a 64-bit integer register".into()),
    };
    if code.registers.contains_key(name) && offset.unsigned_abs() < MAX_OFFSET {
        return Ok(None);
    }
    let (start, sum) = (named(&code.register(bits(size))), named(&code.register(bits(size))));
    let first = match region {
        Some(region) if used.space.is_none() => format!("cvta{}.u64", region.space),
        _ => format!("mov.b{}", 8 * size),
    };
    let source = if name.is_empty() { Operand::Integer(0) } else { named(name) };
    steps.push(Step::arithmetic(&first, [start.clone(), source], &step.line));
    steps.push(Step::arithmetic(
        &format!("add.s{}", 8 * size),
        [sum.clone(), start, Operand::Integer(offset)],
        &step.line,
    ));
    Ok(Some(sum))
}
