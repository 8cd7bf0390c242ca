//! One function: its scopes and names, and the walk over its statements.
//!
//! Every declaration moves to the top of the C++ function under a name of its own, since `goto` may not cross one.

use super::Globals;
use super::instructions::Uses;
use super::lines::Lines;
use super::names::{function_address, identifier, literal};
use super::operation::{Operation, register_type};
use super::speculation::Dataflow;
use super::{instructions, variables};
use cuda_ptx::{Function, Instruction, Space, Statement, Type, Variable};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// The labels at which a thread of a guarded kernel leaves after a fault.
const GUARD_EXITS: [&str; 2] = ["report$guard", "abandon$guard"];

pub(super) struct Translated {
    pub text: String,
    /// The functions that it calls, or takes the address of.
    pub callees: BTreeSet<String>,
    /// The static shared variables that it uses, with their sizes.
    pub shared: BTreeSet<(String, u64)>,
}

/// What a name stands for inside a function. Each has its C++ name.
#[derive(Clone)]
pub(super) enum Binding<'a> {
    Variable(&'a Variable, String),
    Label(String),
    BranchTargets(&'a [String]),
}

pub(super) struct Body<'a> {
    pub function: &'a Function,
    pub globals: &'a Globals<'a>,
    scopes: Vec<HashMap<&'a str, Binding<'a>>>,
    /// Makes names differ.
    pub serial: u32,
    pub lines: Lines,
    /// The C++ type of each register that is used.
    pub registers: BTreeMap<String, &'static str>,
    declarations: String,
    code: String,
    /// The C++ names of the local variables.
    pub frames: Vec<String>,
    /// Whether it has local memory from `alloca` too.
    pub allocates: bool,
    /// What the function does with each register: so far, and in all. A first pass finds the second.
    pub uses: HashMap<String, Uses>,
    pub all_uses: HashMap<String, Uses>,
    /// The registers that hold a product which an addition may fuse with, each with its type and modifiers.
    pub products: HashMap<String, (Type, String)>,
    pub flow: &'a Dataflow<'a>,
    /// How many instructions come before the one at hand.
    pub position: usize,
    /// By position, the checks of earlier loads that are made only once their values are needed.
    pub late_checks: HashMap<usize, String>,
    pub result: Translated,
}

pub(super) fn translate<'a>(function: &'a Function, globals: &'a Globals<'a>) -> Translated {
    let flow = Dataflow::new(function.body.as_deref().unwrap_or_default());
    let all_uses = Body::walk(function, globals, &flow, HashMap::new()).uses;
    let Body { registers, declarations, code, result, .. } = Body::walk(function, globals, &flow, all_uses);
    let registers: String = registers.iter().map(|(name, ty)| format!("{ty} {name} = 0;\n")).collect();
    let text = format!(
        "void {}(u64, void* const* arguments) {{\nconst Indices& in = cuda_sim_ptx_indices;\nbool carry = false;\nu64 epoch = 1;\n\
         {registers}{declarations}{code}}}\n",
        identifier(&function.name)
    );
    Translated { text, ..result }
}

fn has_alloca(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match statement {
        Statement::Instruction(instruction) => instruction.opcode == "alloca",
        Statement::Block(inner) => has_alloca(inner),
        _ => false,
    })
}

impl<'a> Body<'a> {
    fn walk(
        function: &'a Function,
        globals: &'a Globals<'a>,
        flow: &'a Dataflow<'a>,
        all_uses: HashMap<String, Uses>,
    ) -> Self {
        let result = Translated { text: String::new(), callees: BTreeSet::new(), shared: BTreeSet::new() };
        let (serial, lines, registers, declarations, code, frames, uses, products) = Default::default();
        let scopes = vec![HashMap::new()];
        let mut body = Self {
            function,
            globals,
            scopes,
            serial,
            lines,
            registers,
            declarations,
            code,
            frames,
            allocates: function.body.as_deref().is_some_and(has_alloca),
            uses,
            all_uses,
            products,
            flow,
            position: 0,
            late_checks: HashMap::new(),
            result,
        };
        let parameters = function.results.iter().chain(&function.parameters).enumerate();
        for (index, parameter) in parameters.filter(|(_, parameter)| parameter.space == Space::Param) {
            body.declarations += &format!("void* const argument{index} = arguments[{index}];\n");
            body.scopes[0].insert(&parameter.name, Binding::Variable(parameter, format!("argument{index}")));
        }
        body.block(function.body.as_deref().unwrap_or_default());
        body
    }

    fn block(&mut self, statements: &'a [Statement]) {
        let mut scope = HashMap::new();
        for statement in statements {
            self.serial += 1;
            scope.extend(match statement {
                Statement::Label(name) => Some((&**name, Binding::Label(format!("label{}", self.serial)))),
                Statement::BranchTargets(name, targets) => Some((&**name, Binding::BranchTargets(targets))),
                _ => None,
            });
        }
        self.scopes.push(scope);
        for statement in statements {
            match statement {
                Statement::Variable(variable) => self.declare(variable),
                Statement::Label(name) => {
                    self.products.clear();
                    self.code.extend(self.label(name).map(|label| label + ":;\n"));
                    self.code.extend(GUARD_EXITS.contains(&&**name).then_some("cudaSimLeaveEarly();\n"));
                }
                Statement::Instruction(instruction) => self.instruction(instruction),
                Statement::Block(inner) => self.block(inner),
                Statement::Location(location) => self.lines.advance(location, &self.globals.files),
                _ => {}
            }
        }
        self.scopes.pop();
    }

    /// A variable of a kind that is not supported stays unknown, so that its uses are refused.
    fn declare(&mut self, variable: &'a Variable) {
        self.serial += 1;
        let id = format!("v{}_", self.serial);
        match (variable.space, variable.size()) {
            (Space::Reg, _) if variable.vector.is_none() && variable.dimensions.is_empty() => {}
            (Space::Param | Space::Local, Some(size @ 1..)) => {
                self.declarations += &format!("alignas({}) u8 {id}[{size}];\n", variable.alignment());
                self.frames.extend((variable.space == Space::Local).then(|| id.clone()));
            }
            (Space::Shared, _) => self.declarations += &format!("static __thread u32 known_{id};\n"),
            _ => return,
        }
        self.scopes.last_mut().map(|scope| scope.insert(&variable.name, Binding::Variable(variable, id)));
    }

    fn instruction(&mut self, instruction: &'a Instruction) {
        let line = self.lines.line(instruction.line);
        let mut operation = Operation::new(self, instruction, &line);
        let guard = instruction.guard.as_ref().map(|guard| operation.value(guard, Type::Pred));
        let code = instructions::translate(&mut operation).filter(|_| operation.is_understood());
        let code = code.filter(|_| guard != Some(None)).unwrap_or_else(|| {
            let what = operation.lack.unwrap_or_else(|| format!("the PTX instruction `{}`", instruction.name()));
            format!("cudaSimRefuse({}, {line});", literal(format!("the simulator does not model {what}")))
        });
        self.code.extend(self.late_checks.remove(&self.position));
        self.code += &match guard.flatten() {
            Some(guard) => format!("if ({guard}) {{ {code} }}\n"),
            None => format!("{{ {code} }}\n"),
        };
        // A late check lapses here, since it would now meet accesses that are ordered after its load.
        self.code.extend(self.flow.synchronizes(self.position).then_some("++epoch;\n"));
        self.position += 1;
    }

    /// The innermost thing of this name. A register of a set such as `%r<4>` gets its number in its C++ name.
    pub fn find(&self, name: &str) -> Option<Binding<'a>> {
        let digits = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        self.scopes.iter().rev().find_map(|scope| {
            let in_set = |at: usize| match (scope.get(&name[..at])?, name[at..].parse::<u64>().ok()?) {
                (Binding::Variable(set, id), number) if number < set.count? => {
                    Some(Binding::Variable(set, format!("{id}{number}")))
                }
                _ => None,
            };
            let is_set = |binding: &Binding| matches!(binding, Binding::Variable(it, _) if it.count.is_some());
            scope.get(name).filter(|it| !is_set(it)).cloned().or_else(|| (digits..name.len()).find_map(in_set))
        })
    }

    pub fn label(&self, name: &str) -> Option<String> {
        if let Binding::Label(label) = self.find(name)? { Some(label) } else { None }
    }

    /// A register's C++ name and its type.
    pub fn register(&mut self, name: &str) -> Option<(String, Type)> {
        let Binding::Variable(variable @ Variable { space: Space::Reg, .. }, id) = self.find(name)? else {
            return None;
        };
        self.registers.insert(id.clone(), register_type(variable.ty));
        Some((id, variable.ty))
    }

    /// The variable of this name, in the function or else in the module.
    pub fn variable(&self, name: &str) -> Option<&'a Variable> {
        match self.find(name) {
            Some(Binding::Variable(variable, _)) => Some(variable),
            _ => self.globals.variables.get(name).copied(),
        }
    }

    /// C++ for the address of a variable in its own state space, or of a function.
    pub fn address_of(&mut self, name: &str) -> Option<(String, Option<Space>)> {
        let (variable, id) = match (self.find(name), self.globals.functions.get(name)) {
            (Some(Binding::Variable(variable, id)), _) => (variable, id),
            (_, Some(function)) => {
                self.result.callees.insert(function.name.clone());
                return self.globals.is_defined(function).then(|| (function_address(function), None));
            }
            _ => (*self.globals.variables.get(name)?, identifier(name)),
        };
        let address = match variable.space {
            Space::Param | Space::Local => format!("u64({id})"),
            _ => variables::address(variable, &id, self.globals)?,
        };
        let size = variable.size().filter(|_| variable.space == Space::Shared);
        self.result.shared.extend(size.map(|size| (name.into(), size)));
        Some((address, Some(variable.space)))
    }
}
