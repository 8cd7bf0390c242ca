//! The folders in which a file's headers are looked for. Watching only the headers that were read would miss changes:
//! an older file may replace one, a link may get another target, or a new header may come earlier in the search.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct SearchPath {
    /// The source's folder, and the build's include folders.
    pub roots: Vec<PathBuf>,
}

impl SearchPath {
    /// The user's folders that were searched to find `inputs`: the roots, and the folder of each header under them.
    fn folders<'a>(&'a self, inputs: &'a [PathBuf]) -> BTreeSet<&'a Path> {
        let found = inputs.iter().filter(|input| self.roots.iter().any(|root| input.starts_with(root)));
        found.filter_map(|input| input.parent()).chain(self.roots.iter().map(PathBuf::as_path)).collect()
    }

    /// The existing files that could shadow one of `inputs`. How an `#include` spelled a header is not known, so for
    /// `/a/b/c.h` each folder is asked for `c.h`, `b/c.h` and `a/b/c.h`.
    pub fn candidates(&self, inputs: &[PathBuf]) -> BTreeSet<PathBuf> {
        let mut endings: Vec<(OsString, &Path)> = Vec::new();
        for input in inputs {
            let tails = input.ancestors().skip(1).filter_map(|folder| input.strip_prefix(folder).ok());
            endings.extend(tails.filter_map(|tail| Some((tail.iter().next()?.to_owned(), tail))));
        }
        endings.sort();
        endings.dedup();
        let mut found = BTreeSet::new();
        for folder in self.folders(inputs) {
            for name in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name()) {
                let from = endings.partition_point(|(first, _)| *first < name);
                let tails = endings[from..].iter().take_while(|(first, _)| *first == name);
                found.extend(tails.map(|(_, tail)| folder.join(tail)).filter(|path| path.is_file()));
            }
        }
        found
    }

    /// What Cargo must watch. It looks only for newer dates, and a folder gets one when a file in it is replaced or added.
    pub fn watched<'a>(&'a self, inputs: &'a [PathBuf], context: &Context) -> BTreeSet<&'a Path> {
        let in_package = inputs.iter().flat_map(|input| {
            input
                .ancestors()
                .skip(1)
                .take_while(|folder| folder.starts_with(&context.package) && *folder != context.package)
        });
        let mut paths = self.folders(inputs);
        paths.extend(in_package.collect::<BTreeSet<_>>().into_iter().filter(|folder| folder.is_symlink()));
        // Cargo scans a whole folder, so one that holds the build's own output would always look changed.
        let out = context.out.canonicalize().unwrap_or_default();
        paths.retain(|folder| folder.canonicalize().is_ok_and(|real| !out.starts_with(real)));
        paths.extend(inputs.iter().map(PathBuf::as_path));
        paths
    }
}

/// The files of a rule that a compiler wrote for `make` in `directory`. nvcc puts one on each line, and g++ several.
pub(crate) fn prerequisites(rule: &Path, directory: &Path) -> Result<Vec<PathBuf>> {
    let rule = String::from_utf8_lossy(&fs::read(rule).map_err(Error::file(rule))?).into_owned();
    let list = rule.split_once(':').map_or("", |(_, list)| list).replace("\\ ", "\0");
    let words = list.split([' ', '\n']).map(|word| word.replace('\0', " "));
    // Only g++ escapes `$` and `#`.
    let spellings = words.flat_map(|word| [word.replace("$$", "$").replace("\\#", "#"), word]);
    let mut paths: Vec<_> = spellings.map(|word| directory.join(word)).filter(|path| path.is_file()).collect();
    paths.dedup();
    Ok(paths)
}
