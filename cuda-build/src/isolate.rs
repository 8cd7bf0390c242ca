//! Keeps the names in each object file to itself, so that two files or two crates can each have a kernel `add` or a `main`.
//!
//! Otherwise two plain kernels of one name fail to link, and two templates of one name silently become one. So objcopy
//! gives each symbol a suffix that is unique to its object, or to the library if another of its objects uses the symbol.
//! `extern "C"` host functions keep their names, for Rust to call.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::run;
use crate::host::Host;
use crate::{Error, Result};

/// `threadIdx` and its kin on the simulator. Every object defines them, and the runtime writes the program's one copy.
const SIMULATOR_INDICES: [&str; 4] =
    ["cuda_sim_thread_idx", "cuda_sim_block_idx", "cuda_sim_block_dim", "cuda_sim_grid_dim"];

/// An object file of the library.
pub(crate) struct Object {
    pub path: PathBuf,
    /// Its kernels and device functions. With C linkage, they look like host functions.
    pub device_symbols: Vec<String>,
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

    /// `needed` is what the library's objects use and do not define themselves.
    fn is_private_to(&self, object: &Object, needed: &BTreeSet<&String>) -> bool {
        let Self { name, kind } = self;
        if name.starts_with("_Z") {
            // A replaced `operator new` or `delete` must be one for the whole program.
            return !["_Znw", "_Zna", "_Zdl", "_Zda"].iter().any(|prefix| name.starts_with(prefix));
        }
        // The device link defines one of these for each object. Those for the user's own device libraries stay visible.
        if name.starts_with("__cudaRegisterLinkedBinary") {
            return needed.contains(name);
        }
        // A global variable's name is not mangled either.
        let is_variable =
            "BCDGRSVu".contains(*kind) && !SIMULATOR_INDICES.contains(&name.as_str()) && !name.contains('.');
        name == "main" || is_variable || object.device_symbols.contains(name)
    }
}

/// Returns a copy of each object, with its symbols renamed.
pub(crate) fn rename(objects: &[Object], library: &str, host: &Host) -> Result<Vec<PathBuf>> {
    let (nm, objcopy) = (host.tool("nm"), host.tool("objcopy"));
    let tables = objects.iter().map(|object| symbols(&nm, &object.path)).collect::<Result<Vec<_>>>()?;
    let needed: BTreeSet<_> =
        tables.iter().flatten().filter(|symbol| !symbol.is_defined()).map(|symbol| &symbol.name).collect();
    let private = |index: usize| {
        let is_private = |symbol: &&Symbol| symbol.is_defined() && symbol.is_private_to(&objects[index], &needed);
        tables[index].iter().filter(is_private).map(|symbol| &symbol.name).collect::<Vec<_>>()
    };
    let shared: BTreeSet<_> = (0..objects.len()).flat_map(private).filter(|name| needed.contains(name)).collect();

    let mut copies = Vec::new();
    for (index, Object { path, .. }) in objects.iter().enumerate() {
        // Demanglers read this form as a clone of the function.
        let line = |name: &String, owner: &str| format!("{name} {name}.k.{}\n", cuda_bridge::digest(owner) >> 16);
        let owner = format!("{library}/{index}");
        let own = private(index).into_iter().filter(|name| !shared.contains(name)).map(|name| line(name, &owner));
        let lines: BTreeSet<_> = own.chain(shared.iter().map(|name| line(name, library))).collect();
        if lines.is_empty() {
            copies.push(path.clone());
            continue;
        }
        let (list, copy) = (path.with_extension("names"), path.with_extension("private.o"));
        fs::write(&list, String::from_iter(lines)).map_err(Error::file(&list))?;
        run(Command::new(&objcopy).arg("--redefine-syms").args([&list, path, &copy]))?;
        copies.push(copy);
    }
    Ok(copies)
}

/// Copies the objects of the static library `archive` into `folder`, to be renamed with the rest.
pub(crate) fn unpack(archive: &Path, folder: &Path, host: &Host) -> Result<Vec<Object>> {
    let listed = run(Command::new(host.tool("ar")).arg("xv").arg(archive).current_dir(folder))?.stdout;
    let members = listed.lines().filter_map(|line| line.strip_prefix("x - "));
    Ok(members.map(|member| Object { path: folder.join(member), device_symbols: Vec::new() }).collect())
}

fn symbols(nm: &Path, object: &Path) -> Result<Vec<Symbol>> {
    let symbol = |line: &str| {
        let mut columns = line.split(' ');
        Some(Symbol { name: columns.next()?.to_owned(), kind: columns.next()?.chars().next()? })
    };
    Ok(run(Command::new(nm).arg("-P").arg(object))?.stdout.lines().filter_map(symbol).collect())
}
