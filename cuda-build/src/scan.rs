//! Finds the `kernels!` in Rust source.

use std::path::{Path, PathBuf};
use std::{env, fs};

use cuda_bridge::{Block, Bridge, Item};
use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprLit, Lit, Meta, Token};

use crate::context::Context;
use crate::{Error, Result};

/// A block, and the Rust file that has it.
pub(crate) struct Declared {
    pub file: String,
    pub block: Block,
}

/// The blocks in the file or folder `path`, less the items that a `cfg` is known to turn off.
pub(crate) fn blocks(context: &Context, path: &Path) -> Result<Vec<Declared>> {
    context.watch(path);
    let mut found = Vec::new();
    for file in rust_files(path)? {
        let text = fs::read_to_string(&file).map_err(Error::file(&file))?;
        if !text.contains("kernels") && file != path {
            continue;
        }
        // What does not parse is left for rustc, which points at the spot. The macro refuses whatever was not checked.
        let Ok(tokens) = text.parse() else { continue };
        let bodies = invocations(tokens);
        if bodies.is_empty() && file == path {
            return Err(Error(format!(
                "{} has no `kernels!`: `bridge` takes the Rust file that declares the kernels",
                context.short(path)
            )));
        }
        for mut block in
            bodies.into_iter().filter_map(|body| syn::parse2::<Bridge>(body).ok()).flat_map(|bridge| bridge.blocks)
        {
            let simulated = context.backend.is_simulator();
            block.kernels.retain(|kernel| may_be_on(&kernel.item, simulated));
            block.variables.retain(|variable| may_be_on(&variable.item, simulated));
            if !block.kernels.is_empty() || !block.variables.is_empty() {
                found.push(Declared { file: context.short(&file), block });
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
        if is_folder || (entry.is_file() && entry.extension().is_some_and(|extension| extension == "rs")) {
            files.extend(rust_files(&entry)?);
        }
    }
    files.sort();
    Ok(files)
}

/// The body of each `kernels!`, at any depth.
fn invocations(tokens: TokenStream) -> Vec<TokenStream> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let mut bodies = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        match &tokens[..index] {
            [.., TokenTree::Ident(name), TokenTree::Punct(bang)] if name == "kernels" && bang.as_char() == '!' => {
                bodies.push(group.stream());
            }
            _ => bodies.extend(invocations(group.stream())),
        }
    }
    bodies
}

fn may_be_on(item: &Item, simulated: bool) -> bool {
    item.cfgs().all(|cfg| cfg.parse_args().ok().and_then(|predicate| evaluate(&predicate, simulated)) != Some(false))
}

/// The value of a `cfg` predicate, if a build script can know it. `test`, for one, differs between a package's targets.
fn evaluate(predicate: &Meta, simulated: bool) -> Option<bool> {
    let name = predicate.path().get_ident()?.to_string();
    match predicate {
        Meta::Path(_) if name == "cuda_sim" => Some(simulated),
        Meta::Path(_) if name == "unix" || name == "windows" => {
            Some(env::var_os(format!("CARGO_CFG_{}", name.to_uppercase())).is_some())
        }
        Meta::Path(_) => None,
        Meta::NameValue(pair) => {
            let Expr::Lit(ExprLit { lit: Lit::Str(wanted), .. }) = &pair.value else { return None };
            let values = env::var(format!("CARGO_CFG_{}", name.to_uppercase())).ok()?;
            Some(values.split(',').any(|value| value == wanted.value()))
        }
        Meta::List(list) => {
            let operands = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
            let values: Vec<_> = operands.iter().map(|operand| evaluate(operand, simulated)).collect();
            let decisive = match name.as_str() {
                "not" => return Some(!(*values.first()?)?),
                "all" => false,
                "any" => true,
                _ => return None,
            };
            if values.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!values.contains(&None)).then_some(!decisive)
            }
        }
    }
}
