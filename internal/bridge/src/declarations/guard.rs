//! What the guard must know of a declaration, and which declarations would defeat it.

use syn::ext::IdentExt;

use crate::{Instance, Kernel, Kind, Measure, Parameter, Passing, Variable};

/// A pointer that a kernel gets, as a parameter or in a struct of buffers.
#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    /// Its name in an error, like `x` or `particles.mass`.
    pub name: String,
    /// The bytes in each element that it points to.
    pub element: usize,
    /// The number of its parameter, from 0.
    pub parameter: usize,
    /// Its place in that parameter, in bytes.
    pub offset: usize,
    /// Whether a guarded kernel may write through it.
    pub is_mutable: bool,
}

/// Other kernels take a `bool` to be 0 or 1, and may use it as an index.
const BOOLS: &str =
    "could be given a byte that is neither true nor false: make it an `unsigned char` in C++, and a `u8` here";

impl Instance {
    /// The pointers, in the order in which a launch lists their memory: plain slices first, and then those in structs.
    pub fn pointers(&self) -> Vec<Pointer> {
        let mut all = Vec::new();
        list(self.parameters.iter().enumerate().map(|(number, it)| (it, number, 0)).collect(), "", &mut all);
        all
    }
}

/// Each of `members` comes with the number of its parameter, and its place there.
fn list(members: Vec<(&Parameter, usize, usize)>, prefix: &str, all: &mut Vec<Pointer>) {
    for &(Parameter { ident, ty, passing }, parameter, offset) in &members {
        let is_mutable = match passing {
            Passing::Slice { .. } => ty.is_mutable(),
            Passing::Word => !ty.target().is("bool"),
            _ => continue,
        };
        let name = format!("{prefix}{}", ident.unraw());
        all.push(Pointer { name, element: ty.target().size(), parameter, offset, is_mutable });
    }
    for (Parameter { ident, ty, passing }, parameter, offset) in members {
        if let (Passing::Buffers, Kind::Struct(declared)) = (passing, &ty.kind) {
            let fields = declared.fields.iter().map(|field| (&field.parameter, parameter, offset + field.offset));
            list(fields.collect(), &format!("{prefix}{}.", ident.unraw()), all);
        }
    }
}

impl Kernel {
    /// Why the declaration cannot be guarded, whatever its C++ does.
    pub fn why_unguardable(&self) -> Option<String> {
        if self.is_host {
            return Some("it is a host launcher, and only device code can be guarded".into());
        }
        self.instances.iter().flat_map(|instance| &instance.parameters).find_map(why_unguardable)
    }
}

fn why_unguardable(parameter @ Parameter { ident, ty, passing }: &Parameter) -> Option<String> {
    let why = match (passing, &ty.kind) {
        (Passing::Buffers, Kind::Struct(declared)) => return declared.parameters().find_map(why_unguardable),
        (Passing::Slices | Passing::Measured(Measure::Lens, _), _) => {
            "is part of a list of slices, whose number is not fixed: pass one slice and offsets into it"
        }
        (Passing::Slice { .. }, _) if ty.is_mutable() && ty.target().is("bool") => BOOLS,
        _ if parameter.has_raw_pointer() => "holds a raw pointer, which has no length: make it a slice",
        _ => return None,
    };
    Some(format!("`{ident}` {why}"))
}

impl Variable {
    /// Why guarded kernels cannot have this variable.
    pub fn why_unguardable(&self) -> Option<String> {
        (self.mutable && self.ty.is("bool")).then(|| format!("`{}` {BOOLS}", self.item.ident))
    }
}
