//! Finds out whether a `cfg` on a `mod` in another file leaves a file out of the crate.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::items::{self, Module};
use crate::context::Context;

/// Whether `file` is a module, and every `mod` that names it is off or is in a file that is. A `mod` is looked for in the
/// package's folders above the file, and in the `others`.
pub(super) fn is_off(context: &Context, file: &Path, others: &[PathBuf]) -> bool {
    is_off_within(context, file, others, &[])
}

/// `chain` is the files that led here, in case the modules form a circle.
fn is_off_within(context: &Context, file: &Path, others: &[PathBuf], chain: &[&Path]) -> bool {
    let named = if file.ends_with("mod.rs") { file.parent() } else { Some(file) };
    let Some(name) = named.and_then(Path::file_stem).and_then(OsStr::to_str) else { return false };
    let above = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&context.package));
    let beside = above.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let parents: BTreeSet<_> = beside.filter(|path| super::is_rust(path)).chain(others.iter().cloned()).collect();

    let (real, chain) = (file.canonicalize().ok(), [chain, &[file]].concat());
    let spellings =
        [format!("mod {name}"), format!("mod r#{name}"), format!("{name}.rs\""), format!("{name}/mod.rs\"")];
    let mut declaring = Vec::new();
    for parent in parents.iter().filter(|parent| !chain.contains(&parent.as_path())) {
        let text = fs::read_to_string(parent).unwrap_or_default();
        let mentions = spellings.iter().any(|spelling| text.contains(spelling));
        let Some(tokens) = mentions.then(|| text.parse().ok()).flatten() else { continue };
        for module in items::find(tokens, context.backend.is_simulator()).modules {
            if file_of(&module, parent) == real {
                if module.is_on && !is_off_within(context, parent, others, &chain) {
                    return false;
                }
                declaring.push(parent);
            }
        }
    }
    declaring.iter().for_each(|parent| context.watch(parent));
    !declaring.is_empty()
}

/// The real path of a module that `parent` declares. The modules of `a.rs` are in `a/`, unless it is a crate's root or a
/// `mod.rs`. Only Cargo knows the roots, so the file that exists decides.
fn file_of(Module { within, name, path, .. }: &Module, parent: &Path) -> Option<PathBuf> {
    let beside = parent.parent()?;
    let folders = [parent.with_extension("").join(within), beside.join(within)];
    let files = match path {
        Some(path) if within.as_os_str().is_empty() => vec![beside.join(path)],
        Some(path) => folders.iter().map(|folder| folder.join(path)).collect(),
        None => folders
            .iter()
            .flat_map(|folder| [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")])
            .collect(),
    };
    files.iter().find_map(|file| file.canonicalize().ok())
}
