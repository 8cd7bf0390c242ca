//! Finds the `kernels!` in Rust source.

mod cfg;
mod items;
mod modules;

use std::fs;
use std::path::{Path, PathBuf};

use cuda_bridge::{Block, Bridge, Item};

use crate::context::Context;
use crate::{Error, Result};

/// A block, and the Rust file that has it.
pub(crate) struct Declared {
    pub file: String,
    pub block: Block,
}

/// The blocks in the file or folder `path`, less what a `cfg` on an item, a macro or a module is known to turn off.
pub(crate) fn blocks(context: &Context, path: &Path) -> Result<Vec<Declared>> {
    context.watch(path);
    let mut found = Vec::new();
    let simulated = context.backend.is_simulator();
    let may_be_on = |item: &Item| item.cfgs().all(|cfg| cfg::may_be_on(&cfg.meta, simulated));
    let files = rust_files(path)?;
    for file in &files {
        let bytes = fs::read(file).map_err(Error::file(file))?;
        let text = String::from_utf8_lossy(&bytes);
        if !text.contains("kernels") && file != path {
            continue;
        }
        // What does not parse is left for rustc, which points at the spot. The macro refuses whatever was not checked.
        let Ok(tokens) = text.parse() else { continue };
        let invocations = items::find(tokens, simulated).invocations;
        if invocations.is_empty() && file == path {
            return Err(Error(format!(
                "{} has no `kernels!`: `bridge` takes the Rust file that declares the kernels",
                context.short(path)
            )));
        }
        if invocations.is_empty() || modules::is_off(context, file, &files) {
            continue;
        }
        let bodies = invocations.into_iter().filter_map(|(body, is_on)| is_on.then_some(body));
        for mut block in bodies.filter_map(|body| syn::parse2::<Bridge>(body).ok()).flat_map(|bridge| bridge.blocks) {
            block.kernels.retain(|kernel| may_be_on(&kernel.item));
            block.variables.retain(|variable| may_be_on(&variable.item));
            if !block.kernels.is_empty() || !block.variables.is_empty() {
                found.push(Declared { file: context.short(file), block });
            }
        }
    }
    Ok(found)
}

fn rust_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).map_err(Error::file(path))? {
        let entry = entry.map_err(Error::file(path))?.path();
        let is_folder = entry.is_dir() && !entry.is_symlink() && !entry.join("CACHEDIR.TAG").exists();
        if is_folder || is_rust(&entry) {
            files.extend(rust_files(&entry)?);
        }
    }
    files.sort();
    Ok(files)
}

/// Hidden files are no modules: macOS writes a `._main.rs` of its own beside each file that it copies.
fn is_rust(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    path.extension().is_some_and(|extension| extension == "rs") && !is_hidden && path.is_file()
}
