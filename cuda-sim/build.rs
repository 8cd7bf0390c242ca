//! Links the command, and leaves the simulator out of a program that is built for a GPU.

use cuda_toolkit::{Backend, Search};
use std::{env, path::PathBuf};

fn main() {
    // The command loads the user's program as a shared library, which finds the runtime among the command's own symbols.
    println!("cargo::rustc-link-arg-bins=-rdynamic");
    println!("cargo::rustc-check-cfg=cfg(left_out)\ncargo::rerun-if-env-changed=DOCS_RS");
    let [package, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).expect(name)));
    let mut search = Search::new(package.parent());
    // The whole crate suits either backend, so only the choice of a GPU is watched.
    if !cfg!(feature = "always")
        && env::var_os("DOCS_RS").is_none()
        && let Ok(Backend::Gpu(toolkit, _)) = search.backend()
    {
        search.watch(Some(&toolkit), &out.join("absent-toolkits"));
        println!("cargo::rustc-cfg=left_out");
    }
}
