//! Explains the failures of nvcc that come from the machine's setup.

use std::env;
use std::process::Command;

use cuda_toolkit::Version;

use crate::Error;
use crate::error::run;
use crate::host::Host;

/// If the toolkit clashed with the host's compiler or C library, says which versions clashed and what to do.
pub(super) fn explain(Error(output): Error, cuda: Version, host: &Host) -> Error {
    let host = format!("`{}` ({})", host.program.display(), host.version);
    let unsupported = ["unsupported GNU version", "unsupported clang version"];
    let math = ["\"cospi", "\"sinpi", "\"rsqrt"].iter().any(|name| output.contains(name));
    if let Some(limit) = output.lines().find(|line| unsupported.iter().any(|phrase| line.contains(phrase))) {
        let limit = limit.split('!').nth(1).unwrap_or_default().trim();
        Error(format!(
            "CUDA {cuda} does not support the host compiler, {host}: {limit}.\n\
                 Set NVCC_CCBIN to a compiler that it supports{}, or use a newer toolkit.",
            versioned_compilers()
        ))
    } else if math && output.contains("exception specification is incompatible") {
        Error(format!(
            "the math headers of CUDA {cuda} clash with those of {}, which declares `cospi`, `sinpi` (since glibc 2.41) \
                 and `rsqrt` (since 2.42) too.\nUse a newer toolkit, or set NVCC_CCBIN to a compiler that brings older C \
                 headers, such as conda-forge's `gxx_linux-64`.\n\n{output}",
            c_library()
        ))
    } else if output.contains("linker library load error") {
        Error(format!(
            "this install of CUDA {cuda} cannot optimise device code at link time: nvlink cannot load libnvvm, as in \
                 NVIDIA's wheels.\nDrop `-dlto`, or use a toolkit from NVIDIA's installer or conda-forge.\n\n{output}"
        ))
    } else {
        Error(output)
    }
}

fn c_library() -> String {
    let version = run(Command::new("getconf").arg("GNU_LIBC_VERSION"));
    version.map_or_else(|_| "this system's glibc".into(), |printed| printed.stdout.trim().to_owned())
}

/// The compilers like `g++-12` that are installed, as a phrase.
fn versioned_compilers() -> String {
    let path = env::var_os("PATH").unwrap_or_default();
    let installed = |name: &String| env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let names: Vec<_> = (7..30).map(|major| format!("g++-{major}")).filter(installed).collect();
    if names.is_empty() { String::new() } else { format!(" (this machine has {})", names.join(", ")) }
}
