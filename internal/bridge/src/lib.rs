//! The declarations inside `cuda_safe::kernels!`, as both the macro and `cuda-build` read them. This crate is internal
//! to those two.
//!
//! The macro writes the Rust side of each declaration and the build step the C++ side. They meet at a [`Fingerprint`]
//! of all that the C++ compiler checks: the macro refuses a declaration whose fingerprint the build step did not
//! announce.

mod attributes;
mod fingerprint;
mod kernel;
mod parse;
mod structs;
mod types;

use std::rc::Rc;

use proc_macro2::Span;
use syn::{Attribute, Expr, Ident, LitStr, Visibility};

pub use fingerprint::{Fingerprint, digest};
pub use structs::{Field, Struct};
pub use types::{Leaf, Type};

/// All that one `kernels!` declares.
pub struct Bridge {
    /// The structs, which every block can use.
    pub structs: Vec<Rc<Struct>>,
    /// The `extern` blocks.
    pub blocks: Vec<Block>,
}

/// One `unsafe extern "CUDA"` block.
pub struct Block {
    /// The file that defines the block's items, relative to the package's folder.
    pub source: LitStr,
    /// The `fn` items.
    pub kernels: Vec<Kernel>,
    /// The `static` items.
    pub variables: Vec<Variable>,
    /// Whether the simulator leaves the whole file out.
    pub gpu_only: bool,
}

/// What kernels and variables have in common.
pub struct Item {
    /// The attributes that are Rust's own, with the block's `cfg`s.
    pub attrs: Vec<Attribute>,
    /// The visibility in Rust.
    pub vis: Visibility,
    /// The name in Rust.
    pub ident: Ident,
    /// The name in C++.
    pub name: String,
    /// Whether the simulator leaves the item out.
    pub gpu_only: bool,
}

impl Item {
    /// The item's `cfg` attributes.
    pub fn cfgs(&self) -> impl Iterator<Item = &Attribute> {
        self.attrs.iter().filter(|attr| attr.path().is_ident("cfg"))
    }
}

/// A `__global__` function.
pub struct Kernel {
    /// Names and attributes.
    pub item: Item,
    /// Whether it is a `safe fn`.
    pub safe: bool,
    /// The parameters, in the order of C++.
    pub parameters: Vec<Parameter>,
    /// The conditions to check before each launch.
    pub requires: Vec<Requirement>,
    /// The name for the kernel's `static`, if the author wants one.
    pub handle: Option<Ident>,
}

/// One `#[requires(..)]`.
pub struct Requirement {
    /// The condition.
    pub condition: Expr,
    /// Where it is written, with its parentheses.
    pub span: Span,
}

/// A kernel's parameter.
pub struct Parameter {
    /// Its name.
    pub ident: Ident,
    /// Its type; for a slice, the pointer that the kernel receives.
    pub ty: Type,
    /// Where its value comes from.
    pub passing: Passing,
}

/// How a parameter gets its value.
pub enum Passing {
    /// The caller passes it.
    Value,
    /// The caller passes a view of device memory, or an `Option` of one.
    Slice {
        /// Whether `None`, a null pointer, is allowed.
        optional: bool,
    },
    /// It is the length of the named slice.
    Length(Ident),
}

/// A `__constant__` or `__device__` variable.
pub struct Variable {
    /// Names and attributes.
    pub item: Item,
    /// Its type.
    pub ty: Type,
    /// Whether kernels write it.
    pub mutable: bool,
}
