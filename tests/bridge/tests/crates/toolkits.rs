//! Cargo follows the toolkit, the targets and the headers.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::common::{toolkit, write_script};
use crate::{Project, fails, passes};

/// Writes an nvcc in `folder` that runs `first`, and then the real one. It has an old date, as a package's files do.
fn wrapper(folder: &Path, first: &str) {
    write_script(
        &folder.join("nvcc"),
        &format!(
            "{first}
exec '{}' \"$@\"",
            toolkit("NVCC")
        ),
    );
    passes(Command::new("touch").args(["-t", "202001010000"]).arg(folder.join("nvcc")));
}

#[test]
#[ignore = "builds whole crates"]
fn a_header_the_targets_and_the_toolkit_each_rebuild_and_nothing_else_does() {
    let project = Project::new("watched");
    project.edit("kernels/saxpy.cu", "__global__", "#include \"a/outer.cuh\"\n__global__");
    project.write("kernels/a/outer.cuh", "#include \"inner.cuh\"\n");
    project.write("kernels/a/inner.cuh", "");
    let place = |name: &str| project.scratch.path().join(name);
    let install = |name: &str| {
        wrapper(
            &place(name),
            &format!("case \"$*\" in *--dryrun) ;; *.bridge.cu*) echo {name} >> '{}';; esac", place("log").display()),
        )
    };

    // Returns the toolkits that compiled a kernel.
    let build = |folders: &[&str], targets: &str| {
        fs::write(place("log"), "").unwrap();
        let inherited = env::var_os("PATH").unwrap();
        let path: Vec<PathBuf> = folders.iter().map(|name| place(name)).chain(env::split_paths(&inherited)).collect();
        let mut cargo = project.cargo("gpu", "check");
        ["NVCC", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].iter().for_each(|name| _ = cargo.env_remove(name));
        let printed = passes(cargo.env("PATH", env::join_paths(path).unwrap()).env("CUDAARCHS", targets));
        let log = fs::read_to_string(place("log")).unwrap();
        assert_eq!(printed.contains("Compiling"), !log.is_empty(), "{printed}");
        log
    };
    install("first");
    install("second");
    assert_eq!(build(&["first"], "sm_80"), "first\n");
    assert_eq!(build(&["first"], "sm_80"), "");
    project.write("kernels/a/inner.cuh", "// edited\n");
    assert_eq!(build(&["first"], "sm_80"), "first\n");
    assert_eq!(build(&["first"], "sm_90"), "first\n");
    assert_eq!(build(&["third", "second"], "sm_90"), "second\n");
    assert_eq!(build(&["third", "second"], "sm_90"), "");
    install("third");
    assert_eq!(build(&["third", "second"], "sm_90"), "third\n");
    assert_eq!(build(&["third", "second"], "sm_90"), "");

    install("old/bin");
    install("new/bin");
    symlink(place("old"), place("cuda")).unwrap();
    assert_eq!(build(&["cuda/bin"], "sm_90"), "old/bin\n");
    assert_eq!(build(&["cuda/bin"], "sm_90"), "");
    fs::remove_file(place("cuda")).unwrap();
    symlink(place("new"), place("cuda")).unwrap();
    assert_eq!(build(&["cuda/bin"], "sm_90"), "new/bin\n");
}

#[test]
#[ignore = "builds whole crates"]
fn a_newer_major_release_builds_from_its_own_headers() {
    // bindgen turns on features of shared dependencies, so hardly anything of the other tests' builds would be reused.
    let project = Project::with_target("future", "with bindgen");
    let root = project.scratch.path().join("cuda-14.0");
    wrapper(&root.join("bin"), "case $1 in --version) echo 'release 14.0, V14.0.1'; exit;; --dryrun) exit 1;; esac");
    symlink(toolkit("LIB"), root.join("lib")).unwrap();
    fs::create_dir(root.join("include")).unwrap();
    let header = format!(
        "#include \"{}/cuda_runtime_api.h\"\n#undef CUDART_VERSION\n#define CUDART_VERSION 14000\n",
        toolkit("INCLUDE")
    );
    fs::write(root.join("include/cuda_runtime_api.h"), header).unwrap();

    let build = |arguments| {
        let mut cargo = project.cargo("gpu", arguments);
        cargo.env("NVCC", root.join("bin/nvcc")).env_remove("LIBCLANG_PATH");
        cargo
    };
    fails(&mut build("check"), &["is CUDA 14.0", "feature `bindgen`"]);
    passes(&mut build("check --features cuda-safe/bindgen"));
    // This target folder has so far held only GPU builds, which leave the simulator out.
    passes(build("check --features cuda-safe/bindgen").env("CUDA_SAFE_BACKEND", "sim"));
}
