//! The preprocessor's line markers, such as `# 12 "add.cu" 1`.

use cuda_ptx::unescape;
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
