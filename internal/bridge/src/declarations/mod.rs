//! What a `kernels!` declares.

mod attributes;
mod enums;
mod fingerprint;
mod glue;
mod guard;
mod kernel;
mod parameter;
mod parse;
mod scope;
mod structs;
mod types;

use std::rc::Rc;

use proc_macro2::Span;
use syn::{Attribute, Expr, Generics, Ident, LitStr, Visibility};

pub use enums::{Enum, Variant};
pub use fingerprint::Fingerprint;
pub use glue::{Compiler, Declaration, Glue, PROBE, PROBES_VARIABLES};
pub use guard::Pointer;
pub use parameter::{Measure, Parameter, Passing};
pub use scope::{Assumption, Meaning, Outside, Replay, definitions_variable};
pub use structs::{Field, Struct};
pub use types::{Kind, Leaf, Type};

/// All that one `kernels!` declares.
#[derive(Default)]
pub struct Bridge {
    /// The structs.
    pub structs: Vec<Rc<Struct>>,
    /// The enums.
    pub enums: Vec<Rc<Enum>>,
    /// The `extern` blocks.
    pub blocks: Vec<Block>,
    /// What was taken from outside the `kernels!`.
    pub assumptions: Vec<Assumption>,
}

/// One `extern "CUDA"` block.
pub struct Block {
    /// Where the block's items are defined.
    pub origin: Origin,
    /// The `fn` items.
    pub kernels: Vec<Kernel>,
    /// The `static` items.
    pub variables: Vec<Variable>,
    /// Whether the simulator leaves the whole file out.
    pub gpu_only: bool,
    /// Whether it is written without `unsafe`, so that it promises nothing and its kernels must be guarded.
    pub is_guarded: bool,
}

/// Where a block's items are defined.
pub enum Origin {
    /// In this file, relative to the package's folder.
    File(LitStr),
    /// In text or compiled code that the program gives at run time. This struct holds the loaded module.
    Module(Item),
}

impl Block {
    /// The block's origin, as a message names it.
    pub fn source(&self) -> String {
        match &self.origin {
            Origin::File(path) => path.value(),
            Origin::Module(_) => "the source".into(),
        }
    }
}

/// What kernels, variables and types have in common.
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

/// A `__global__` function, or a host function that launches some.
pub struct Kernel {
    /// Names and attributes.
    pub item: Item,
    /// Whether it can be called without `unsafe`: it is a `safe fn`, or its block is guarded.
    pub safe: bool,
    /// Whether it is a host launcher.
    pub is_host: bool,
    /// Its parameters of types and constants.
    pub generics: Generics,
    /// The functions that it stands for in C++: one, unless it is generic. Rust spells the types of all alike.
    pub instances: Vec<Instance>,
    /// The conditions to check before each launch.
    pub requires: Vec<Formula>,
    /// The shape of each launch, unless the caller gives it.
    pub shape: Option<Formula>,
    /// The name for the kernel's handle, if the author wants one.
    pub handle: Option<Ident>,
}

impl Kernel {
    /// The parameters, in the order of C++.
    pub fn parameters(&self) -> &[Parameter] {
        &self.instances[0].parameters
    }
}

/// One function in C++.
pub struct Instance {
    /// Its name, with its template arguments.
    pub name: String,
    /// The value of each generic parameter.
    pub arguments: Vec<Meaning>,
    /// The parameters.
    pub parameters: Vec<Parameter>,
    /// What a host launcher returns, if that is a value.
    pub output: Option<Type>,
}

/// The expression of a `#[requires(..)]` or a `#[launch(..)]`.
pub struct Formula {
    /// The expression.
    pub expression: Expr,
    /// Where it is written, with its parentheses.
    pub span: Span,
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
