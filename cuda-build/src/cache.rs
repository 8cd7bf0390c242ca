//! Remembers what an object file was made from, so that an unchanged file is not compiled again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::parameters::Names;
use crate::{Error, Result};

/// What compiling a file showed.
#[derive(Default)]
pub(crate) struct Record {
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    pub names: Names,
    pub warnings: String,
}

/// Runs `compile`, unless it has already made `object` by the same `recipe` from the same files.
pub(crate) fn reuse_or(object: &Path, recipe: &str, compile: impl FnOnce() -> Result<Record>) -> Result<Record> {
    let note = object.with_extension("record");
    if let Some(record) = load(&note, recipe).filter(|_| object.exists()) {
        return Ok(record);
    }
    fs::write(&note, "").map_err(Error::file(&note))?;
    let started = modified(&note);
    let record = compile()?;
    // A file that was saved during the compilation may have been read before the change.
    if record.inputs.iter().all(|input| modified(input) <= started) {
        let inputs: Vec<_> = record.inputs.iter().map(|input| input.display().to_string()).collect();
        let names = record.names.iter().map(|(symbol, names)| format!("{symbol} {}\n", names.join(" "))).collect();
        let text = [stamp(recipe, &record.inputs), inputs.join("\n"), names, record.warnings.clone()].join("\0");
        fs::write(&note, text).map_err(Error::file(&note))?;
    }
    Ok(record)
}

fn load(note: &Path, recipe: &str) -> Option<Record> {
    let text = fs::read_to_string(note).ok()?;
    let mut parts = text.splitn(4, '\0');
    let (recorded, inputs, names, warnings) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    let entries = names.lines().filter_map(|line| line.split_once(' '));
    let record = Record {
        inputs: inputs.lines().map(PathBuf::from).collect(),
        names: entries
            .map(|(symbol, list)| (symbol.into(), list.split_whitespace().map(String::from).collect()))
            .collect(),
        warnings: warnings.to_owned(),
    };
    (recorded == stamp(recipe, &record.inputs)).then_some(record)
}

fn stamp(recipe: &str, inputs: &[PathBuf]) -> String {
    let identities: String = inputs.iter().map(|input| identity(input)).collect();
    cuda_bridge::digest(&format!("{recipe}{identities}")).to_string()
}

/// Text that changes when the file does.
pub(crate) fn identity(path: &Path) -> String {
    format!("{:?}", fs::metadata(path).ok().map(|metadata| (metadata.len(), metadata.modified().ok())))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

/// Writes `text`, leaving the file's date alone if that is what it holds.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        Ok(())
    } else {
        fs::write(path, text).map_err(Error::file(path))
    }
}
