//! `cuda-sim-nvcc` builds projects that were written for nvcc.

use crate::{NVCC, Run, command, fails_with, run, succeeds};
use std::fs;
use std::path::Path;
use tempfile::TempDir;

/// A copy of `project/`, with a space in its path.
fn project() -> TempDir {
    let folder = tempfile::Builder::new().prefix("cuda sim").tempdir().unwrap();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/project")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
}

fn runs_and_is_checked(program: &Path) {
    let sum: i32 = (0..10).map(|n| n * n + 5).sum();
    let checked = |arguments: &[&str]| run(command(program).env("CUDA_SIM_CHECK", "1").args(arguments));
    assert_eq!(checked(&[]), Run { status: 0, output: format!("cudaSuccess {sum}\n") });
    fails_with(&checked(&["too many"]), 66, &["out-of-bounds access", "squares.cu:4 by kernel `fill`"]);
}

#[test]
#[ignore = "needs a CUDA toolkit and make"]
fn a_makefile_builds_unchanged() {
    let folder = project();
    succeeds(command("make").current_dir(&folder).arg(format!("NVCC='{NVCC}'")));
    runs_and_is_checked(&folder.path().join("squares"));
}

#[test]
#[ignore = "needs a CUDA toolkit and CMake"]
fn a_cmake_project_builds_unchanged() {
    let folder = project();
    succeeds(command("cmake").current_dir(&folder).args(["-B", "build", &format!("-DCMAKE_CUDA_COMPILER={NVCC}")]));
    succeeds(command("cmake").current_dir(&folder).args(["--build", "build"]));
    runs_and_is_checked(&folder.path().join("build/squares"));
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn the_hosts_compiler_links_from_the_printed_folder() {
    let folder = project();
    let tuning = ["-maxrregcount=64", "-Werror=all-warnings", "-Xcompiler=-flto"];
    succeeds(command(NVCC).current_dir(&folder).args(tuning).args(["-dc", "main.cpp", "squares.cu", "term.cu"]));
    let libraries = run(command(NVCC).arg("--print-library-path")).output;
    let link = ["main.o", "squares.o", "term.o", "-lcudart", "-lcuda"];
    succeeds(command("c++").current_dir(&folder).env("LIBRARY_PATH", libraries.trim_end()).args(link));
    runs_and_is_checked(&folder.path().join("a.out"));
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn the_default_stream_is_the_one_that_the_flags_choose() {
    let folder = tempfile::tempdir().unwrap();
    let code = "__global__ void k(int* p) { ++*p; }
        int main() { int* p; cudaStream_t s; cudaStreamCreate(&s); cudaMalloc(&p, 4); cudaMemset(p, 0, 4);
                     k<<<1, 1, 0, s>>>(p); return cudaDeviceSynchronize(); }";
    fs::write(folder.path().join("a.cu"), code).unwrap();
    let with = |stream| {
        let flags = ["--default-stream", stream, "a.cu", "-run"];
        run(command(NVCC).current_dir(&folder).env("CUDA_SIM_CHECK", "1").args(flags))
    };
    assert_eq!(with("legacy"), Run { status: 0, output: String::new() });
    fails_with(&with("per-thread"), 66, &["race between streams", "a.cu:2 by a memset"]);
}

#[test]
fn a_toolkit_that_is_not_there_is_named() {
    let run = run(command(NVCC).env("CUDA_HOME", "/no/such/toolkit").args(["-c", "a.cu"]));
    fails_with(&run, 1, &["CUDA_HOME is `/no/such/toolkit`"]);
}
