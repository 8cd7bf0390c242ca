//! Compiles the C++ peers. They need real CUDA, so a build for the simulator leaves them out.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use cuda_build::{Backend, Build};

fn main() {
    let Backend::Gpu(toolkit) = cuda_build::backend() else { return };
    let mut build = Build::new();
    for entry in fs::read_dir("peers").unwrap() {
        let path = entry.unwrap().path();
        let is_wanted = cfg!(feature = "libraries") || !path.ends_with("libraries.cu");
        if is_wanted && path.extension().is_some_and(|extension| extension == "cu") {
            build.file(path);
        }
    }
    println!("cargo::rerun-if-changed=peers");
    build.bridge("ratios").compile();

    // cudarc loads its kernels from PTX.
    let ptx = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("add_plain.ptx");
    let flags = ["-ptx", "-Wno-deprecated-gpu-targets", "-x", "cu", "peers/add_plain.cuh", "-o"];
    assert!(Command::new(toolkit.nvcc()).args(flags).arg(ptx).status().unwrap().success());
}
