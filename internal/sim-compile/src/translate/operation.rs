//! One instruction while it is translated: its modifiers, and C++ for its operands.
//!
//! Methods give `None` for what the simulator does not know. Each modifier must be taken by a translation that gives it
//! a meaning, and an instruction with one left over is refused, so that none is ignored by accident.

use super::function::Body;
use super::instructions::special_register;
use cuda_ptx::{Instruction, Operand, Type};

pub(super) struct Operation<'a, 'b> {
    pub body: &'b mut Body<'a>,
    pub opcode: &'a str,
    pub operands: &'a [Operand],
    pub is_guarded: bool,
    /// C++ for its source line.
    pub line: &'b str,
    modifiers: Vec<&'a str>,
    /// What the refusal names, if not the instruction.
    pub lack: Option<String>,
}

/// The C++ type that holds a register's bits.
pub(super) fn register_type(ty: Type) -> &'static str {
    if ty == Type::Pred { "bool" } else { ["u8", "u16", "u32", "u64", "u128"][ty.size().ilog2() as usize] }
}

/// The C++ type of an operand: as [`register_type`], but signed where `ty` is.
pub(super) fn operand_type(ty: Type) -> &'static str {
    if ty.is_signed() { ty.name() } else { register_type(ty) }
}

/// The bits of a number that is used as a `ty`.
pub(super) fn constant(number: &Operand, ty: Type) -> Option<u64> {
    Some(match (number, ty) {
        (&Operand::Integer(value), Type::F32) => (value as f32).to_bits().into(),
        (&Operand::Integer(value), Type::F64) => (value as f64).to_bits(),
        (&Operand::Integer(value), _) => value as u64,
        (&Operand::F32(bits), Type::F64) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::F32(bits), _) if ty.size() == 4 => bits.into(),
        (&Operand::F64(bits), Type::F32) => (f64::from_bits(bits) as f32).to_bits().into(),
        (&Operand::F64(bits), _) if ty.size() == 8 => bits,
        _ => return None,
    })
}

/// The parts of a vector, or else the operand alone.
pub(super) fn parts(operand: &Operand) -> &[Operand] {
    if let Operand::Vector(parts) = operand { parts } else { std::slice::from_ref(operand) }
}

impl<'a, 'b> Operation<'a, 'b> {
    pub fn new(body: &'b mut Body<'a>, instruction: &'a Instruction, line: &'b str) -> Self {
        let Instruction { opcode, operands, modifiers, guard, .. } = instruction;
        let modifiers = modifiers.iter().map(String::as_str).collect();
        Self { body, opcode, operands, is_guarded: guard.is_some(), line, modifiers, lack: None }
    }

    pub fn is_understood(&self) -> bool {
        self.modifiers.is_empty()
    }

    /// Takes the first modifier that `read` knows.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (at, value) = self.modifiers.iter().enumerate().find_map(|(at, name)| Some((at, read(name)?)))?;
        self.modifiers.remove(at);
        Some(value)
    }

    pub fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|name| names.contains(&name).then_some(name))
    }

    pub fn has(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    /// Takes modifiers that change nothing on the simulator.
    pub fn ignore(&mut self, names: &[&str]) {
        while self.one_of(names).is_some() {}
    }

    pub fn ty(&mut self) -> Option<Type> {
        self.take(Type::named)
    }

    /// The last type, which stays to be taken.
    pub fn peek_type(&self) -> Option<Type> {
        self.modifiers.iter().rev().find_map(|name| Type::named(name))
    }

    /// C++ for an operand's value, of `ty`'s [`operand_type`].
    pub fn value(&mut self, operand: &Operand, ty: Type) -> Option<String> {
        let value = match operand {
            Operand::Name(name) => self.named(name)?,
            Operand::Not(name) => format!("!{}", self.named(name)?),
            Operand::Offset(name, offset) => format!("{} + {}ul", self.named(name)?, *offset as u64),
            Operand::Vector(parts) if parts.len() == 1 => return self.value(&parts[0], ty),
            number => format!("{}ul", constant(number, ty)?),
        };
        Some(format!("{}({value})", operand_type(ty)))
    }

    fn named(&mut self, name: &str) -> Option<String> {
        if let Some((register, _)) = self.body.register(name) {
            self.body.uses.entry(register.clone()).or_default().reads += 1;
            return Some(register);
        }
        let value = self.body.address_of(name).map(|found| found.0).or_else(|| special_register(name));
        value.or_else(|| self.lacks(format!("`{name}` in PTX")))
    }

    /// Gives up, and says what the simulator does not model.
    pub fn lacks<T>(&mut self, what: String) -> Option<T> {
        self.lack = Some(what);
        None
    }

    /// The value of the operand at `index`.
    pub fn read(&mut self, index: usize, ty: Type) -> Option<String> {
        self.value(self.operands.get(index)?, ty)
    }

    /// The values of all operands but the result, if there are `N`.
    pub fn inputs<const N: usize>(&mut self, types: [Type; N]) -> Option<[String; N]> {
        let values = (1..).zip(types).map(|(index, ty)| self.read(index, ty)).collect::<Option<Vec<_>>>()?;
        values.try_into().ok().filter(|_| self.operands.len() == N + 1)
    }

    /// A statement that stores `value`. A register that is wider than a signed value gets its sign.
    pub fn assign(&mut self, target: &Operand, value: &str) -> Option<String> {
        let [Operand::Name(name)] = parts(target) else { return None };
        if name == "_" {
            return Some(format!("(void)({value});"));
        }
        let (register, _) = self.body.register(name).or_else(|| self.lacks(format!("`{name}` in PTX")))?;
        self.body.uses.entry(register.clone()).or_default().writes += 1;
        self.body.products.remove(&register);
        Some(format!("{register} = {value};"))
    }

    /// Stores the result.
    pub fn write(&mut self, value: &str) -> Option<String> {
        self.assign(self.operands.first()?, value)
    }

    /// Stores the result, and the one after `|` if there is one. Both are evaluated, in order, before either is stored.
    pub fn write_pair(&mut self, first: &str, second: &str) -> Option<String> {
        let Operand::Pair(pair) = self.operands.first()? else { return self.write(first) };
        let stores = self.assign(&pair[0], "first")? + &self.assign(&pair[1], "second")?;
        Some(format!("auto first = {first}; auto second = {second}; {stores}"))
    }

    /// The C++ name of the operand at `index`, if it is a register.
    pub fn register(&mut self, index: usize) -> Option<String> {
        let Operand::Name(name) = self.operands.get(index)? else { return None };
        Some(self.body.register(name)?.0)
    }

    /// Whether the function reads the register that gets the result.
    pub fn is_result_used(&mut self) -> bool {
        self.register(0).and_then(|register| self.body.all_uses.get(&register)).is_some_and(|uses| uses.reads > 0)
    }
}
