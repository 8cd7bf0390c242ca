//! Finds, for each register, the region that it points into and how many of its low bits are zero.
//!
//! The region is a guess: it only chooses what an address is compared with, so it cannot let an access out. It is made
//! only where an address is one pointer plus plain integers, for which C++ allows no other region. The zeros are a proof,
//! since they stand in for a check. Both hold for every value that a register ever has.

use crate::allowed::{AddressUse, Kind};
use crate::code::{Code, Step};
use crate::regions::Regions;
use cuda_ptx::{Operand, Space, Type};
use std::collections::HashMap;

/// No access needs more low zeros than these.
const MAX_ZEROS: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Value {
    /// A number that comes from no pointer, with at least so many low zeros.
    Integer(u32),
    /// The start of this region, plus a number with at least so many low zeros.
    Pointer(usize, u32),
    /// 64 bits from memory, which may be a pointer or the distance between two.
    Loaded,
    /// It may come from several pointers.
    Mixed,
}

use Value::{Integer, Loaded, Mixed, Pointer};

impl Value {
    fn either(self, other: Self) -> Self {
        match (self, other) {
            (Integer(a), Integer(b)) => Integer(a.min(b)),
            (Pointer(p, a), Pointer(q, b)) if p == q => Pointer(p, a.min(b)),
            (Integer(_) | Loaded, Integer(_) | Loaded) => Loaded,
            _ => Mixed,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Pointer(p, a), Integer(b)) | (Integer(a), Pointer(p, b)) => Pointer(p, a.min(b)),
            (Pointer(..), _) => Mixed,
            _ => self.either(other),
        }
    }

    fn minus(self, other: Self) -> Self {
        match (self, other) {
            (Pointer(p, a), Pointer(q, b)) if p == q => Integer(a.min(b)),
            (_, Pointer(..)) => Mixed,
            _ => self.plus(other),
        }
    }

    /// A number from memory that is scaled is an index.
    fn times(self, other: Self) -> Self {
        match (self.zeros(), other.zeros()) {
            (Some(a), Some(b)) => Integer((a + b).min(MAX_ZEROS)),
            _ => Mixed,
        }
    }

    fn zeros(self) -> Option<u32> {
        match self {
            Integer(zeros) => Some(zeros),
            Loaded => Some(0),
            _ => None,
        }
    }
}

fn constant(number: i64) -> Value {
    Integer(number.trailing_zeros().min(MAX_ZEROS))
}

pub(crate) struct Trace<'a> {
    pub regions: &'a Regions,
    values: HashMap<String, Value>,
}

impl<'a> Trace<'a> {
    /// Every register of `code` must be set before it is read.
    pub fn new(code: &Code, regions: &'a Regions) -> Self {
        let mut trace = Self { regions, values: HashMap::new() };
        let steps: Vec<_> = code.steps().collect();
        let readers = code.readers();
        let mut pending: Vec<_> = steps.into_iter().rev().collect();
        while let Some(step) = pending.pop() {
            for (part, register) in step.writes().into_iter().enumerate() {
                let Some(new) = trace.result(step, part, code) else { continue };
                let old = trace.values.get(register).copied();
                let new = old.map_or(new, |old| old.either(new));
                if old != Some(new) {
                    trace.values.insert(register.into(), new);
                    pending.extend(readers.get(register).into_iter().flatten());
                }
            }
        }
        trace
    }

    /// The region that an address from this register or variable is in, and the low zeros of its offset there.
    pub fn pointee(&self, name: &str, used: &AddressUse) -> Option<(usize, u32)> {
        let Pointer(region, zeros) = self.named(name)? else { return None };
        self.regions.all[region].is_reached_by(used).then_some((region, zeros))
    }

    /// Whether `step` may access this region.
    pub fn may_access(&self, step: &Step, region: usize) -> bool {
        step.effect.uses.iter().any(|used| match self.pointee(step.address(used).0, used) {
            Some((traced, _)) => traced == region,
            None => self.regions.all[region].permits(used),
        })
    }

    fn named(&self, name: &str) -> Option<Value> {
        self.regions.variable(name).map(|region| Pointer(region, MAX_ZEROS)).or(self.values.get(name).copied())
    }

    /// It is `None` while a register has no value yet.
    fn operand(&self, operand: &Operand, code: &Code) -> Option<Value> {
        let is_traced = |name: &str| code.registers.contains_key(name) || code.variables.contains_key(name);
        match operand {
            Operand::Integer(number) => Some(constant(*number)),
            Operand::Name(name) if is_traced(name) => self.named(name),
            Operand::Offset(name, offset) if is_traced(name) => Some(self.named(name)?.plus(constant(*offset))),
            Operand::Vector(parts) => {
                parts.iter().try_fold(Integer(0), |all, part| Some(all.either(self.operand(part, code)?)))
            }
            _ => Some(Integer(0)),
        }
    }

    /// The value of the register that is number `part` among those that `step` writes.
    fn result(&self, step: &Step, part: usize, code: &Code) -> Option<Value> {
        let (instruction, operands) = (&step.instruction, &step.instruction.operands[..]);
        if let Some(used) = step.effect.uses.first() {
            let is_wide = instruction.modifiers.iter().filter_map(|it| Type::named(it)).any(|ty| ty.size() >= 8);
            let (name, offset) = step.address(used);
            let is_parameter = used.space == Some(Space::Param) && code.variables.contains_key(name);
            let slice = self.regions.slice(name, offset.wrapping_add(8 * part as i64));
            return Some(match slice.filter(|_| is_parameter && is_wide) {
                // With a part discarded, `part` does not give the place.
                Some(slice) if 8 * step.writes().len() as u64 == used.size => Pointer(slice, MAX_ZEROS),
                None if is_parameter || !is_wide => Integer(0),
                _ => Loaded,
            });
        }
        if matches!(&*instruction.opcode, "setp" | "set" | "testp" | "isspacep" | "vote" | "match") {
            return Some(Integer(0));
        }
        let inputs = operands.iter().skip(1).map(|it| self.operand(it, code)).collect::<Option<Vec<_>>>()?;
        let is_plain = |it: &String| {
            Type::named(it).is_some_and(Type::is_integer)
                || Space::named(it).is_some()
                || matches!(&**it, "lo" | "wide" | "to")
        };
        let is_whole = matches!(operands, [Operand::Name(result), ..] if code.registers.contains_key(result));
        let is_exact = is_whole && step.effect.kind == Kind::Arithmetic && instruction.modifiers.iter().all(is_plain);
        // A narrow conversion keeps fewer bits than an address has, but still all that are counted.
        Some(match (if is_exact { &*instruction.opcode } else { "" }, &inputs[..], operands.last()?) {
            ("mov" | "cvta" | "cvt", &[a], _) | ("neg", &[a @ Integer(_)], _) => a,
            ("add", &[a, b], _) => a.plus(b),
            ("sub", &[a, b], _) => a.minus(b),
            ("mul", &[a, b], _) => a.times(b),
            ("mad", &[a, b, c], _) => a.times(b).plus(c),
            ("shl", &[a, _], &Operand::Integer(by @ 0..64)) => a.times(constant(1 << by)),
            ("shl", &[Integer(zeros), _], _) => Integer(zeros),
            ("selp", &[a, b, _], _) | ("min" | "max", &[a, b], _) => a.either(b),
            ("or" | "xor", &[a @ Integer(_), b @ Integer(_)], _) => a.either(b),
            ("and", &[Integer(a), Integer(b)], _) => Integer(a.max(b)),
            // These two round a pointer down, and take its low bits.
            ("and", &[Pointer(region, _), _], Operand::Integer(-4096..0)) => Pointer(region, 0),
            ("and", &[_, mask], Operand::Integer(0..4096)) => mask,
            _ => inputs.iter().fold(Integer(0), |all, &input| all.either(input)),
        })
    }
}
