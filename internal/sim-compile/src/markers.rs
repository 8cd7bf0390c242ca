//! The preprocessor's line markers, such as `# 12 "add.cu" 1`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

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

/// The files that went into a translation unit.
#[derive(Default)]
pub(crate) struct Sources {
    all: BTreeSet<String>,
    system: BTreeSet<String>,
}

impl Sources {
    pub fn of(preprocessed: &str, headers: &Path) -> Self {
        let mut sources = Self::default();
        for marker in preprocessed.lines().filter_map(Marker::parse) {
            // Flag 3 alone also marks a system macro expanded in the user's file; 1 means the file is being entered.
            if marker.flags.contains('1') && marker.flags.contains('3') || Path::new(&marker.file).starts_with(headers)
            {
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

    pub fn is_system(&self, file: &str) -> bool {
        self.system.contains(file)
    }

    pub fn user_files(&self) -> Vec<PathBuf> {
        self.all.difference(&self.system).map(PathBuf::from).filter(|path| path.is_file()).collect()
    }
}
