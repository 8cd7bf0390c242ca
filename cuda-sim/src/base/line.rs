//! Places in the source, as compiled code passes them to each hook.

use super::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::Mutex;

/// The `line` of a place in host code that nvcc compiled. Its `file` is then the address to which a call returns.
const IN_CODE: u32 = u32::MAX;

/// A place in a source file. Only compiled code makes one, so `file` is the address of a static C string, but see
/// [`IN_CODE`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(C)]
pub struct Line {
    file: usize,
    pub line: u32,
}

/// Every line that has made an access, so that a shadow can hold it in two bytes.
static LINES: Mutex<(Vec<Line>, FxHashMap<Line, u16>)> =
    Mutex::new((Vec::new(), FxHashMap::with_hasher(FxBuildHasher)));

impl Line {
    fn file(self) -> &'static CStr {
        // SAFETY: the invariant of `Line`.
        unsafe { CStr::from_ptr(self.file as *const c_char) }
    }

    /// The file and the line of a place in a kernel.
    pub fn place(self) -> (String, u32) {
        if self.line == IN_CODE { (String::new(), 0) } else { (self.file().to_string_lossy().into(), self.line) }
    }

    /// Compares by text, since one file's name may be stored twice.
    pub fn is_same(self, other: Self) -> bool {
        self == other || self.line == other.line && self.line != IN_CODE && self.file() == other.file()
    }

    /// This line's number among all lines, from 1, or 0 if there are too many.
    pub fn id(self) -> u16 {
        let (lines, ids) = &mut *lock(&LINES);
        *ids.entry(self).or_insert_with(|| {
            lines.push(self);
            lines.len().try_into().unwrap_or(0)
        })
    }

    pub fn from_id(id: u16) -> Option<Self> {
        lock(&LINES).0.get(usize::from(id).checked_sub(1)?).copied()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == IN_CODE {
            return f.write_str(super::debug_info::line_of_call(self.file).as_deref().unwrap_or("an unknown line"));
        }
        write!(f, "{}:{}", self.file().to_string_lossy(), self.line)
    }
}
