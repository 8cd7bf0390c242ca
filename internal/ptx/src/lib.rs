//! PTX in a typed form, which [`Display`](std::fmt::Display) prints back as PTX.
//!
//! ```
//! let module: cuda_ptx::Module = ".version 8.0 .target sm_90 .entry nothing() { ret; }".parse()?;
//! assert_eq!(module.functions().next().unwrap().name, "nothing");
//! # Ok::<(), cuda_ptx::Error>(())
//! ```
//!
//! The parser knows PTX's grammar and not its list of instructions. So a module with an instruction from a later
//! release still parses, and its user refuses only the function that has it.

mod declarations;
mod lexer;
mod operands;
mod print;
mod statements;
mod syntax;
mod types;

pub use lexer::unescape;
pub use syntax::*;
pub use types::{Linkage, Space, Type};

/// Why some text is not PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line of the text, from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {} of the PTX: {}", self.line, self.message)
    }
}

impl std::error::Error for Error {}

impl std::str::FromStr for Module {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        lexer::Tokens::of(text)?.module()
    }
}
