//! The name under which the build step and the macro find each other's work.

use std::fmt;

use crate::{Block, Instance, Item, Kernel, Type, digest};

/// A hash of all that the C++ compiler checks about one declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// The fingerprint of an instance of a kernel of `block`.
    pub fn of_kernel(block: &Block, kernel: &Kernel, instance: &Instance) -> Self {
        let pointers: Vec<_> = instance.pointers().iter().map(|it| (it.parameter, it.offset, it.is_mutable)).collect();
        let guard = (block.is_guarded, kernel.safe, pointers);
        let kind = (kernel.is_host, instance.output.as_ref().map(Type::layout), guard);
        let types: Vec<_> = instance.parameters.iter().map(|parameter| parameter.ty.layout()).collect();
        Self(digest(format!("{:?}", (block.source(), &instance.name, kernel.item.gpu_only, kind, types))))
    }

    /// The fingerprint of a variable of `block`.
    pub fn of_variable(block: &Block, item: &Item, ty: &Type) -> Self {
        Self(digest(format!("{:?}", (block.source(), &item.name, item.gpu_only, block.is_guarded, ty.layout()))))
    }

    /// The variable by which the build step tells the macro that it checked this declaration. Its value lists, with
    /// commas, the libraries to link, as `static=NAME` or `dylib=NAME`; the first has the declaration's getter. If
    /// the declaration is guarded, the list starts with `guard=PREFIX`, and the getters of the rewritten code are named after
    /// that prefix. It is empty for the simulator's source front end, which rewrites nothing.
    pub fn variable(self) -> String {
        format!("CUDA_SAFE_CHECKED_{self}")
    }

    /// The C function in `library` that returns the address of the kernel or variable.
    pub fn getter(self, library: &str) -> String {
        format!("{library}_{self}")
    }

    /// The C function that returns a rewritten kernel's table of sites, as a C string.
    pub fn sites_getter(self, prefix: &str) -> String {
        format!("{prefix}_{self}_sites")
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
