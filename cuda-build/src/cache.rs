//! Remembers what an object file was made from, so that an unchanged file is not compiled again.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::headers::SearchPath;
use crate::parameters::Names;
use crate::{Error, Result};

/// What the build needs to know of a compiled file. It is saved beside the object, for the runs that reuse that.
#[derive(Default)]
pub(crate) struct Record {
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    pub names: Names,
    /// The symbols of its kernels, and of the functions that only a GPU has.
    pub device_symbols: Vec<String>,
    /// The fingerprints of the declarations that were guarded.
    pub guarded: Vec<String>,
    pub warnings: String,
}

/// Runs `compile`, unless it has already made `object` from the same files with the same `key`, which is text that
/// covers the command and the generated code.
pub(crate) fn reuse_or(
    object: &Path,
    key: &str,
    search: &SearchPath,
    compile: impl FnOnce() -> Result<Record>,
) -> Result<Record> {
    let saved = object.with_extension("record");
    if let Some(record) = load(&saved, key, search).filter(|_| object.exists()) {
        return Ok(record);
    }
    fs::write(&saved, "").map_err(Error::file(&saved))?;
    let started = modified(&saved);
    let record = compile()?;
    // A file that was saved during the compilation may have been read before the change.
    if record.inputs.iter().all(|input| modified(input) <= started) {
        let inputs: Vec<_> = record.inputs.iter().map(|input| input.display().to_string()).collect();
        let names = record.names.iter().map(|(symbol, names)| format!("{symbol} {}\n", names.join(" "))).collect();
        let stamp = stamp(key, &record.inputs, search);
        let text = [
            stamp,
            inputs.join("\n"),
            names,
            record.device_symbols.join("\n"),
            record.guarded.join("\n"),
            record.warnings.clone(),
        ]
        .join("\0");
        fs::write(&saved, text).map_err(Error::file(&saved))?;
    }
    Ok(record)
}

fn load(saved: &Path, key: &str, search: &SearchPath) -> Option<Record> {
    let text = fs::read_to_string(saved).ok()?;
    let [recorded, inputs, names, symbols, guarded, warnings] = text.splitn(6, '\0').collect::<Vec<_>>()[..] else {
        return None;
    };
    let words = |list: &str| list.split_whitespace().map(String::from).collect::<Vec<_>>();
    let entries = names.lines().filter_map(|line| line.split_once(' '));
    let record = Record {
        inputs: inputs.lines().map(PathBuf::from).collect(),
        names: entries.map(|(symbol, list)| (symbol.into(), words(list))).collect(),
        device_symbols: words(symbols),
        guarded: words(guarded),
        warnings: warnings.to_owned(),
    };
    (recorded == stamp(key, &record.inputs, search)).then_some(record)
}

fn stamp(key: &str, inputs: &[PathBuf], search: &SearchPath) -> String {
    let identities: String = inputs.iter().map(|input| identity(input)).collect();
    cuda_bridge::digest(format!("{key}{identities}{:?}", search.candidates(inputs))).to_string()
}

/// Text that changes when the file does. Size and date would not do, since archives give all their files one date.
pub(crate) fn identity(path: &Path) -> String {
    let Ok(metadata) = fs::metadata(path) else { return "missing".into() };
    format!("{:?}", (metadata.len(), metadata.modified().ok(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}
