//! Finds what each name means in its scope, and gives it a spelling that is the same in the whole flattened kernel.

use crate::allowed::is_special_register;
use crate::code::Code;
use cuda_ptx::{Linkage, Module, Operand, Space, Type, Variable};
use std::collections::HashMap;

/// The names that one pair of braces declares.
#[derive(Default)]
pub(crate) struct Scope<'a> {
    aliases: HashMap<&'a str, String>,
    /// Declarations such as `%r<4>`: the type, the count, and what follows each register's new name.
    register_sets: HashMap<&'a str, (Type, u64, String)>,
}

impl<'a> Scope<'a> {
    pub fn alias(&mut self, name: &'a str, new: String) {
        self.aliases.insert(name, new);
    }

    pub fn aliased(&self, name: &str) -> Option<String> {
        self.aliases.get(name).cloned()
    }

    fn register_in_set(&self, name: &str, code: &mut Code) -> Option<String> {
        let first_digit = name.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let (ty, _, suffix) = (first_digit..name.len()).find_map(|at| {
            self.register_sets.get(&name[..at]).filter(|set| name[at..].parse().is_ok_and(|n: u64| n < set.1))
        })?;
        let new = format!("{name}{suffix}");
        code.registers.insert(new.clone(), *ty);
        Some(new)
    }
}

pub(crate) struct Names<'a> {
    globals: HashMap<&'a str, &'a Variable>,
    /// All `extern __shared__` arrays are the same memory, so one stands for them.
    dynamic: Option<&'a Variable>,
    /// A shared variable is one piece of memory, however often its function is inlined.
    shared: HashMap<*const Variable, String>,
}

pub(crate) fn is_dynamic_shared(variable: &Variable) -> bool {
    variable.space == Space::Shared && variable.linkage == Some(Linkage::Extern) && variable.size().is_none()
}

impl<'a> Names<'a> {
    pub fn new(module: &'a Module) -> Self {
        let definitions = module.variables().filter(|it| it.linkage != Some(Linkage::Extern));
        let globals = module.variables().chain(definitions).map(|it| (&*it.name, it)).collect();
        let dynamic = module.variables().filter(|it| is_dynamic_shared(it)).max_by_key(|it| it.alignment());
        Self { globals, dynamic, shared: HashMap::new() }
    }

    /// A declaration of a kind that is not supported is left out, so that its uses are refused.
    pub fn declare(&mut self, variable: &'a Variable, scope: &mut Scope<'a>, code: &mut Code) {
        let is_scalar = variable.vector.is_none() && variable.dimensions.is_empty();
        let new = match (variable.space, variable.count) {
            (Space::Reg, Some(count)) if is_scalar => {
                scope.register_sets.insert(&variable.name, (variable.ty, count, code.fresh("")));
                return;
            }
            (Space::Reg, None) if is_scalar => {
                let new = code.fresh(&variable.name);
                code.registers.insert(new.clone(), variable.ty);
                new
            }
            (Space::Local | Space::Param, None) => {
                let new = code.fresh(&variable.name);
                code.variables.insert(new.clone(), Variable { space: Space::Local, ..variable.clone() });
                new
            }
            (Space::Shared, None) if variable.linkage.is_none() => self.static_shared(variable, code),
            _ => return,
        };
        scope.alias(&variable.name, new);
    }

    fn static_shared(&mut self, variable: &Variable, code: &mut Code) -> String {
        let new = self.shared.entry(variable).or_insert_with(|| code.fresh(&variable.name));
        code.variables.insert(new.clone(), variable.clone());
        new.clone()
    }

    fn global(&mut self, name: &str, code: &mut Code) -> Option<String> {
        let variable = *self.globals.get(name).filter(|it| it.count.is_none())?;
        let is_opaque = matches!(variable.ty, Type::Texture | Type::Sampler | Type::Surface);
        let variable = match variable.space {
            _ if is_dynamic_shared(variable) => self.dynamic?,
            _ if variable.linkage == Some(Linkage::Extern) || is_opaque => return None,
            Space::Shared => return Some(self.static_shared(variable, code)),
            Space::Global | Space::Const => variable,
            _ => return None,
        };
        if !code.variables.contains_key(&variable.name) {
            code.variables.insert(variable.name.clone(), Variable { initializer: None, ..variable.clone() });
        }
        Some(variable.name.clone())
    }

    /// Adds the variables that those of `code` point to at first, since the kernel may follow such a pointer.
    pub fn add_pointees(&mut self, code: &mut Code) {
        let initializer = |name: &str| self.globals.get(name).and_then(|it| it.initializer.as_ref());
        let mut pending: Vec<_> = code.variables.keys().filter_map(|name| initializer(name)).collect();
        while let Some(operand) = pending.pop() {
            match operand {
                Operand::Vector(parts) => pending.extend(parts),
                Operand::Masked(_, address) => pending.push(address),
                Operand::Name(name) | Operand::Offset(name, _) | Operand::Generic(name, _)
                    if !code.variables.contains_key(name) && self.global(name, code).is_some() =>
                {
                    pending.extend(self.globals.get(&**name).and_then(|it| it.initializer.as_ref()));
                }
                _ => {}
            }
        }
    }

    fn find(&mut self, whole: &str, scopes: &[Scope], code: &mut Code) -> Result<String, String> {
        let (name, selector) = whole.split_at(whole.find('.').unwrap_or(whole.len()));
        let local = scopes.iter().rev().find_map(|it| it.aliased(name).or_else(|| it.register_in_set(name, code)));
        let built_in = || (name == "_" || is_special_register(name)).then(|| name.into());
        let found = local.or_else(built_in).or_else(|| self.global(name, code));
        found.map(|new| new + selector).ok_or_else(|| match name {
            _ if name.starts_with("%envreg") || name.starts_with("%reserved_smem") => {
                "a group that is a grid, or a tile of more than 32 threads, cannot be guarded: use the block, or two kernels"
                    .into()
            }
            _ => format!("`{name}` cannot be guarded: use only registers, and variables that this file defines"),
        })
    }

    /// `operand` with its names' new spellings, or the reason to refuse it.
    pub fn rename(&mut self, operand: &Operand, scopes: &[Scope], code: &mut Code) -> Result<Operand, String> {
        let mut all = |parts: &[Operand]| -> Result<Vec<_>, _> {
            parts.iter().map(|part| self.rename(part, scopes, code)).collect()
        };
        Ok(match operand {
            Operand::Address(parts) if parts.len() == 1 => Operand::Address(all(parts)?),
            Operand::Vector(parts) => Operand::Vector(all(parts)?),
            Operand::Pair(pair) => {
                Operand::Pair(Box::new([self.rename(&pair[0], scopes, code)?, self.rename(&pair[1], scopes, code)?]))
            }
            Operand::Name(name) => Operand::Name(self.find(name, scopes, code)?),
            Operand::Not(name) => Operand::Not(self.find(name, scopes, code)?),
            Operand::Offset(name, offset) => Operand::Offset(self.find(name, scopes, code)?, *offset),
            Operand::Integer(_) | Operand::F32(_) | Operand::F64(_) => operand.clone(),
            _ => return Err(format!("the operand `{operand}` cannot be guarded: use a register or a number")),
        })
    }
}
