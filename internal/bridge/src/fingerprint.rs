//! The name under which the build step and the macro find each other's work.

use std::fmt;

use crate::{Block, Item, Kernel, Type};

/// A hash of all that the C++ compiler checks about one declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

/// The FNV-1a hash of `text`, which is the same in every process and every release of Rust.
pub fn digest(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

impl Fingerprint {
    /// The fingerprint of a kernel of `block`.
    pub fn of_kernel(block: &Block, kernel: &Kernel) -> Self {
        Self::of(block, "kernel", &kernel.item, kernel.parameters.iter().map(|parameter| &parameter.ty))
    }

    /// The fingerprint of a variable of `block`.
    pub fn of_variable(block: &Block, item: &Item, ty: &Type) -> Self {
        Self::of(block, "variable", item, [ty])
    }

    fn of<'a>(block: &Block, kind: &str, item: &Item, types: impl IntoIterator<Item = &'a Type>) -> Self {
        let types: Vec<_> = types.into_iter().map(Type::layout).collect();
        Self(digest(&format!("{:?}", (kind, block.source.value(), &item.name, item.gpu_only, types))))
    }

    /// The variable by which the build step tells the macro that it checked this declaration. Its value lists, with
    /// commas, the libraries to link, as `static=NAME` or `dylib=NAME`; the first has the declaration's getter.
    pub fn variable(self) -> String {
        format!("CUDA_SAFE_CHECKED_{self}")
    }

    /// The C function in `library` that returns the address of the kernel or variable.
    pub fn getter(self, library: &str) -> String {
        format!("{library}_{self}")
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
