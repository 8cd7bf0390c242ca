//! The guarded kernel's text while it is written.

use crate::code::Code;
use crate::lines::Line;
use cuda_ptx::Type;
use std::fmt::Write;
use std::rc::Rc;

/// Adds a line to a [`Text`], as `format!` would make it.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => { $text.line(format_args!($($format)*)) };
}
pub(crate) use emit;

/// Some statements of PTX.
#[derive(Default)]
pub(crate) struct Text {
    pub statements: String,
    /// The source line that is in force at their end.
    source: Line,
}

impl Text {
    pub fn line(&mut self, line: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        _ = writeln!(self.statements, "{line}");
    }

    /// Says where the next instructions come from.
    pub fn locate(&mut self, line: &Line) {
        if !Rc::ptr_eq(&self.source.directives, &line.directives) {
            line.directives.iter().for_each(|it| emit!(self, "{}", cuda_ptx::Statement::Location(it.clone())));
            self.source = line.clone();
        }
    }
}

impl Code {
    pub fn registers<const N: usize>(&mut self, ty: Type) -> [String; N] {
        [(); N].map(|()| self.register(ty))
    }
}
