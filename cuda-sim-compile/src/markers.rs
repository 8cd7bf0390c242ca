//! The preprocessor's line markers, such as `# 12 "add.cu" 1`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// Says that the next line is `line` of `file`.
pub(crate) struct Marker<'a> {
    pub line: usize,
    pub file: String,
    flags: &'a str,
}

impl<'a> Marker<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (line, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
        let (file, flags) = rest.rsplit_once('"')?;
        Some(Self { line: line.parse().ok()?, file: unescape(file), flags })
    }
}

/// Undoes the escapes with which compilers write a file's name.
pub(crate) fn unescape(quoted: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    loop {
        let (byte, used) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[used..];
    }
}

fn begins_class(line: &str) -> bool {
    let head = line.split('{').next().unwrap_or(line);
    let words: Vec<_> = head.split_whitespace().collect();
    let keyword = words.iter().rposition(|word| matches!(*word, "struct" | "class" | "union"));
    let is_parameter = |at: usize| words[..at].last().is_some_and(|before| before.ends_with([',', '<']));
    keyword.is_some_and(|at| !is_parameter(at) && !words[at..].iter().any(|word| word.contains([';', '=', '*'])))
}

/// The files that went into a translation unit.
#[derive(Default)]
pub(crate) struct Sources {
    all: BTreeSet<String>,
    system: BTreeSet<String>,
    /// By file: the lines that begin a class.
    classes: BTreeMap<String, BTreeSet<usize>>,
}

impl Sources {
    pub fn of(preprocessed: &str) -> Self {
        let mut sources = Self::default();
        let (mut file, mut line) = (String::new(), 0);
        for text in preprocessed.lines() {
            let Some(marker) = Marker::parse(text) else {
                if !sources.system.contains(&file) && begins_class(text) {
                    sources.classes.entry(file.clone()).or_default().insert(line);
                }
                line += 1;
                continue;
            };
            (file, line) = (marker.file.clone(), marker.line);
            // Flag 3 alone also marks a system macro expanded in the user's file; 1 means the file is being entered.
            if marker.flags.contains('1') && marker.flags.contains('3') {
                sources.system.insert(marker.file.clone());
            }
            sources.all.insert(marker.file);
        }
        sources
    }

    /// The name under which the preprocessor knew `file`, which debug information may have split at `dir`.
    pub fn spelling(&self, dir: Option<&str>, file: String) -> String {
        let joined = dir.map(|dir| format!("{dir}/{file}"));
        joined.filter(|joined| !self.all.contains(&file) && self.all.contains(joined)).unwrap_or(file)
    }

    /// Whether code at a line is the user's own: not a system header's, nor a copy that the compiler wrote for a class.
    pub fn is_users(&self, file: &str, line: u32) -> bool {
        !self.system.contains(file) && !self.classes.get(file).is_some_and(|lines| lines.contains(&(line as usize)))
    }

    pub fn user_files(&self) -> Vec<PathBuf> {
        self.all.difference(&self.system).map(PathBuf::from).filter(|path| path.is_file()).collect()
    }
}
