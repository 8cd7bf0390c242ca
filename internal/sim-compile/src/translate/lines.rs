//! Which line of the source a report names for an instruction, and whose code the instruction is.

use super::names::literal;
use cuda_ptx::{Item, Location, Module, Position, unescape};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    /// CUB, or Thrust.
    Cub,
    /// Any other header of the toolkit or the system.
    System,
}

/// A module's source files.
pub(crate) struct Files {
    /// By number: the name for reports, and whose it is.
    sources: BTreeMap<u32, (String, Author)>,
    /// Names the PTX itself, for code that has no line information.
    ptx: String,
}

impl Files {
    /// Paths under `here` are shortened to what follows it.
    pub fn new(module: &Module, ptx: &str, here: Option<&Path>, is_system: impl Fn(&Path) -> bool) -> Self {
        let source = |item: &Item| {
            let Item::File(number, path) = item else { return None };
            let path = unescape(path);
            let path = Path::new(&path);
            let short = here.and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path);
            // A project may have its own copy of these libraries.
            let is_in = |folders: &[&str]| {
                short.iter().any(|part| folders.iter().any(|it| part == *it))
                    && path.extension().is_none_or(|it| it != "cu")
            };
            let author = match (is_in(&["cub", "thrust"]), is_system(path) || is_in(&["libcudacxx"])) {
                (true, _) => Author::Cub,
                (_, true) => Author::System,
                _ => Author::User,
            };
            Some((*number, (short.display().to_string(), author)))
        };
        Self { sources: module.items.iter().filter_map(source).collect(), ptx: ptx.into() }
    }

    pub(super) fn definitions(&self) -> String {
        let sources = self.sources.iter().map(|(number, (name, _))| (number.to_string(), name));
        let define = |(number, name)| format!("static const char file{number}[] = {};\n", literal(name));
        sources.chain([(String::new(), &self.ptx)]).map(define).collect()
    }

    fn author(&self, position: Position) -> Author {
        self.sources.get(&position.file).map_or(Author::System, |source| source.1)
    }
}

/// Follows a function's `.loc` directives. Code that was inlined from a library is blamed on the user's call.
#[derive(Default)]
pub(super) struct Lines {
    /// For each position, the one that it was last blamed on, and whether it was CUB's.
    seen: HashMap<Position, (Position, bool)>,
    current: Option<Position>,
    /// Whether the code is CUB's or Thrust's, or a system header's that they called.
    pub is_in_cub: bool,
    /// Whether it is from the headers of cooperative groups.
    pub is_in_groups: bool,
}

impl Lines {
    pub fn advance(&mut self, Location { position, inlined }: &Location, files: &Files) {
        let (call, author) = (inlined.as_ref().map(|(_, call)| call), files.author(*position));
        let call = call.map(|call| *self.seen.get(call).unwrap_or(&(*call, files.author(*call) == Author::Cub)));
        let is_in_cub = author == Author::Cub || author == Author::System && call.is_some_and(|call| call.1);
        let is_better =
            |&call: &Position| position.line == 0 || author != Author::User && files.author(call) == Author::User;
        let blamed = call.map(|call| call.0).filter(is_better).unwrap_or(*position);
        self.is_in_groups =
            files.sources.get(&position.file).is_some_and(|source| source.0.contains("cooperative_groups"));
        self.seen.insert(*position, (blamed, is_in_cub));
        if blamed.line != 0 && files.sources.contains_key(&blamed.file) {
            (self.current, self.is_in_cub) = (Some(blamed), is_in_cub);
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
