//! `printf`, whose format must be a literal. That says how many bytes of arguments the driver reads.

use crate::allowed::AddressUse;
use crate::code::{Code, Step};
use crate::lines::Files;
use crate::output::{Text, emit};
use crate::trace::Trace;
use crate::{Action, Refusal};
use cuda_ptx::{Module, Operand};

/// The opcode of a `printf` in the flattened kernel, where no other call is left.
pub(crate) const OPCODE: &str = "call";

/// Gives each `printf` the two reads that it makes. The first is of its whole format, so it passes only at the start.
pub(crate) fn add_accesses(code: &mut Code, trace: &Trace, module: &Module, files: &Files) -> Result<(), Refusal> {
    let read = |operand, size, alignment| AddressUse { operand, action: Action::Read, space: None, size, alignment };
    for step in code.blocks.iter_mut().flat_map(|it| &mut it.steps).filter(|it| it.instruction.opcode == OPCODE) {
        let refusal = |why: &str| files.refusal(&step.line, format!("this `printf` cannot be guarded: {why}"));
        let address = read(1, 1, 1);
        let region = trace.pointee(step.address(&address).0, &address).map(|found| &trace.regions.all[found.0]);
        let format = region.and_then(|it| literal(&it.name, module));
        let (text, size) = format.ok_or_else(|| refusal("make its format a string literal"))?;
        let (bytes, alignment) = arguments(&text)
            .ok_or_else(|| refusal("print only numbers, characters and pointers, with no `%s`, `%n` or `*`"))?;
        step.effect.uses.extend([read(1, size, 1), read(2, bytes, alignment)].into_iter().filter(|it| it.size > 0));
    }
    Ok(())
}

/// The text of a string that the compiler made, and its variable's size.
fn literal(name: &str, module: &Module) -> Option<(Vec<u8>, u64)> {
    let variable = module.variables().find(|it| it.name == name && name.starts_with("$str") && it.ty.size() == 1)?;
    let (Some(Operand::Vector(values)), size) = (&variable.initializer, variable.size()?) else { return None };
    let bytes = values.iter().map(|it| if let Operand::Integer(byte) = it { Some(*byte as u8) } else { None });
    let text: Vec<_> = bytes.take_while(|&byte| byte != Some(0)).collect::<Option<_>>()?;
    ((text.len() as u64) < size).then_some((text, size))
}

/// The size and the alignment of the arguments that `format` takes, if it takes only numbers.
fn arguments(format: &[u8]) -> Option<(u64, u64)> {
    let (mut rest, mut end, mut alignment) = (format, 0u64, 1);
    while let Some(at) = rest.iter().position(|&byte| byte == b'%') {
        let flags = rest[at + 1..].iter().take_while(|byte| b"#-+ .0123456789".contains(byte)).count();
        let is_integer = |byte| b"diouxX".contains(byte);
        let size;
        (size, rest) = match &rest[at + 1 + flags..] {
            [b'%', rest @ ..] if flags == 0 => (0, rest),
            [b'c', rest @ ..] => (4, rest),
            [it, rest @ ..] | [b'h', it, rest @ ..] if is_integer(it) => (4, rest),
            [b'l', it, rest @ ..] | [b'l', b'l', it, rest @ ..] if is_integer(it) => (8, rest),
            [it, rest @ ..] | [b'l', it, rest @ ..] if b"aAeEfFgGp".contains(it) => (8, rest),
            _ => return None,
        };
        (end, alignment) = (end.next_multiple_of(size.max(1)) + size, alignment.max(size));
    }
    Some((end, alignment))
}

/// Writes the call, once its reads are checked.
pub(crate) fn write(step: &Step, out: &mut Text) {
    let [result, Operand::Address(format), Operand::Address(values)] = &step.instruction.operands[..] else { return };
    emit!(out, "{{ .param .b32 count$guard;");
    for (parameter, value) in ["format$guard", "values$guard"].iter().zip(format.iter().chain(values)) {
        emit!(out, ".param .b64 {parameter}; st.param.b64 [{parameter}], {value};");
    }
    emit!(out, "call (count$guard), vprintf, (format$guard, values$guard); ld.param.b32 {result}, [count$guard]; }}");
}
