//! Two passes that let the trace follow every value through registers.

use crate::code::{CARRY, Code, Step, named};
use crate::lines::Line;
use cuda_ptx::{Operand, Space, Type};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Turns each local variable that is only ever loaded and stored whole into a register, and forgets unused ones. Most
/// parameters of inlined calls are of these two kinds.
pub(crate) fn promote_scalars(code: &mut Code) {
    let mut is_scalar: BTreeMap<String, bool> = BTreeMap::new();
    for step in code.steps() {
        let whole = whole_move(step, code).map(|found| found.0);
        for name in step.reads().into_iter().filter(|&name| code.variables.contains_key(name)) {
            *is_scalar.entry(name.into()).or_insert(true) &= whole == Some(name);
        }
    }
    let mut blocks = std::mem::take(&mut code.blocks);
    for step in blocks.iter_mut().flat_map(|block| &mut block.steps) {
        let Some((name, ty)) = whole_move(step, code).filter(|found| is_scalar.get(found.0) == Some(&true)) else {
            continue;
        };
        let (name, at) = (name.to_owned(), step.effect.uses[0].operand);
        step.instruction.operands[at] = named(&name);
        let mut new = Step::arithmetic(&format!("mov{ty}"), step.instruction.operands.clone(), &step.line);
        new.instruction.guard = step.instruction.guard.take();
        code.registers.insert(name, bits(ty.size()));
        *step = new;
    }
    code.blocks = blocks;
    code.variables.retain(|name, it| it.space != Space::Local || is_scalar.get(name) == Some(&false));
}

/// The untyped register of so many bytes, which are 4 or 8.
pub(crate) fn bits(size: u64) -> Type {
    if size == 4 { Type::B32 } else { Type::B64 }
}

/// If `step` copies all of a local variable to or from one register or number: the variable, and the type.
fn whole_move<'a>(step: &'a Step, code: &Code) -> Option<(&'a str, Type)> {
    let ([used], [space, ty], operands @ [_, _]) =
        (&step.effect.uses[..], &step.instruction.modifiers[..], &step.instruction.operands[..])
    else {
        return None;
    };
    let (name, ty) = (step.address(used), Type::named(ty).filter(|ty| matches!(ty.size(), 4 | 8))?);
    let variable = code.variables.get(name.0).filter(|it| it.space == Space::Local && space == "local")?;
    let fits = match &operands[1 - used.operand] {
        Operand::Name(data) => code.registers.get(data).is_some_and(|it| it.size() == ty.size()),
        data => matches!(data, Operand::Integer(_) | Operand::F32(_) | Operand::F64(_)),
    };
    let is_move = matches!(&*step.instruction.opcode, "ld" | "st");
    (is_move && fits && name.1 == 0 && variable.size() == Some(ty.size())).then_some((name.0, ty))
}

/// Starts the kernel by zeroing each register that it may read before it sets it.
///
/// ptxas may give such a register a different value at each use: one at the check, and another at the access.
pub(crate) fn zero_unset(code: &mut Code) {
    let line = Line::default();
    let mut steps = Vec::new();
    for name in live_at_entry(code) {
        let (register, zero) = (named(&name), Operand::Integer(0));
        steps.push(match code.registers.get(&name).map(|&ty| (ty, ty.size())) {
            None => Step::arithmetic("add.cc.u32", [named(&code.register(Type::B32)), zero.clone(), zero], &line),
            Some((Type::Pred, _)) => Step::arithmetic("mov.pred", [register, zero], &line),
            Some((_, 1)) => Step::arithmetic("cvt.u8.u16", [register, zero], &line),
            Some((_, 16)) => Step::arithmetic("mov.b128", [register, Operand::Vector(vec![zero; 2])], &line),
            Some((_, size)) => Step::arithmetic(&format!("mov.b{}", 8 * size), [register, zero], &line),
        });
    }
    // The first block has no label, so no loop comes back to it.
    code.blocks.iter_mut().take(1).for_each(|block| drop(block.steps.splice(..0, steps.drain(..))));
}

fn live_at_entry(code: &Code) -> Vec<String> {
    let labels: HashMap<_, _> =
        code.blocks.iter().zip(0..).filter_map(|(it, n)| Some((it.label.as_deref()?, n))).collect();
    let mut predecessors = vec![Vec::new(); code.blocks.len() + 1];
    // The blocks that certainly set each register, and those that read it before they do.
    let (mut setters, mut readers) = (HashSet::new(), BTreeMap::<&str, Vec<usize>>::new());
    for (n, block) in code.blocks.iter().enumerate() {
        if let Some(&target) = block.steps.last().and_then(|it| labels.get(it.target()?)) {
            predecessors[target].push(n);
        }
        if !block.steps.last().is_some_and(Step::ends_flow) {
            predecessors[n + 1].push(n);
        }
        for step in &block.steps {
            let reads = step.reads().into_iter().filter(|&it| it == CARRY || code.registers.contains_key(it));
            reads.filter(|&it| !setters.contains(&(it, n))).for_each(|it| readers.entry(it).or_default().push(n));
            setters.extend(step.writes().into_iter().filter(|_| step.instruction.guard.is_none()).map(|it| (it, n)));
        }
    }
    let mut visitor = vec![""; code.blocks.len()];
    readers.retain(|&register, pending| {
        while let Some(n) = pending.pop() {
            if std::mem::replace(&mut visitor[n], register) != register {
                pending.extend(predecessors[n].iter().filter(|&&before| !setters.contains(&(register, before))));
            }
        }
        visitor[0] == register
    });
    readers.into_keys().map(String::from).collect()
}
