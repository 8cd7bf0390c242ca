//! Which compilers run, with which flags, and what is said when two of them clash.

use std::fs;
use std::process::Command;

use crate::common::says;
use crate::{Package, fails, library, passes, toolkit};

const KERNEL: &str =
    "__device__ int twice(int x) { return 2 * x; }\n__global__ void k(int* out) { *out = twice(21); }\n";

fn package() -> Package {
    Package::new(KERNEL, "safe fn k(out: &mut [i32]);")
}

/// The build script, with an nvcc that only prints its arguments and `complaint`, and fails.
fn with_failing_nvcc(package: &Package, complaint: &str) -> Command {
    let nvcc = package.program("nvcc", &format!("echo \"$@\" >&2; echo '{complaint}' >&2; exit 1"));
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
    let [cxx, cmake, own] = ["cxx", "cmake", "own"].map(|name| package.program(name, "exec c++ \"$@\""));
    let choices = [("NVCC_CCBIN", &own), ("CUDAHOSTCXX", &cmake), ("CXX", &cxx)];
    for (skipped, chosen) in ["own", "cmake", "cxx"].iter().enumerate() {
        fails(with_failing_nvcc(&package, "").envs(choices[skipped..].to_vec()), &[&format!("-ccbin={chosen} ")]);
    }
    let conda = fails(with_failing_nvcc(&package, "").env("CXX", &cxx).env("NVCC_PREPEND_FLAGS", "-ccbin=g++"), &[]);
    assert!(!conda.contains("-ccbin"), "{conda}");
}

#[test]
fn a_cross_build_gives_nvcc_the_compiler_that_goes_with_cargos_linker() {
    let package = package();
    let [linker, _] = ["board-gcc", "board-g++"].map(|name| package.program(name, "exec c++ \"$@\""));
    let target = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };
    let mut script = with_failing_nvcc(&package, "");
    script.env("TARGET", format!("{target}-unknown-linux-gnu")).env("CARGO_CFG_TARGET_ARCH", target);
    fails(script.env("RUSTC_LINKER", linker), &["-ccbin=board-g++ "]);
}

#[test]
fn a_missing_host_compiler_is_named() {
    fails(package().script().env("CXX", "/no/such/compiler"), &["/no/such/compiler", "Install g++ or clang++"]);
}

#[test]
fn a_host_compiler_too_new_for_nvcc_names_both_and_a_fix() {
    let package = package();
    let host = package.program("g++-99", "echo 'g++ (GCC) 99.1.0'");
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
    String::from_utf8_lossy(&fs::read(library(&printed)).unwrap()).into_owned()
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

/// What Fedora, Debian and conda set, with the warnings of a strict project.
const PACKAGERS_FLAGS: &str = "-O2 -g -flto -ffat-lto-objects -pipe -fexceptions -fstack-protector-strong -fno-plt \
    -Wp,-D_FORTIFY_SOURCE=2 -Wp,-DFROM_FLAGS -Wl,-z,relro -fvisibility-inlines-hidden -isystem /no/such/folder -std=c++14 \
    -gsplit-dwarf -Wall -Wextra -Wpedantic -pedantic-errors -Wold-style-cast -Wshadow -Wmissing-declarations -Werror";

#[test]
fn a_packagers_flags_build_and_the_builds_own_choices_win() {
    let cuda = "#if !defined(FROM_FLAGS) || __cplusplus < 202002\n#error\n#endif\n__global__ void k(int a, int b) {}\n";
    let package = Package::new(cuda, "safe fn k(a: i32, b: i32);");
    let mut script = package.script();
    let printed = passes(script.args(["std=c++20", "host=-flto"]).env("CXXFLAGS", PACKAGERS_FLAGS));
    assert!(!printed.contains("cargo::warning"), "{printed}");
    package.declare("safe fn k(b: i32, a: i32);");
    fails(&mut script, &["`b` is parameter 1 in Rust"]);
}

#[test]
fn the_builds_own_warnings_apply_to_the_users_code_and_not_to_the_glue() {
    let cuda = "struct S { double a; int b; };\n__device__ int flag;\nstatic __global__ void k(S s) { flag = s.b; }\n";
    let package = Package::new(cuda, "struct S { a: f64, b: i32 } static mut flag: i32; safe fn k(s: S);");
    let mut script = package.script();
    passes(script.args(["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"].map(|flag| format!("host={flag}"))));
    package.write("k.cu", &format!("{cuda}extern \"C\" int narrow(long wide) {{ return wide; }}\n"));
    fails(&mut script, &["k.cu:4:"]);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn nvccs_host_compiler_gets_only_the_flags_that_it_takes() {
    let package = Package::new("#ifndef KEPT\n#error\n#endif\n__global__ void k() {}\n", "safe fn k();");
    let clang = package.program("clang++", "case $1 in -E) echo __clang__ __GNUC__;; *) echo clang version 14;; esac");
    let flags = "-fcolor-diagnostics -mllvm -inline-threshold=9 -D KEPT";
    passes(package.script().envs([("CXX", clang.as_str()), ("NVCC_CCBIN", "g++"), ("CXXFLAGS", flags)]));
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn names_are_checked_when_a_cache_gives_the_object() {
    let package = Package::new("__global__ void k(int a, int b) {}", "safe fn k(b: i32, a: i32);");
    let forget = "case \"$*\" in *' -c '*) find out -name '*.cudafe1.*' -delete;; esac";
    let cache = package.program("nvcc", &format!("'{}' \"$@\" || exit\n{forget}", toolkit("NVCC")));
    fails(package.script().env("DEP_CUDA_SAFE_NVCC", cache), &["`b` is parameter 1 in Rust"]);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn link_time_optimisation_reaches_the_device_link() {
    let package =
        Package::new("__device__ int f();\n__global__ void k(int* v) { *v = f(); }", "safe fn k(v: &mut [i32]);");
    package.write("f.cu", "__device__ int f() { return 1; }");
    let logging = package.program("nvcc", &format!("echo \"$@\" >calls; exec '{}' \"$@\"", toolkit("NVCC")));
    let mut script = package.script();
    script.args(["file=f.cu", "nvcc=-dlto", "nvcc=-maxrregcount=40"]).env("DEP_CUDA_SAFE_TARGETS", "sm_80");
    script.env("DEP_CUDA_SAFE_NVCC", logging);
    if toolkit("ROOT").ends_with("nvidia/cu13") && !script.output().unwrap().status.success() {
        fails(&mut script, &["cannot optimise device code at link time", "wheels"]);
    } else {
        passes(&mut script);
    }
    let last = fs::read_to_string(package.path("calls")).unwrap();
    says(&last, &["--device-link", "-dlto", "-maxrregcount=40"]);
}

#[test]
fn two_clean_builds_give_the_same_bytes() {
    let package =
        Package::new("namespace { __global__ void k(int* out) { *out = 1; } }", "safe fn k(out: &mut [i32]);");
    package.write("internal.cu", "namespace { __global__ void unused() {} }");
    let build = || {
        let printed = passes(package.script().args(["file=internal.cu", "nvcc=-rdc=true"]));
        let bytes = fs::read(library(&printed)).unwrap();
        fs::remove_dir_all(package.path("out")).unwrap();
        bytes
    };
    assert!(build() == build());
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn a_toolkit_for_another_processor_is_refused_before_linking() {
    let other = if cfg!(target_arch = "aarch64") { "x86_64" } else { "aarch64" };
    let variables = [("NVCC", toolkit("NVCC")), ("CARGO_CFG_TARGET_ARCH", other)];
    let error = cuda_toolkit::Search::within("/".as_ref(), variables, None).toolkit().unwrap_err();
    let mismatch = format!("is for {}, and the target is {other}", std::env::consts::ARCH);
    says(&error.to_string(), &[&mismatch, "cross-compile"]);
}
