//! Keeps the names in each object file to itself, so that two files or two crates can each have a kernel `add` or a `main`.
//!
//! Left alone, two plain kernels of one name fail to link, and two templates of one name silently become one. So what an
//! object defines gets a suffix of its own. What another object of the library needs gets the library's suffix instead,
//! and `extern "C"` host functions keep their names, for Rust to call.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::compiler::Host;
use crate::context;
use crate::error::run;
use crate::unit::Unit;
use crate::{Error, Result};

/// Whether the target's objects are ones that binutils can rewrite.
pub(crate) fn is_possible() -> bool {
    context::target("OS") == "linux"
}

struct Symbol {
    name: String,
    /// nm's letter.
    kind: char,
}

impl Symbol {
    fn is_defined(&self) -> bool {
        !"Uvw".contains(self.kind)
    }

    fn is_private_to(&self, unit: &Unit) -> bool {
        let Self { name, kind } = self;
        let is_function = "TWtn".contains(*kind);
        if name.starts_with("_Z") {
            let allocator = ["_Znw", "_Zna", "_Zdl", "_Zda"].iter().any(|prefix| name.starts_with(prefix));
            return !allocator && (is_function || !name.starts_with("_ZN8cuda_sim"));
        }
        // A global variable's name is not mangled either.
        let is_reserved = name.starts_with("__") || name.starts_with("cuda_sim") || name.contains('.');
        let is_variable = "BDRVu".contains(*kind) && !is_reserved;
        name == "main" || unit.glue.names.contains(name) || (is_variable && !unit.glue.names.is_empty())
    }
}

/// Returns a copy of each unit's object, with its symbols renamed.
pub(crate) fn rename(units: &[Unit], library: &str, host: &Host) -> Result<Vec<PathBuf>> {
    let (nm, objcopy) = (host.tool("nm"), host.tool("objcopy"));
    let tables = units.iter().map(|unit| symbols(&nm, &unit.object)).collect::<Result<Vec<_>>>()?;
    let private = |index: usize| {
        tables[index].iter().filter(move |symbol| symbol.is_defined() && symbol.is_private_to(&units[index]))
    };
    let needed: BTreeSet<_> =
        tables.iter().flatten().filter(|symbol| !symbol.is_defined()).map(|symbol| &symbol.name).collect();
    let shared: BTreeSet<_> =
        (0..units.len()).flat_map(private).map(|symbol| &symbol.name).filter(|name| needed.contains(name)).collect();

    let mut copies = Vec::new();
    for (index, unit) in units.iter().enumerate() {
        // Demanglers read this form as a clone of the function.
        let line = |name: &String, owner: &str| format!("{name} {name}.k.{}\n", cuda_bridge::digest(owner) >> 16);
        let owner = format!("{library}/{}", unit.name);
        let own =
            private(index).filter(|symbol| !shared.contains(&symbol.name)).map(|symbol| line(&symbol.name, &owner));
        let lines: BTreeSet<_> = own.chain(shared.iter().map(|name| line(name, library))).collect();
        if lines.is_empty() {
            copies.push(unit.object.clone());
            continue;
        }
        let (list, copy) = (unit.object.with_extension("names"), unit.object.with_extension("private.o"));
        fs::write(&list, String::from_iter(lines)).map_err(Error::file(&list))?;
        run(Command::new(&objcopy).arg("--redefine-syms").args([&list, &unit.object, &copy]))?;
        copies.push(copy);
    }
    Ok(copies)
}

fn symbols(nm: &Path, object: &Path) -> Result<Vec<Symbol>> {
    let symbol = |line: &str| {
        let mut columns = line.split(' ');
        Some(Symbol { name: columns.next()?.to_owned(), kind: columns.next()?.chars().next()? })
    };
    Ok(run(Command::new(nm).arg("-P").arg(object))?.stdout.lines().filter_map(symbol).collect())
}
