//! Links the commands, lists the hooks that kernels call, and leaves the simulator out of a program that is built for a GPU.

use cuda_toolkit::{Backend, Search};
use std::{collections::BTreeSet, env, fs, path::PathBuf};

fn main() {
    // The command loads the user's program as a shared library, which finds the runtime among the command's own symbols.
    println!("cargo::rustc-link-arg-bin=cuda-sim=-rdynamic");
    // See `commands/runtime.rs`. A program may have Rust code of its own, which must not replace the library's.
    for flag in ["-shared", "-Wl,-Bsymbolic"] {
        println!("cargo::rustc-link-arg-bin=cuda-sim-runtime={flag}");
    }
    println!("cargo::rustc-check-cfg=cfg(left_out)");
    let [package, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).expect(name)));
    println!("cargo::rerun-if-changed=src");
    let files = ["src/device", "src/api"].iter().flat_map(|folder| fs::read_dir(package.join(folder)).expect(folder));
    let code: String = files.flatten().filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
    let words = code.split(|c: char| !c.is_ascii_alphanumeric());
    let hooks: BTreeSet<_> =
        words.filter(|word| word.strip_prefix("cudaSim").is_some_and(|rest| !rest.is_empty())).collect();
    fs::write(out.join("hooks.rs"), format!("hooks!({})", Vec::from_iter(hooks).join(" ")))
        .expect("OUT_DIR is writable");

    let mut search = Search::new(package.parent());
    // The whole crate suits either backend, so only the choice of a GPU is watched.
    if !cfg!(feature = "always")
        && let Ok(Backend::Gpu(toolkit, _)) = search.backend()
    {
        search.watch(Some(&toolkit), &out.join("absent-toolkits"));
        println!("cargo::rustc-cfg=left_out");
    }
}
