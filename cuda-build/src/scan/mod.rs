//! Finds the `kernels!` in Rust source.

mod cfg;
mod definitions;
mod items;
mod modules;

use std::fs;
use std::path::{Path, PathBuf};

use cuda_bridge::{Block, Item};

use crate::context::Context;
use crate::{Error, Result};

/// A block, and the Rust file that has it.
pub(crate) struct Declared {
    pub file: String,
    pub block: Block,
}

/// The blocks in these files and folders, less what a `cfg` on an item, a macro or a module is known to turn off.
pub(crate) fn blocks(context: &Context, bridges: &[PathBuf]) -> Result<Vec<Declared>> {
    let mut files = Vec::new();
    for path in bridges.iter().map(|bridge| context.locate(bridge)) {
        context.watch(&path);
        let text = path.is_file().then(|| read(context, &path)).transpose()?.flatten();
        if text.is_some_and(|found| found.invocations.is_empty() && found.definitions.is_empty()) {
            let path = context.short(&path);
            return Err(Error(format!(
                "{path} has no `kernels!`: `bridge` takes the Rust file that declares the kernels"
            )));
        }
        files.extend(rust_files(&path)?.into_iter().filter(|file| !files.contains(file)).collect::<Vec<_>>());
    }

    let (mut blocks, mut package) = (Vec::new(), definitions::Package::new(context, &files));
    let may_be_on = |item: &Item| item.cfgs().all(|cfg| cfg::may_be_on(&cfg.meta, context.backend.is_simulator()));
    for file in &files {
        let mentions = String::from_utf8_lossy(&fs::read(file).map_err(Error::file(file))?).contains("kernels");
        let invocations = mentions.then(|| read(context, file)).transpose()?.flatten().unwrap_or_default().invocations;
        if invocations.is_empty() || modules::is_off(context, file, &files) {
            continue;
        }
        for invocation in invocations.into_iter().filter(|invocation| invocation.is_on) {
            // What does not parse is left for rustc, which points at the spot. The macro refuses whatever was not checked.
            for mut block in package.parse(file, invocation)?.map(|bridge| bridge.blocks).unwrap_or_default() {
                block.kernels.retain(|kernel| may_be_on(&kernel.item));
                block.variables.retain(|variable| may_be_on(&variable.item));
                if !block.kernels.is_empty() || !block.variables.is_empty() {
                    blocks.push(Declared { file: context.short(file), block });
                }
            }
        }
    }
    Ok(blocks)
}

/// `None` if the file is not made of Rust's tokens.
fn read(context: &Context, file: &Path) -> Result<Option<items::Found>> {
    let tokens = String::from_utf8_lossy(&fs::read(file).map_err(Error::file(file))?).parse().ok();
    Ok(tokens.map(|tokens| items::find(tokens, context.backend.is_simulator())))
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
