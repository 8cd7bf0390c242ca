//! Finds the values that nvcc may have loaded of its own accord, so that the checker does not blame the source for them.
//!
//! The optimiser widens neighbouring loads to a vector, and leaves the extra parts unused. Where it can prove an address
//! valid, it also loads ahead of the source's condition: it selects the value afterwards, or branches around its use.

use cuda_ptx::{Instruction, Operand, Statement};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Instructions that only compute their results from their operands.
const PURE: &str = "abs add and bfe cvt cvta div fma mad max min mov mul neg not or prmt selp setp shl shr sub xor";
/// Instructions and modifiers by which other threads may run, or be ordered with this one.
const SYNCHRONIZING: &str = "acquire activemask atom bar barrier call cp elect fence ldmatrix match mbarrier membar mma \
    movmatrix nanosleep red redux relaxed release shfl stmatrix volatile vote wmma";
/// A load that was moved ahead of a branch is at most this many instructions before it. The limit keeps the search linear.
const MAX_LEAD: usize = 256;

/// How one function's instructions pass values on. A register has its name in the PTX, and an instruction its position.
#[derive(Default)]
pub(super) struct Dataflow<'a> {
    /// For each instruction, its results if it is pure.
    results: Vec<Option<Vec<&'a str>>>,
    /// For each register that is read, the instructions that need it whatever their other operands are.
    readers: HashMap<&'a str, Vec<usize>>,
    /// The registers that can take effect with no selection on the way.
    unconditional: HashSet<&'a str>,
    /// The instructions that follow a label or a branch.
    block_starts: BTreeSet<usize>,
    synchronizing: BTreeSet<usize>,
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

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

impl<'a> Dataflow<'a> {
    pub fn new(body: &'a [Statement]) -> Self {
        let (mut flow, mut inputs) = (Self::default(), HashMap::new());
        flow.add(body, &mut inputs);
        let mut pending: Vec<_> = flow.unconditional.iter().copied().collect();
        while let Some(register) = pending.pop() {
            let inputs = inputs.remove(register).unwrap_or_default();
            pending.extend(inputs.into_iter().filter(|input| flow.unconditional.insert(input)));
        }
        flow
    }

    /// `inputs` gets, for each register, those that it always depends on.
    fn add(&mut self, statements: &'a [Statement], inputs: &mut HashMap<&'a str, Vec<&'a str>>) {
        for statement in statements {
            match statement {
                Statement::Instruction(instruction) => self.add_instruction(instruction, inputs),
                Statement::Block(inner) => self.add(inner, inputs),
                Statement::Label(_) => _ = self.block_starts.insert(self.results.len()),
                _ => {}
            }
        }
    }

    fn add_instruction(&mut self, instruction: &'a Instruction, inputs: &mut HashMap<&'a str, Vec<&'a str>>) {
        let (Instruction { guard, opcode, modifiers, operands, .. }, position) = (instruction, self.results.len());
        let is_pure = guard.is_none() && is_among(PURE, opcode);
        let (results, sources) = operands.split_at(operands.len().min(usize::from(is_pure || opcode == "ld")));
        let needed = match &**opcode {
            "selp" => sources.get(2..).unwrap_or_default(),
            // Either side of `&&` or `||` can decide alone.
            "and" | "or" if modifiers.iter().any(|it| it == "pred") => &[],
            _ => sources,
        };
        let needed: Vec<_> = needed.iter().chain(guard).flat_map(names).collect();
        sources.iter().flat_map(names).for_each(|name| _ = self.readers.entry(name).or_default());
        needed.iter().for_each(|name| self.readers.entry(name).or_default().push(position));

        let results: Vec<_> = results.iter().flat_map(names).collect();
        match is_pure {
            true => results.iter().for_each(|result| inputs.entry(result).or_default().extend(&needed)),
            false => self.unconditional.extend(needed),
        }
        self.results.push(is_pure.then_some(results));
        self.block_starts.extend(is_among("bra brx", opcode).then_some(position + 1));
        self.synchronizing
            .extend(modifiers.iter().chain([opcode]).any(|it| is_among(SYNCHRONIZING, it)).then_some(position));
    }

    pub fn is_read(&self, register: &str) -> bool {
        self.readers.contains_key(register)
    }

    pub fn is_unconditional(&self, register: &str) -> bool {
        self.unconditional.contains(register)
    }

    pub fn synchronizes(&self, position: usize) -> bool {
        self.synchronizing.contains(&position)
    }

    /// If the value that the load at `load` puts in `register` is first needed behind a branch, the instructions that need
    /// it there. It gives `None` if the thread may synchronize before one, since nvcc moves no load across that.
    pub fn later_uses(&self, load: usize, register: &'a str) -> Option<BTreeSet<usize>> {
        let end = *self.block_starts.range(load + 1..load + MAX_LEAD).next()?;
        let limit = self.synchronizing.range(load..).next().copied().unwrap_or(usize::MAX);
        let (mut uses, mut seen, mut pending) = (BTreeSet::new(), HashSet::new(), vec![register]);
        while let Some(register) = pending.pop() {
            for &reader in self.readers.get(register).into_iter().flatten() {
                if reader <= load || reader > limit {
                    return None;
                } else if reader >= end {
                    uses.insert(reader);
                } else if seen.insert(reader) {
                    pending.extend(self.results[reader].as_ref()?);
                }
            }
        }
        Some(uses)
    }
}
