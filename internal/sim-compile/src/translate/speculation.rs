//! Finds the values that nvcc may have loaded of its own accord, so that the checker does not blame the source for them.
//!
//! The optimiser widens neighbouring loads to a vector, and leaves the extra parts unused. It also turns `if (c) x = v;`
//! into a load of `v` and a selection, where it can prove that the address of `v` is valid.

use cuda_ptx::{Instruction, Operand, Statement};
use std::collections::{HashMap, HashSet};

/// Instructions that only compute their results from their operands.
const PURE: &str = "abs add and bfe cvt div fma mad max min mov mul neg not or prmt selp setp shl shr sub xor";

/// Where one function's registers are read, by their names in the PTX.
#[derive(Default)]
pub(super) struct Reads<'a> {
    all: HashSet<&'a str>,
    /// The registers that can take effect with no selection on the way.
    unconditional: HashSet<&'a str>,
}

fn names(operand: &Operand) -> Vec<&str> {
    match operand {
        Operand::Name(name) | Operand::Not(name) | Operand::Offset(name, _) => vec![name],
        Operand::Address(parts) | Operand::Vector(parts) | Operand::List(parts) => {
            parts.iter().flat_map(names).collect()
        }
        Operand::Pair(pair) => pair.iter().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

impl<'a> Reads<'a> {
    pub fn new(body: &'a [Statement]) -> Self {
        let (mut reads, mut inputs) = (Self::default(), HashMap::new());
        reads.add(body, &mut inputs);
        let mut pending: Vec<_> = reads.unconditional.iter().copied().collect();
        while let Some(register) = pending.pop() {
            let inputs = inputs.remove(register).unwrap_or_default();
            pending.extend(inputs.into_iter().filter(|input| reads.unconditional.insert(input)));
        }
        reads
    }

    /// `inputs` gets, for each register, those that it always depends on.
    fn add(&mut self, statements: &'a [Statement], inputs: &mut HashMap<&'a str, Vec<&'a str>>) {
        for statement in statements {
            let Instruction { guard, opcode, modifiers, operands, .. } = match statement {
                Statement::Instruction(instruction) => instruction,
                Statement::Block(inner) => {
                    self.add(inner, inputs);
                    continue;
                }
                _ => continue,
            };
            let is_pure = PURE.split(' ').any(|pure| pure == opcode);
            let (results, sources) = operands.split_at(operands.len().min(usize::from(is_pure || opcode == "ld")));
            self.all.extend(sources.iter().chain(guard).flat_map(names));
            self.unconditional.extend(guard.iter().chain(sources.iter().filter(|_| !is_pure)).flat_map(names));
            let always_used = match &**opcode {
                "selp" => sources.get(2..).unwrap_or_default(),
                // Either side of `&&` or `||` can decide alone.
                "and" | "or" if modifiers.iter().any(|it| it == "pred") => &[],
                _ => sources,
            };
            for result in results.iter().flat_map(names) {
                inputs.entry(result).or_default().extend(always_used.iter().flat_map(names));
            }
        }
    }

    pub fn is_read(&self, register: &str) -> bool {
        self.all.contains(register)
    }

    pub fn is_unconditional(&self, register: &str) -> bool {
        self.unconditional.contains(register)
    }
}
