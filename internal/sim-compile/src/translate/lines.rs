//! Which line of the source a report names for an instruction.

use super::names::literal;
use crate::markers::unescape;
use cuda_ptx::{Item, Location, Module, Position};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

/// A module's source files.
pub(crate) struct Files {
    /// By number: the name for reports, and whether it is a header of the toolkit or the system.
    sources: BTreeMap<u32, (String, bool)>,
    /// Names the PTX itself, for code that has no line information.
    ptx: String,
}

impl Files {
    /// Paths under `here` are shortened to what follows it.
    pub fn new(module: &Module, ptx: &str, here: Option<&Path>, is_library: impl Fn(&Path) -> bool) -> Self {
        let source = |item: &Item| {
            let Item::File(number, path) = item else { return None };
            let path = unescape(path);
            let path = Path::new(&path);
            let short = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
            Some((*number, (short.display().to_string(), is_library(path))))
        };
        Self { sources: module.items.iter().filter_map(source).collect(), ptx: ptx.into() }
    }

    pub(super) fn definitions(&self) -> String {
        let sources = self.sources.iter().map(|(number, (name, _))| (number.to_string(), name));
        let define = |(number, name)| format!("static const char file{number}[] = {};\n", literal(name));
        sources.chain([(String::new(), &self.ptx)]).map(define).collect()
    }

    fn is_library(&self, position: Position) -> bool {
        self.sources.get(&position.file).is_none_or(|source| source.1)
    }
}

/// Follows a function's `.loc` directives. Code that was inlined from a library is blamed on the user's call.
#[derive(Default)]
pub(super) struct Lines {
    /// For each position, the one that it was last blamed on.
    blamed: HashMap<Position, Position>,
    current: Option<Position>,
}

impl Lines {
    pub fn advance(&mut self, Location { position, inlined }: &Location, files: &Files) {
        let call = inlined.as_ref().map(|(_, call)| *self.blamed.get(call).unwrap_or(call));
        let call = call.filter(|&call| position.line == 0 || files.is_library(*position) && !files.is_library(call));
        let blamed = call.unwrap_or(*position);
        self.blamed.insert(*position, blamed);
        if blamed.line != 0 && files.sources.contains_key(&blamed.file) {
            self.current = Some(blamed);
        }
    }

    /// The C++ `Line` for an instruction on this line of the PTX.
    pub fn line(&self, in_ptx: u32) -> String {
        match self.current {
            Some(Position { file, line, .. }) => format!("Line{{file{file}, {line}}}"),
            None => format!("Line{{file, {in_ptx}}}"),
        }
    }
}
