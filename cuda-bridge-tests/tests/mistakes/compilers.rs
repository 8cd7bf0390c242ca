//! Which compilers run, with which flags, and what is said when two of them clash.

use std::fs;
use std::process::Command;

use crate::{Package, fails, passes};

const KERNEL: &str =
    "__device__ int twice(int x) { return 2 * x; }\n__global__ void k(int* out) { *out = twice(21); }\n";

fn package() -> Package {
    Package::new(KERNEL, "safe fn k(out: &mut [i32]);")
}

/// Makes a program of a shell script. Another process writes it, since a file that this one has had open for writing
/// cannot run while a child forked by another test still holds it.
fn program(package: &Package, name: &str, body: &str) -> String {
    package.write("script", &format!("#!/bin/sh\n{body}\n"));
    passes(Command::new("install").args([package.path("script"), package.path(name)]));
    package.path(name).display().to_string()
}

/// The build script, with an nvcc that only prints its arguments and `complaint`, and fails.
fn with_failing_nvcc(package: &Package, complaint: &str) -> Command {
    let nvcc = program(package, "nvcc", &format!("echo \"$@\" >&2; echo '{complaint}' >&2; exit 1"));
    let mut script = package.script();
    script.envs([("DEP_CUDA_SAFE_BACKEND", "gpu"), ("DEP_CUDA_SAFE_VERSION", "12.4"), ("DEP_CUDA_SAFE_NVCC", &nvcc)]);
    for variable in ["CXX", "NVCC_CCBIN", "CUDAHOSTCXX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"] {
        script.env_remove(variable);
    }
    script
}

#[test]
fn the_users_choice_of_host_compiler_reaches_nvcc() {
    let package = package();
    let [cxx, cmake, own] = ["cxx", "cmake", "own"].map(|name| program(&package, name, "exec c++ \"$@\""));
    let choices = [("NVCC_CCBIN", &own), ("CUDAHOSTCXX", &cmake), ("CXX", &cxx)];
    for (skipped, chosen) in ["own", "cmake", "cxx"].iter().enumerate() {
        fails(with_failing_nvcc(&package, "").envs(choices[skipped..].to_vec()), &[&format!("-ccbin={chosen} ")]);
    }
    let conda = fails(with_failing_nvcc(&package, "").env("CXX", &cxx).env("NVCC_PREPEND_FLAGS", "-ccbin=g++"), &[]);
    assert!(!conda.contains("-ccbin"), "{conda}");
}

#[test]
fn a_missing_host_compiler_is_named() {
    fails(package().script().env("CXX", "/no/such/compiler"), &["/no/such/compiler", "Install g++ or clang++"]);
}

#[test]
fn a_host_compiler_too_new_for_nvcc_names_both_and_a_fix() {
    let package = package();
    let host = program(&package, "g++-99", "echo 'g++ (GCC) 99.1.0'");
    let complaint = "host_config.h:143:2: error: #error -- unsupported GNU version! gcc versions later than 13 are not supported! More.";
    let parts = ["CUDA 12.4 does not support", "g++ (GCC) 99.1.0", "later than 13", "Set NVCC_CCBIN"];
    fails(with_failing_nvcc(&package, complaint).env("NVCC_CCBIN", host), &parts);
}

#[test]
fn a_c_library_too_new_for_the_math_headers_names_both_and_a_fix() {
    let complaint =
        "mathcalls.h(79): error: exception specification is incompatible with that of previous function \"cospi\"";
    fails(
        &mut with_failing_nvcc(&package(), complaint),
        &["math headers of CUDA 12.4", "glibc 2.41", "Use a newer toolkit"],
    );
}

/// The object that a build with debug information makes, whose PTX is plain text.
fn ptx(settings: &[&str], level: &str) -> String {
    let package = package();
    let printed = passes(package.script().args(settings).arg("nvcc=-Xfatbin=-compress=false").env("OPT_LEVEL", level));
    let folder = printed.lines().find_map(|line| line.strip_prefix("cargo::rustc-link-search=native=")).unwrap();
    let mut files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let library = files.find(|path| path.extension().is_some_and(|extension| extension == "a")).unwrap();
    String::from_utf8_lossy(&fs::read(library).unwrap()).into_owned()
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn kernels_are_optimised_and_have_line_information_in_every_profile() {
    for level in ["0", "3"] {
        let ptx = ptx(&[], level);
        assert!(ptx.contains(".target sm_80\n"), "compiled for debugging");
        assert!(ptx.contains(" 42;") && !ptx.contains("call.uni"), "the call was not folded");
        // CUDA 12.0 and 12.1, whose ptxas can crash on line information, write PTX 8.0 and 8.1.
        let left_out = ptx.contains(".version 8.0\n") || ptx.contains(".version 8.1\n");
        assert_eq!(ptx.contains(".loc"), !left_out, "line information");
    }
    assert!(ptx(&["nvcc=-G"], "0").contains(".target sm_80, debug"));
}

#[test]
fn a_host_flag_arrives_whole() {
    let cuda =
        "constexpr int list[] = {LIST};\nstatic_assert(list[1] == 2 && sizeof(TEXT) == 10);\n__global__ void k() {}\n";
    let printed =
        passes(Package::new(cuda, "safe fn k();").script().args(["host=-DLIST=1,2", "host=-DTEXT=\"$(a) 'b' \""]));
    assert!(printed.contains("compiling k.cu"));
}
