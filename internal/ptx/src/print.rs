//! Prints the typed form as PTX.

use crate::{Function, Instruction, Item, Module, Operand, Position, Statement, Variable};
use std::fmt::{Display, Formatter, Result};

fn commas<T: Display>(parts: impl IntoIterator<Item = T>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(", ")
}

/// `value` between two texts, or nothing.
fn optional(before: &str, value: Option<impl Display>, after: &str) -> String {
    value.map_or_else(String::new, |value| format!("{before}{value}{after}"))
}

fn pragma(hints: &[String]) -> String {
    format!(".pragma {};", commas(hints.iter().map(|hint| format!("\"{hint}\""))))
}

fn signature(function: &Function) -> String {
    let results = optional("(", (!function.results.is_empty()).then(|| commas(&function.results)), ") ");
    let attributes = function.attributes.iter().map(|(name, numbers)| format!("\n.{name} {}", commas(numbers)));
    format!("{results}{} ({}){}", function.name, commas(&function.parameters), attributes.collect::<String>())
}

fn block(f: &mut Formatter<'_>, body: &[Statement]) -> Result {
    writeln!(f, "{{")?;
    body.iter().try_for_each(|statement| writeln!(f, "\t{statement}"))?;
    write!(f, "}}")
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, ".version {}.{}\n.target {}", self.version.0, self.version.1, commas(&self.target))?;
        f.write_str(&optional(".address_size ", self.address_size, "\n"))?;
        self.items.iter().try_for_each(|item| writeln!(f, "{item}"))
    }
}

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Variable(variable) => write!(f, "{variable};"),
            Self::Function(function) => function.fmt(f),
            Self::File(number, path) => write!(f, ".file {number} \"{path}\""),
            Self::Alias(name, function) => write!(f, ".alias {name}, {function};"),
            Self::Pragma(hints) => f.write_str(&pragma(hints)),
            Self::Section(name, text) => write!(f, ".section .{name} {{{text}}}"),
        }
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let kind = if self.is_kernel { ".entry" } else { ".func" };
        writeln!(f, "{}{kind} {}", optional("", self.linkage, " "), signature(self))?;
        match &self.body {
            Some(body) => block(f, body),
            None => f.write_str(";"),
        }
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let managed = if self.is_managed { " .attribute(.managed)" } else { "" };
        write!(f, "{}{}{managed}", optional("", self.linkage, " "), self.space)?;
        write!(f, "{}{} {}", optional(" .align ", self.align, ""), optional(" .v", self.vector, ""), self.ty)?;
        if let Some((space, align)) = self.pointee {
            write!(f, " .ptr{}{}", optional(" ", space, ""), optional(" .align ", align, ""))?;
        }
        write!(f, " {}{}", self.name, optional("<", self.count, ">"))?;
        self.dimensions.iter().try_for_each(|&length| write!(f, "[{}]", optional("", length, "")))?;
        f.write_str(&optional(" = ", self.initializer.as_ref(), ""))
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Variable(variable) => write!(f, "{variable};"),
            Self::Label(label) => write!(f, "{label}:"),
            Self::Instruction(instruction) => instruction.fmt(f),
            Self::Block(body) => block(f, body),
            Self::Location(location) => {
                write!(f, ".loc {}", location.position)?;
                let Some((function, call)) = &location.inlined else { return Ok(()) };
                write!(f, ", function_name {function}, inlined_at {call}")
            }
            Self::Prototype(label, function) => write!(f, "{label}: .callprototype {};", signature(function)),
            Self::BranchTargets(label, names) => write!(f, "{label}: .branchtargets {};", commas(names)),
            Self::CallTargets(label, names) => write!(f, "{label}: .calltargets {};", commas(names)),
            Self::Pragma(hints) => f.write_str(&pragma(hints)),
        }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} {} {}", self.file, self.line, self.column)
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{} {};", optional("@", self.guard.as_ref(), " "), self.name(), commas(&self.operands))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Not(name) => write!(f, "!{name}"),
            Self::Offset(name, offset) => write!(f, "{name}+{offset}"),
            Self::Integer(value) => value.fmt(f),
            Self::F32(bits) => write!(f, "0f{bits:08X}"),
            Self::F64(bits) => write!(f, "0d{bits:016X}"),
            Self::Address(parts) => write!(f, "[{}]", commas(parts)),
            Self::Vector(parts) => write!(f, "{{{}}}", commas(parts)),
            Self::List(parts) => write!(f, "({})", commas(parts)),
            Self::Pair(pair) => write!(f, "{}|{}", pair[0], pair[1]),
            Self::Generic(name, 0) => write!(f, "generic({name})"),
            Self::Generic(name, offset) => write!(f, "generic({name})+{offset}"),
            Self::Masked(mask, address) => write!(f, "{mask:#X}({address})"),
        }
    }
}
