//! Variables outside functions. As in the source front end, each has an image, of which every device gets a copy.

use super::Globals;
use super::names::{function_address, identifier, literal, readable};
use super::operation::constant;
use crate::Error;
use cuda_ptx::{Linkage, Module, Operand, Space, Type, Variable};

/// The most bytes that the host's linker takes for one file's images.
const MAX_IMAGE: u64 = (2 << 30) - 1;

/// Whether this is a string that the compiler made, which kernels can read where it is.
fn is_literal(variable: &Variable) -> bool {
    variable.name.starts_with("$str")
}

/// C++ for a variable's address in its own state space, as the running thread sees it.
pub(super) fn address(variable: &Variable, id: &str, globals: &Globals) -> Option<String> {
    let is_here = variable.linkage != Some(Linkage::Extern) || globals.is_relocatable;
    match (variable.space, variable.size()) {
        (Space::Shared, None) => Some("shared_variable(cuda_sim_ptx_dynamic, 0, nullptr)".into()),
        (Space::Shared, Some(size)) => {
            Some(format!("shared_variable(known_{id}, {size}, {})", literal(readable(&variable.name))))
        }
        (Space::Global | Space::Const, _) if is_literal(variable) => Some(format!("u64(image_{id})")),
        (Space::Global | Space::Const, _) if is_here => Some(format!("variable(known_{id}, {id})")),
        _ => None,
    }
}

/// A variable's first bytes, and the addresses among them with their offsets.
#[derive(Default)]
struct Image {
    bytes: Vec<u8>,
    addresses: Vec<(usize, String)>,
}

impl Image {
    /// `dimensions` are those of the array that `value` fills.
    fn add(&mut self, value: &Operand, ty: Type, dimensions: &[Option<u64>], globals: &Globals) -> Option<()> {
        let (start, size) = (self.bytes.len(), ty.size() as usize);
        let mut bits = 0;
        match value {
            Operand::Vector(values) => {
                let (length, inner) = dimensions.split_first()?;
                values.iter().try_for_each(|value| self.add(value, ty, inner, globals))?;
                let row = inner.iter().try_fold(size, |row, &length| row.checked_mul(length? as usize))?;
                let end = row.checked_mul(length.map_or(values.len(), |length| length as usize))?.checked_add(start)?;
                return (self.bytes.len() <= end && end as u64 <= MAX_IMAGE).then(|| self.bytes.resize(end, 0));
            }
            // An address in a packed structure comes byte by byte, and its lowest byte stands for all of it.
            Operand::Masked(0xff, address) => self.addresses.push((start, target(address, globals)?)),
            Operand::Masked(_, address) => drop(target(address, globals)?),
            Operand::Integer(_) | Operand::F32(_) | Operand::F64(_) => bits = constant(value, ty)?,
            address if size == 8 => self.addresses.push((start, target(address, globals)?)),
            _ => return None,
        }
        self.bytes.extend(&u128::from(bits).to_le_bytes()[..size]);
        Some(())
    }
}

/// C++ for an address in an initializer. The runtime points it at the device's copy of that image.
fn target(operand: &Operand, globals: &Globals) -> Option<String> {
    let (name, offset) = match operand {
        Operand::Name(name) => (&**name, 0),
        Operand::Offset(name, offset) | Operand::Generic(name, offset) => (&**name, *offset as u64),
        _ => return None,
    };
    if let Some(function) = globals.functions.get(name) {
        // A call through the address of a function that the simulator lacks is refused.
        return Some(if globals.is_defined(function) { function_address(function) } else { "0".into() });
    }
    let variable = globals.variables.get(name).filter(|it| it.space != Space::Shared)?;
    address(variable, "", globals).map(|_| format!("u64({}.image) + {offset}ul", identifier(name)))
}

/// Defines the module's variables, and the list `variables` of them.
pub(super) fn define(module: &Module, globals: &Globals) -> Result<String, Error> {
    super::check_constants(module)?;
    let (mut out, mut list, mut patches) = (String::new(), String::new(), String::new());
    for variable in module.variables().filter(|it| std::ptr::eq(*it, globals.variables[&*it.name])) {
        let (id, name, linkage) = (identifier(&variable.name), readable(&variable.name), variable.linkage);
        if variable.space == Space::Shared {
            let sharing = if linkage.is_some() { "PTX_SHARED_BY_FILES" } else { "static" };
            out += &format!("{sharing} __thread u32 known_{id};\n");
            continue;
        }
        out += &format!("static __thread u64 known_{id};\n");
        if linkage == Some(Linkage::Extern) {
            out += &format!("extern const Variable {id};\n");
            list += &if globals.is_relocatable { format!("&{id}, ") } else { String::new() };
            continue;
        }
        let refusal = |what: &str| Error::Source(format!("error: the simulator cannot take the {what} of `{name}`"));
        let mut image = Image::default();
        if let Some(value) = &variable.initializer {
            let dimensions = [&variable.dimensions[..], variable.vector.map(Some).as_slice()].concat();
            image.add(value, variable.ty, &dimensions, globals).ok_or_else(|| refusal("initial value"))?;
        }
        let size = variable.size().unwrap_or(image.bytes.len() as u64).max(1);
        if size > MAX_IMAGE || image.addresses.iter().any(|&(offset, _)| offset as u64 + 8 > size) {
            return Err(refusal("size, of 2 GiB or more,"));
        }
        let used = image.bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        out += &format!(
            "alignas(16) static {} u8 image_{id}[{size} + 1] = {};\n\
             {} const Variable {id} = {{{}, {}, (u8*)image_{id}, {size}, {}}};\n",
            if is_literal(variable) { "const" } else { "" },
            literal(&image.bytes[..used]),
            globals.linkage(linkage),
            literal(&variable.name),
            literal(&name),
            variable.is_managed
        );
        list += &if is_literal(variable) { String::new() } else { format!("&{id}, ") };
        patches.extend(image.addresses.iter().map(|(at, to)| format!("store<u64>(u64(image_{id}) + {at}, {to});\n")));
    }
    Ok(format!(
        "{out}static const Variable* const variables[] = {{{list}nullptr}};\n\
         __attribute__((constructor(101))) static void write_addresses() {{\n{patches}}}\n"
    ))
}
