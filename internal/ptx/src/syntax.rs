//! A module's parts. Names of directives and modifiers are kept without their dots.

use crate::{Linkage, Space, Type};

/// One file of PTX.
#[derive(Clone, Debug, PartialEq)]
pub struct Module {
    /// The major and minor release of PTX.
    pub version: (u32, u32),
    /// The architecture, such as `sm_90`, and then any options.
    pub target: Vec<String>,
    /// The bits in an address, if the module says.
    pub address_size: Option<u32>,
    /// Everything else, in order.
    pub items: Vec<Item>,
}

/// Something outside functions.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A variable.
    Variable(Variable),
    /// A kernel or a device function.
    Function(Function),
    /// The number by which a [`Position`] names a source file, and its path with PTX's escapes.
    File(u32, String),
    /// A name, and the function that it stands for.
    Alias(String, String),
    /// Hints to the assembler.
    Pragma(Vec<String>),
    /// A section of debug information: its name, and its text unread.
    Section(String, String),
}

/// A variable, a parameter or a set of registers.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// How other modules see it.
    pub linkage: Option<Linkage>,
    /// Where it lives.
    pub space: Space,
    /// Whether the host shares it.
    pub is_managed: bool,
    /// Its alignment, if that is not its type's.
    pub align: Option<u64>,
    /// The length of a vector type.
    pub vector: Option<u64>,
    /// The type of one element.
    pub ty: Type,
    /// For a parameter that is marked as a pointer: the space and the alignment of what it points to.
    pub pointee: Option<(Option<Space>, Option<u64>)>,
    /// Its name.
    pub name: String,
    /// The 4 of `%r<4>`, which declares `%r0` to `%r3`.
    pub count: Option<u64>,
    /// An array's lengths, with `None` for one that is left open.
    pub dimensions: Vec<Option<u64>>,
    /// Its first value. An array's is an [`Operand::Vector`].
    pub initializer: Option<Operand>,
}

/// A kernel or a device function.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// How other modules see it.
    pub linkage: Option<Linkage>,
    /// Whether the host can launch it.
    pub is_kernel: bool,
    /// Its symbol.
    pub name: String,
    /// What it returns.
    pub results: Vec<Variable>,
    /// What it takes.
    pub parameters: Vec<Variable>,
    /// Directives such as `maxntid`, with their numbers.
    pub attributes: Vec<(String, Vec<u64>)>,
    /// Absent from a mere declaration.
    pub body: Option<Vec<Statement>>,
}

/// Something inside a function.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// A declaration.
    Variable(Variable),
    /// A place to branch to.
    Label(String),
    /// An instruction.
    Instruction(Instruction),
    /// Statements in braces, whose names are their own.
    Block(Vec<Statement>),
    /// Where in the source the next instructions come from.
    Location(Location),
    /// A label for the signature of an indirect call.
    Prototype(String, Box<Function>),
    /// A label for the places that an indirect branch may go.
    BranchTargets(String, Vec<String>),
    /// A label for the functions that an indirect call may reach.
    CallTargets(String, Vec<String>),
    /// Hints to the assembler.
    Pragma(Vec<String>),
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// The number of an [`Item::File`].
    pub file: u32,
    /// From 1, or 0 if the compiler does not know.
    pub line: u32,
    /// From 1, or 0 if the compiler does not know.
    pub column: u32,
}

/// A `.loc` directive.
#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    /// The place itself.
    pub position: Position,
    /// In an inlined function: the label of its name, and the place of the call.
    pub inlined: Option<(Operand, Position)>,
}

/// One instruction, such as `@%p1 ld.global.u32 %r1, [%rd1+4];`.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// Its line in the PTX.
    pub line: u32,
    /// The predicate under which it runs: an [`Operand::Name`] or an [`Operand::Not`].
    pub guard: Option<Operand>,
    /// The `ld`.
    pub opcode: String,
    /// The `global` and the `u32`.
    pub modifiers: Vec<String>,
    /// Results come first.
    pub operands: Vec<Operand>,
}

/// An operand, or a variable's first value. Constant expressions have been evaluated.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, variable, function or label, with any component, as in `%tid.x`. `_` discards a result.
    Name(String),
    /// A predicate's opposite.
    Not(String),
    /// A name plus a number.
    Offset(String, i64),
    /// An integer. One above `i64::MAX` has wrapped.
    Integer(i64),
    /// The bits of a float.
    F32(u32),
    /// The bits of a double.
    F64(u64),
    /// `[base+offset]`. Only textures, surfaces and tensors have more than one part.
    Address(Vec<Operand>),
    /// `{a, b}`.
    Vector(Vec<Operand>),
    /// `(a, b)`, in a call.
    List(Vec<Operand>),
    /// `a|b`: two results.
    Pair(Box<[Operand; 2]>),
    /// In an initializer, the generic address of a variable, plus a number.
    Generic(String, i64),
    /// In an initializer, the byte of an address that a mask picks.
    Masked(u64, Box<Operand>),
}

impl Module {
    /// Its functions, and its declarations of functions.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.items.iter().filter_map(|item| if let Item::Function(function) = item { Some(function) } else { None })
    }

    /// Its variables outside functions.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.items.iter().filter_map(|item| if let Item::Variable(variable) = item { Some(variable) } else { None })
    }
}

impl Variable {
    /// Its bytes, or `None` if a length is left open or the size overflows.
    pub fn size(&self) -> Option<u64> {
        let element = self.ty.size().checked_mul(self.vector.unwrap_or(1))?;
        self.dimensions.iter().try_fold(element, |size, &length| size.checked_mul(length?))
    }

    /// What its address is a multiple of.
    pub fn alignment(&self) -> u64 {
        self.align.unwrap_or(self.ty.size().saturating_mul(self.vector.unwrap_or(1)))
    }
}

impl Function {
    /// The numbers of a directive such as `maxntid`.
    pub fn attribute(&self, name: &str) -> Option<&[u64]> {
        self.attributes.iter().find(|attribute| attribute.0 == name).map(|attribute| &attribute.1[..])
    }
}

impl Instruction {
    /// Whether it has this modifier, given without its dot.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.iter().any(|it| it == modifier)
    }

    /// The opcode with its modifiers, such as `ld.global.u32`.
    pub fn name(&self) -> String {
        self.modifiers.iter().fold(self.opcode.clone(), |name, modifier| name + "." + modifier)
    }
}
