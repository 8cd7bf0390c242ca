//! Which line of the source an instruction is blamed on.

use crate::Refusal;
use cuda_ptx::{Item, Location, Module, Position, unescape};
use std::collections::HashMap;
use std::rc::Rc;

/// Calls that were inlined deeper than this are forgotten, so that a line takes bounded room.
const MAX_CALLS: usize = 32;

/// A module's source files by number: the path, and whether it is a library's.
pub(crate) struct Files(HashMap<u32, (String, bool)>);

/// Where an instruction comes from. It moves with the instruction.
#[derive(Clone, Default)]
pub(crate) struct Line {
    /// Its `.loc` directive, after those of the calls that it was inlined into.
    pub directives: Rc<[Location]>,
    blamed: Position,
}

impl Files {
    pub fn new(module: &Module, is_library: impl Fn(&str) -> bool) -> Self {
        let file = |item: &Item| {
            let Item::File(number, path) = item else { return None };
            let path = unescape(path);
            Some((*number, (path.clone(), is_library(&path))))
        };
        Self(module.items.iter().filter_map(file).collect())
    }

    /// The path and the line's number, or an empty path and 0.
    pub fn place(&self, line: &Line) -> (&str, u32) {
        self.0.get(&line.blamed.file).map_or(("", 0), |file| (&file.0, line.blamed.line))
    }

    pub fn refusal(&self, line: &Line, reason: String) -> Refusal {
        let (file, line) = self.place(line);
        Refusal { file: file.into(), line, reason }
    }

    fn is_users(&self, position: Position) -> bool {
        position.line != 0 && self.0.get(&position.file).is_some_and(|file| !file.1)
    }
}

/// Follows the `.loc` directives of one function.
pub(crate) struct Lines {
    pub current: Line,
    seen: HashMap<Position, Rc<[Location]>>,
}

impl Lines {
    /// `call` is blamed until the function has a line of the user's.
    pub fn new(call: &Line) -> Self {
        Self { current: call.clone(), seen: HashMap::new() }
    }

    /// Blames the innermost line of the user's. With none, the blame stays where it was.
    pub fn advance(&mut self, location: &Location, files: &Files) {
        let calls = location.inlined.as_ref().and_then(|(_, call)| self.seen.get(call));
        let directives: Rc<[_]> = match calls.filter(|calls| calls.len() < MAX_CALLS) {
            Some(calls) => calls.iter().chain([location]).cloned().collect(),
            None => [Location { position: location.position, inlined: None }].into(),
        };
        let users = directives.iter().map(|it| it.position).rfind(|&it| files.is_users(it));
        let is_first = self.current.blamed.line == 0;
        let blamed = users.unwrap_or(if is_first { location.position } else { self.current.blamed });
        self.seen.insert(location.position, directives.clone());
        self.current = Line { directives, blamed };
    }
}
