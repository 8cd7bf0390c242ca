//! One user's file with its generated glue: what the compiler is run on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::cache::{self, Record};
use crate::compiler::{self, Compiler};
use crate::context::{self, Context};
use crate::glue::Glue;
use crate::scan::{self, Declared};
use crate::{Build, Error, Result, diagnose, isolate};

pub(crate) struct Unit {
    /// The user's file, as the package names it.
    pub name: String,
    pub glue: Glue,
    pub object: PathBuf,
}

/// A unit for each file that `build` names, itself or through a bridge. Their objects go in `folder`.
pub(crate) fn gather(build: &Build, context: &Context, library: &str, folder: &Path) -> Result<Vec<Unit>> {
    let mut sources: BTreeMap<PathBuf, Vec<Declared>> = BTreeMap::new();
    for file in &build.files {
        sources.entry(context::resolve(&context.package.join(file))?).or_default();
    }
    for bridge in &build.bridges {
        for declared in scan::blocks(context, &context.package.join(bridge))? {
            let source = &declared.block.source;
            let path = context::resolve(&context.package.join(source.value())).map_err(|error| {
                let line = source.span().start().line;
                Error(format!(
                    "{}:{line}: cannot read the source {error}\n  The path is relative to the folder of Cargo.toml.",
                    declared.file
                ))
            })?;
            let blocks = sources.entry(path).or_default();
            let place = |declared: &Declared| (declared.file.clone(), declared.block.source.span().start());
            if blocks.iter().all(|known| place(known) != place(&declared)) {
                blocks.push(declared);
            }
        }
    }
    sources.iter().map(|(path, blocks)| Unit::new(build, context, library, folder, path, blocks)).collect()
}

impl Unit {
    fn new(
        build: &Build,
        context: &Context,
        library: &str,
        folder: &Path,
        path: &Path,
        blocks: &[Declared],
    ) -> Result<Self> {
        let name = context.short(path);
        // Launches are ordered against the variables of their own block only.
        if let ([first, second, ..], true) =
            (blocks, blocks.iter().any(|declared| !declared.block.variables.is_empty()))
        {
            return Err(Error(format!(
                "{name} has declared variables, and is the source of two blocks, in {} and {}.\n  \
                 Declare its kernels and variables in one block, so that each launch waits for writes to those variables.",
                first.file, second.file
            )));
        }
        let simulated = context.backend.is_simulator();
        let left_out = simulated && !blocks.is_empty() && blocks.iter().all(|declared| declared.block.gpu_only);
        let include = if left_out { String::new() } else { include(build, path)? };
        let stem =
            path.file_stem().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let object = folder.join(format!("{stem}_{:08x}.o", cuda_bridge::digest(&name) as u32));
        Ok(Self { name, glue: Glue::write(&include, blocks, library, simulated), object })
    }

    pub fn compile(&self, compiler: &Compiler, recipe: &str) -> Result<Record> {
        let source = self.object.with_extension("bridge.cu");
        cache::write_if_changed(&source, &self.glue.text)?;
        cache::reuse_or(&self.object, &format!("{recipe}{}", self.glue.text), || {
            println!("compiling {}", self.name);
            let mut record = compiler.compile(&source, &self.object).map_err(|Error(output)| {
                let file = source.file_name().unwrap_or_default().to_string_lossy();
                let mistakes = diagnose::mistakes(&output, &file, &self.glue.checks);
                Error(
                    mistakes
                        .unwrap_or_else(|| format!("cannot compile {}:\n{}", self.name, diagnose::distinct(&output))),
                )
            })?;
            // The recipe stands for the generated files beside the object, some of which this very compilation wrote.
            record.inputs.retain(|input| !source.parent().is_some_and(|generated| input.starts_with(generated)));
            Ok(record)
        })
    }
}

/// The C++ that brings in the user's file, after the macros that cannot go on a command line.
fn include(build: &Build, path: &Path) -> Result<String> {
    let mut text = String::new();
    for (name, value) in &build.defines {
        let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "_(),.".contains(c));
        if !is_name || value.contains(['\n', '\r']) || value.trim_end().ends_with('\\') {
            return Err(Error(format!(
                "cannot define {name:?} as {value:?}: a macro needs a name, and a value on one line"
            )));
        }
        if !compiler::is_plain(name, value) {
            text += &format!("#define {name} {value}\n");
        }
    }
    if !isolate::is_possible() {
        text += &format!("#define main cuda_safe_main_{:x}\n", cuda_bridge::digest(&path.to_string_lossy()));
    }
    match path.to_str().filter(|path| !path.contains(['"', '\n', '\r'])) {
        Some(path) => Ok(text + &format!("#include \"{path}\"\n")),
        None => {
            Err(Error(format!("C++ cannot include {path:?}: its path must be Unicode, with no quote or line break")))
        }
    }
}
