//! Flattens a kernel: inlines its calls, gives each scope's names their own spelling, and refuses what is not allowed.

use crate::allowed::{self, Effect, Kind};
use crate::code::{Code, Step, instruction, named};
use crate::lines::{Files, Line, Lines};
use crate::names::{Names, Scope};
use crate::{Refusal, printf};
use cuda_ptx::{Function, Instruction, Module, Operand, Space, Statement, Type};
use std::collections::HashMap;

/// Inlining can double a kernel at each level of calls, so it needs a limit.
const MAX_STATEMENTS: usize = 2_000_000;
/// Of calls and braces together. It keeps the recursion within the stack.
const MAX_DEPTH: usize = 100;

struct Inliner<'a> {
    files: &'a Files,
    functions: HashMap<&'a str, &'a Function>,
    names: Names<'a>,
    code: Code,
    /// The device functions that are being inlined, outermost first.
    calls: Vec<&'a str>,
    depth: usize,
    statements: usize,
}

/// One copy of a function.
struct Frame<'a> {
    scopes: Vec<Scope<'a>>,
    lines: Lines,
    /// Where `ret` goes, except in the kernel itself.
    end: Option<String>,
}

pub(crate) fn flatten<'a>(module: &'a Module, kernel: &'a Function, files: &'a Files) -> Result<Code, Refusal> {
    let functions = module.functions().filter(|it| it.body.is_some() && !it.is_kernel);
    let functions = functions.map(|it| (&*it.name, it)).collect();
    let (code, calls) = Default::default();
    let mut inliner = Inliner { files, functions, names: Names::new(module), code, calls, depth: 0, statements: 0 };
    let mut scope = Scope::default();
    for parameter in &kernel.parameters {
        let name = inliner.code.fresh(&parameter.name);
        scope.alias(&parameter.name, name.clone());
        inliner.code.variables.insert(name.clone(), parameter.clone());
        inliner.code.parameters.push(name);
    }
    inliner.code.start_block(None);
    inliner.function(kernel, Frame { scopes: vec![scope], lines: Lines::new(&Line::default()), end: None })?;
    inliner.names.add_pointees(&mut inliner.code);
    Ok(inliner.code)
}

impl<'a> Inliner<'a> {
    fn function(&mut self, function: &'a Function, mut frame: Frame<'a>) -> Result<(), Refusal> {
        self.block(function.body.as_deref().unwrap_or_default(), &mut frame)?;
        self.push(instruction("trap.unreachable", []), &frame.lines.current)?;
        self.code.start_block(frame.end);
        Ok(())
    }

    fn block(&mut self, statements: &'a [Statement], frame: &mut Frame<'a>) -> Result<(), Refusal> {
        (self.depth, self.statements) = (self.depth + 1, self.statements + statements.len() + 1);
        if self.depth > MAX_DEPTH || self.statements > MAX_STATEMENTS {
            let reason = format!(
                "with its calls inlined, the kernel is over {MAX_DEPTH} levels deep or {MAX_STATEMENTS} statements long: \
                 call fewer functions, or split the kernel"
            );
            return Err(self.files.refusal(&frame.lines.current, reason));
        }
        let mut scope = Scope::default();
        for statement in statements {
            if let Statement::Label(label) = statement {
                scope.alias(label, self.code.fresh(label));
            }
        }
        frame.scopes.push(scope);
        for statement in statements {
            match (statement, frame.scopes.last_mut()) {
                (Statement::Variable(variable), Some(scope)) => self.names.declare(variable, scope, &mut self.code),
                (Statement::Label(label), Some(scope)) => self.code.start_block(scope.aliased(label)),
                (Statement::Block(inner), _) => self.block(inner, frame)?,
                (Statement::Location(location), _) => frame.lines.advance(location, self.files),
                (Statement::Instruction(instruction), _) => self.instruction(instruction, frame)?,
                (Statement::Pragma(hints), _) if hints[..] == ["nounroll"] => {
                    self.code.blocks.last_mut().into_iter().for_each(|block| block.is_rolled = true);
                }
                _ => {}
            }
        }
        frame.scopes.pop();
        self.depth -= 1;
        Ok(())
    }

    fn push(&mut self, instruction: Instruction, line: &Line) -> Result<(), Refusal> {
        let effect = allowed::effect(&instruction).map_err(|reason| self.files.refusal(line, reason))?;
        self.code.push(Step { instruction, line: line.clone(), effect });
        Ok(())
    }

    fn rename(&mut self, operand: &Operand, frame: &Frame<'a>) -> Result<Operand, Refusal> {
        let renamed = self.names.rename(operand, &frame.scopes, &mut self.code);
        renamed.map_err(|reason| self.files.refusal(&frame.lines.current, reason))
    }

    fn instruction(&mut self, original: &'a Instruction, frame: &Frame<'a>) -> Result<(), Refusal> {
        let line = &frame.lines.current;
        let guard = original.guard.as_ref().map(|guard| self.rename(guard, frame)).transpose()?;
        let mut new = match (&*original.opcode, &frame.end) {
            ("call", _) => return self.call(original, guard, frame),
            // These only steer the caches.
            ("prefetch" | "prefetchu", _) => return Ok(()),
            ("ret", Some(end)) => instruction("bra", [named(end)]),
            ("ret" | "exit", _) => instruction("ret", []),
            ("trap" | "brkpt", _) => instruction("trap", []),
            _ => {
                // The instruction is the better reason to give, if both it and a name are refused.
                allowed::effect(original).map_err(|reason| self.files.refusal(line, reason))?;
                let operands = original.operands.iter().map(|it| self.rename(it, frame));
                instruction(&original.name(), operands.collect::<Result<Vec<_>, _>>()?)
            }
        };
        // These are promises that a kernel may break: `bra.uni` that a warp's lanes agree, `ld.lu` that nothing reads the bytes
        // again, and `ld.nc` that nothing writes them, so that ptxas may load an index once to check it and again to use it.
        new.modifiers.retain(|it| !matches!((&*original.opcode, &**it), ("bra", "uni") | ("ld", "lu" | "nc")));
        // A call's parameters have become local variables.
        let is_local = new.operands.iter().any(|operand| {
            let Operand::Address(parts) = operand else { return false };
            let [Operand::Name(name) | Operand::Offset(name, _)] = &parts[..] else { return false };
            self.code.variables.get(name).map_or(frame.end.is_some(), |it| it.space == Space::Local)
        });
        new.modifiers.iter_mut().filter(|it| is_local && it.starts_with("param")).for_each(|it| *it = "local".into());
        if let Some(mask) = allowed::warp_mask(&new) {
            self.check_mask(mask.clone(), guard.clone(), line)?;
        }
        self.push(Instruction { guard, ..new }, line)
    }

    /// A lane that is missing from its own mask would end the context. ptxas removes this check if the mask is full.
    fn check_mask(&mut self, mask: Operand, guard: Option<Operand>, line: &Line) -> Result<(), Refusal> {
        let [lane, absent] = [Type::B32; 2].map(|ty| named(&self.code.register(ty)));
        let (is_absent, zero) = (named(&self.code.register(Type::Pred)), Operand::Integer(0));
        self.push(instruction("mov.u32", [lane.clone(), named("%lanemask_eq")]), line)?;
        self.push(instruction("not.b32", [absent.clone(), mask]), line)?;
        self.push(instruction("and.b32", [absent.clone(), absent.clone(), lane]), line)?;
        let name = if guard.is_some() { "setp.ne.and.u32" } else { "setp.ne.u32" };
        let operands: Vec<_> = [is_absent.clone(), absent, zero].into_iter().chain(guard).collect();
        self.push(instruction(name, operands), line)?;
        self.push(Instruction { guard: Some(is_absent), ..instruction("trap.mask", []) }, line)
    }

    fn call(&mut self, call: &'a Instruction, guard: Option<Operand>, frame: &Frame<'a>) -> Result<(), Refusal> {
        let (line, files) = (&frame.lines.current, self.files);
        let refuse = |reason: &str| Err(files.refusal(line, reason.into()));
        let (mut callees, mut arguments) = (Vec::new(), Vec::new());
        for operand in &call.operands {
            match operand {
                Operand::List(list) => arguments.extend(list),
                other => callees.push(other),
            }
        }
        let [Operand::Name(name)] = callees[..] else {
            return refuse("a call through a pointer, or of a virtual function, cannot be guarded: call it by name");
        };
        let mut variables = Vec::new();
        for argument in arguments {
            match self.rename(argument, frame)? {
                Operand::Name(it) if self.code.variables.get(&it).is_some_and(|it| it.space == Space::Local) => {
                    variables.push(it);
                }
                _ => return refuse("a call's arguments cannot be guarded unless they are `.param` variables"),
            }
        }
        let end = self.code.fresh("return");
        let opposite =
            guard.map(|it| if let Operand::Not(it) = it { named(&it) } else { Operand::Not(it.to_string()) });
        if opposite.is_some() {
            self.push(Instruction { guard: opposite, ..instruction("bra", [named(&end)]) }, line)?;
        }
        match (&**name, self.functions.get(&**name), &variables[..]) {
            (name, ..) if self.calls.contains(&name) => return refuse("recursion cannot be guarded: use a loop"),
            (name, Some(&function), _) => {
                let formals: Vec<_> = function.results.iter().chain(&function.parameters).collect();
                if formals.len() != variables.len() {
                    return refuse("this call has the wrong number of arguments");
                }
                let mut scope = Scope::default();
                formals.iter().zip(variables).for_each(|(formal, actual)| scope.alias(&formal.name, actual));
                self.calls.push(name);
                self.function(function, Frame { scopes: vec![scope], lines: Lines::new(line), end: Some(end) })?;
                self.calls.pop();
                return Ok(());
            }
            ("__assertfail", ..) => self.push(instruction("trap.assert", []), line)?,
            ("vprintf", _, [result, format, values]) => self.print([result, format, values], line)?,
            (name, ..) => {
                return refuse(&format!(
                    "a call of `{name}` cannot be guarded, since its code is not in this file: define it here, or do \
                     that work on the host"
                ));
            }
        }
        self.code.start_block(Some(end));
        Ok(())
    }

    /// Takes the call's parameters. [`printf`] finds how much the call reads, once its format is traced.
    fn print(&mut self, variables: [&String; 3], line: &Line) -> Result<(), Refusal> {
        let [result, format, values] = variables.map(|it| Operand::Address(vec![named(it)]));
        let [count, text, buffer] = [Type::B32, Type::B64, Type::B64].map(|ty| named(&self.code.register(ty)));
        self.push(instruction("ld.local.b64", [text.clone(), format]), line)?;
        self.push(instruction("ld.local.b64", [buffer.clone(), values]), line)?;
        let call =
            instruction(printf::OPCODE, [count.clone(), Operand::Address(vec![text]), Operand::Address(vec![buffer])]);
        let effect = Effect { kind: Kind::Fixed, has_result: true, uses: Vec::new() };
        self.code.push(Step { instruction: call, line: line.clone(), effect });
        self.push(instruction("st.local.b32", [result, count]), line)
    }
}
