//! Files with OpenMP's or OpenACC's directives: their mistakes, and the flags for nvc++.

use std::fs;

use crate::common::says;
use crate::{Package, fails, passes};

const TWICE: &str = "void twice(float* x, int n) {\n  #pragma omp target teams loop is_device_ptr(x)\n  for (int i = 0; i < n; i++) x[i] *= 2;\n}";
const LAUNCHER: &str = "#[host] safe fn twice(x: &mut [f32], #[len(x)] n: i32);";

fn package(file: &str, declarations: &str) -> Package {
    let package = Package::new("", "");
    let block = format!("kernels! {{ #[source = {file:?}] unsafe extern \"CUDA\" {{ {declarations} }} }}");
    package.write(file, TWICE).write("lib.rs", &block);
    package
}

#[test]
fn directives_that_would_be_ignored_stop_the_build() {
    let package = package("k.cpp", LAUNCHER);
    let parts = ["cannot compile k.cpp", "directives that would be ignored", "`.openmp(…)`"];
    fails(&mut package.script(), &parts);
    fails(package.script().arg("openacc=k.cpp").env("DEP_CUDA_SAFE_BACKEND", "sim"), &parts);
    let hidden = TWICE.replace("#pragma omp target teams loop is_device_ptr(x)", "REGION");
    package
        .write("k.cpp", &format!("#include \"a.h\"\n{hidden}"))
        .write("a.h", "#define REGION _Pragma(\"omp target\")");
    fails(&mut package.script(), &parts);

    package.write("a.h", "#ifdef _OPENACC\n#define REGION _Pragma(\"acc kernels\")\n#else\n#define REGION _Pragma(\"omp target\")\n#endif");
    for model in ["openmp=k.cpp", "openacc=k.cpp"] {
        passes(package.script().arg(model).env("DEP_CUDA_SAFE_BACKEND", "sim"));
    }
}

#[test]
fn a_c_file_is_checked_against_the_header_beside_it() {
    let package = package("k.h", LAUNCHER);
    package.write("k.h", "void twice(float* x, int n);").write("k.c", &TWICE.replace("int n", "long n"));
    fails(package.script().arg("openmp=k.c").env("DEP_CUDA_SAFE_BACKEND", "sim"), &["conflicting types for 'twice'"]);
}

#[test]
fn declarations_are_proved_and_must_be_launchers() {
    // Without a device, g++ needs no offload compiler.
    let build = |file: &str, declarations: &str, parts: &[&str]| {
        fails(
            package(file, declarations).script().arg(format!("openmp={file}")).env("DEP_CUDA_SAFE_BACKEND", "sim"),
            parts,
        )
    };
    build("k.cpp", &LAUNCHER.replace("f32", "f64"), &["`x`, is `&mut [f64]` in Rust, but `float*` in k.cpp"]);
    build("k.cpp", &LAUNCHER.replace("#[host]", ""), &["each with `#[host]`"]);
    build("k.c", LAUNCHER, &["k.c is C", "the `.h` beside it"]);
}

#[test]
fn a_changed_header_is_compiled_again() {
    let package = package("k.cpp", LAUNCHER);
    package.write("k.cpp", &format!("#include \"a b.h\"\n{TWICE}")).write("a b.h", "");
    let script = || {
        let mut script = package.script();
        script.arg("openmp=k.cpp").env("DEP_CUDA_SAFE_BACKEND", "sim");
        script
    };
    says(&passes(&mut script()), &["compiling k.cpp", "rerun-if-changed=a b.h", "rustc-link-lib=dylib=gomp"]);
    assert!(!passes(&mut script()).contains("compiling"));
    package.write("a b.h", "#error changed");
    fails(&mut script(), &["changed"]);
}

/// The script of a build for a GPU, whose compiler for directives is a shell script with this body.
fn with_mock(package: &Package, body: &str) -> std::process::Command {
    // The simulator's headers stand in for a toolkit's.
    passes(
        package.script().arg("openmp=k.cpp").env("DEP_CUDA_SAFE_BACKEND", "sim").env_remove("DEP_CUDA_SAFE_PTX_NVCC"),
    );
    let library = fs::read_dir(package.path("out")).unwrap().next().unwrap().unwrap().path();
    let mut script = package.script();
    script.arg("openmp=k.cpp").env("CUDA_SAFE_OFFLOAD_CXX", package.program("mock", body));
    script.envs([("DEP_CUDA_SAFE_BACKEND", "gpu"), ("DEP_CUDA_SAFE_TARGETS", "80,90")]);
    script.env("DEP_CUDA_SAFE_INCLUDE", library.join("sim/cuda-sim-include"));
    script
}

#[test]
fn a_gcc_that_cannot_offload_names_the_package() {
    let body = "case $1 in -dumpversion) echo 14.2.0;; -print-prog-name=*) echo ${1#*=};; *) exec g++ \"$@\";; esac";
    fails(&mut with_mock(&package("k.cpp", LAUNCHER), body), &["gcc-14-offload-nvptx", "CUDA_SAFE_OFFLOAD_CXX"]);
}

#[test]
fn a_mock_of_nvcpp_gets_its_own_flags_and_names_its_libraries() {
    let body = r#"echo "$@" >>calls
        case "$*" in
            --version) printf '\nnvc++ 25.1-0 64-bit target\n'; exit;;
            *-dryrun*) echo 'ld main.o -L/opt/sdk/lib -lacchost -lnvomp -lnvc -lpthread -lc' >&2; exit;;
        esac
        for word; do shift; case $word in -mp=*) word=-fopenmp;; -gpu=*) word=-foffload=disable;; -gopt) word=-g;; esac; set -- "$@" "$word"; done
        exec g++ "$@""#;
    let package = package("k.cpp", LAUNCHER);
    let printed = passes(&mut with_mock(&package, body));
    says(&printed, &["link-search=native=/opt/sdk/lib", "dylib=acchost", "dylib=nvomp"]);
    assert!(!printed.contains("gomp") && !printed.contains("dylib=pthread"), "{printed}");
    says(&fs::read_to_string(package.path("calls")).unwrap(), &["-mp=gpu -gpu=cc80,cc90,nordc -gopt -std=c++17"]);
}
