//! Guards the PTX that NVRTC made of a text.

use cuda_guard::{Kernel, Refusal, Rewriter, Slice, Variable};

use super::cache::Compiled;
use super::compile::Interface;
use super::symbols::check_parameters;
use crate::base::{Attempt, Cause, ErrorKind};

/// `files` are the names of the source's own files.
pub(super) fn rewrite(compiled: Compiled, interface: &Interface, files: &[&str]) -> Attempt<Compiled> {
    let refused =
        |what: &str, why: Refusal| Cause::new(ErrorKind::Compilation, format!("{what} cannot be guarded: {why}"));
    // NVRTC puts the working directory before each name.
    let own_name = |path: &str| {
        files.iter().copied().filter(|name| std::path::Path::new(path).ends_with(name)).max_by_key(|name| name.len())
    };
    let text = String::from_utf8_lossy(&compiled.image);
    let shorten = |line: &str| match line.trim_start().strip_prefix(".file").and_then(|rest| rest.split('"').nth(1)) {
        Some(path) => line.replacen(path, own_name(path).unwrap_or(path), 1) + "\n",
        None => format!("{line}\n"),
    };
    let text: String = text.trim_end_matches('\0').lines().map(shorten).collect();
    let mut module = Rewriter::new(&text, |path| !files.contains(&path)).map_err(|why| refused("its PTX", why))?;

    let (kernels, variables) = compiled.symbols.split_at(interface.kernels.len());
    let variables: Vec<_> = (variables.iter().zip(interface.variables))
        .map(|(symbol, entry)| Variable { symbol: symbol.clone(), is_mutable: entry.is_written })
        .collect();
    // Two declarations can name one kernel, which is rewritten once.
    let mut done: Vec<(Kernel, String)> = Vec::new();
    for (symbol, entry) in kernels.iter().zip(interface.kernels) {
        let slices = entry.pointers.iter().map(|it| Slice {
            parameter: it.parameter,
            offset: it.offset as u64,
            is_mutable: it.is_mutable,
        });
        let kernel = Kernel { entry: symbol.clone(), slices: slices.collect(), variables: variables.clone() };
        let mut sites = String::new();
        match done.iter().find(|(other, _)| *other == kernel) {
            Some((_, same)) => sites.clone_from(same),
            None => module.guard(&kernel, &mut sites).map_err(|why| refused(&format!("`{}`", entry.label), why))?,
        }
        // Macros in the text can undo the compiler's proof, and an old driver cannot tell the parameters' sizes.
        let definition = module.module().functions().filter(|it| it.name == *symbol).last();
        let sizes = definition.iter().flat_map(|it| &it.parameters).map(|it| it.size().unwrap_or(0) as usize);
        check_parameters(entry, interface, &sizes.collect::<Vec<_>>())?;
        done.push((kernel, sites));
    }
    Ok(Compiled {
        image: module.to_string().into(),
        sites: Some(done.into_iter().map(|(_, sites)| sites).collect()),
        ..compiled
    })
}

/// The same PTX, declared to be of the first release of its major version. A driver refuses any PTX that is declared newer
/// than itself, although kernels seldom use what a minor release adds.
pub(super) fn for_older_driver(ptx: &[u8]) -> Option<Vec<u8>> {
    let (before, rest) = str::from_utf8(ptx).ok()?.split_once(".version ")?;
    let (major, rest) = rest.split_once('.')?;
    Some(format!("{before}.version {major}.0{}", rest.trim_start_matches(|c: char| c.is_ascii_digit())).into())
}
