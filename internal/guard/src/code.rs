//! A kernel as a flat list of basic blocks, in which every name has one meaning.

use crate::allowed::{AddressUse, Effect, Kind};
use crate::lines::Line;
use cuda_ptx::{Instruction, Operand, Type, Variable};
use std::collections::{BTreeMap, HashMap, HashSet};

/// Part of every name that the rewriter makes. PTX that has it already is refused, so no name can clash.
pub(crate) const MARK: &str = "$guard";
/// Stands for the flag that `add.cc` sets and `addc` reads, so that passes treat it as a register.
pub(crate) const CARRY: &str = "%carry$guard";

#[derive(Default)]
pub(crate) struct Code {
    pub blocks: Vec<Block>,
    pub registers: BTreeMap<String, Type>,
    /// Every parameter and variable that the kernel names, by its name here. Each keeps its original symbol.
    pub variables: BTreeMap<String, Variable>,
    /// The names of the kernel's parameters, in order.
    pub parameters: Vec<String>,
    serial: u32,
}

/// Only its first step can be jumped to, and only its last can jump.
#[derive(Default)]
pub(crate) struct Block {
    pub label: Option<String>,
    /// Whether it heads a loop that ptxas must not unroll.
    pub is_rolled: bool,
    pub steps: Vec<Step>,
}

/// An allowed instruction.
///
/// Two are not PTX. `trap` has the fault's [`Action`](crate::Action) as its modifier, and `call` is a `printf`, with its
/// result and the addresses of its format and of its arguments.
pub(crate) struct Step {
    pub instruction: Instruction,
    pub line: Line,
    pub effect: Effect,
}

impl Code {
    /// A name that nothing else has.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{MARK}_{}", self.serial)
    }

    pub fn register(&mut self, ty: Type) -> String {
        let name = self.fresh("%t");
        self.registers.insert(name.clone(), ty);
        name
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.iter().flat_map(|block| &block.steps)
    }

    /// The steps that read each name.
    pub fn readers(&self) -> HashMap<&str, Vec<&Step>> {
        let mut readers = HashMap::<_, Vec<_>>::new();
        self.steps().for_each(|step| step.reads().iter().for_each(|&it| readers.entry(it).or_default().push(step)));
        readers
    }

    /// The names that any step reads, for a pass that goes on to change the steps.
    pub fn names_read(&self) -> HashSet<String> {
        self.steps().flat_map(Step::reads).map(String::from).collect()
    }

    pub fn start_block(&mut self, label: Option<String>) {
        self.blocks.push(Block { label, ..Block::default() });
    }

    /// Adds a step at the end, unless nothing can reach it.
    pub fn push(&mut self, step: Step) {
        match self.blocks.last().and_then(|block| block.steps.last()) {
            Some(last) if last.ends_flow() => return,
            Some(last) if last.target().is_some() => self.start_block(None),
            _ => {}
        }
        if let Some(block) = self.blocks.last_mut() {
            block.steps.push(step);
        }
    }
}

/// Adds the registers and variables in `operand`, without selectors such as `.b0`.
fn names<'a>(operand: &'a Operand, found: &mut Vec<&'a str>) {
    match operand {
        Operand::Name(name) | Operand::Not(name) | Operand::Offset(name, _) => {
            found.extend(name.split('.').next().filter(|&name| name != "_"));
        }
        Operand::Address(parts) | Operand::Vector(parts) | Operand::List(parts) => {
            parts.iter().for_each(|part| names(part, found));
        }
        Operand::Pair(pair) => pair.iter().for_each(|part| names(part, found)),
        _ => {}
    }
}

/// An instruction from its dotted name.
pub(crate) fn instruction(name: &str, operands: impl Into<Vec<Operand>>) -> Instruction {
    let mut parts = name.split('.').map(String::from);
    let opcode = parts.next().unwrap_or_default();
    Instruction { line: 0, guard: None, opcode, modifiers: parts.collect(), operands: operands.into() }
}

pub(crate) fn named(name: &str) -> Operand {
    Operand::Name(name.into())
}

impl Step {
    /// A step of the rewriter's own, which touches only registers.
    pub fn arithmetic(name: &str, operands: impl Into<Vec<Operand>>, line: &Line) -> Self {
        let effect = Effect { kind: Kind::Arithmetic, has_result: true, uses: Vec::new() };
        Self { instruction: instruction(name, operands), line: line.clone(), effect }
    }

    pub fn writes(&self) -> Vec<&str> {
        let mut found = Vec::new();
        self.instruction.operands.iter().take(self.effect.has_result.into()).for_each(|it| names(it, &mut found));
        found.extend(self.instruction.has("cc").then_some(CARRY));
        found
    }

    /// The names that it reads, with its predicate.
    pub fn reads(&self) -> Vec<&str> {
        let (Instruction { opcode, operands, guard, .. }, mut found) = (&self.instruction, Vec::new());
        operands.iter().skip(self.effect.has_result.into()).chain(guard).for_each(|it| names(it, &mut found));
        found.extend(matches!(&**opcode, "addc" | "subc" | "madc").then_some(CARRY));
        found
    }

    /// The name and the number that an address is the sum of. The name is empty in an absolute address.
    pub fn address(&self, used: &AddressUse) -> (&str, i64) {
        match self.instruction.operands.get(used.operand) {
            Some(Operand::Address(parts)) => match &parts[..] {
                [Operand::Name(name)] => (name, 0),
                [Operand::Offset(name, offset)] => (name, *offset),
                [Operand::Integer(address)] => ("", *address),
                _ => ("", 0),
            },
            _ => ("", 0),
        }
    }

    /// The label of a branch.
    pub fn target(&self) -> Option<&str> {
        let [Operand::Name(label)] = &self.instruction.operands[..] else { return None };
        (self.instruction.opcode == "bra").then_some(label)
    }

    /// Whether the next step never runs after this one.
    pub fn ends_flow(&self) -> bool {
        self.instruction.guard.is_none() && matches!(&*self.instruction.opcode, "bra" | "ret" | "trap")
    }
}
