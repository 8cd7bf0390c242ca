//! Nothing of a file but its `extern "C"` host functions is visible to the rest of the program.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Package, library, passes, toolkit};

const EVERY_KIND: &str = r#"
    __global__ void k() {}
    extern "C" __global__ void undeclared(int* v) { *v = 1; }
    extern "C" __device__ int on_device(int side) { return 2 * side; }
    extern "C" { __device__ int in_block(int side) { return side; } __device__ int c_variable; int host_variable; }
    __constant__ float gravity[3];
    __device__ int __reserved;
    __managed__ int managed;
    int mangled() { return 1; }
    int main() { return 0; }
    __device__ float scale(float x) { return 2 * x; }
    extern "C" int scale(int* v, int n) { return n; }
    extern "C" __host__ __device__ int on_both() { return 2; }
"#;

/// Builds a crate of its own identity. Crates outlive their paths, so the package comes back too.
fn build(name: &str, files: &[&str], settings: &[&str]) -> (Package, PathBuf) {
    let package = Package::new(files[0], "safe fn k();");
    let mut script = package.script();
    for (index, text) in files.iter().enumerate().skip(1) {
        package.write(&format!("{index}.cu"), text);
        script.arg(format!("file={index}.cu"));
    }
    let archive = library(&passes(script.args(settings).env("CARGO_PKG_NAME", name)));
    (package, archive)
}

fn exported(archive: &Path) -> BTreeSet<String> {
    let listed = passes(Command::new("nm").args(["-P", "--extern-only", "--defined-only"]).arg(archive));
    // What every object defines for the linker to merge: the unwinder's pointer, and the simulator's `threadIdx` and kin.
    let is_index = |name: &str| {
        name.starts_with("cuda_sim_")
            && ["_idx", "_dim", "_ptx_indices", "_ptx_dynamic"].iter().any(|end| name.ends_with(end))
    };
    let is_common = |name: &str| name.starts_with("DW.ref.") || is_index(name);
    let names = listed.lines().filter(|line| !line.ends_with(':')).filter_map(|line| line.split(' ').next());
    names.filter(|name| !is_common(name)).map(String::from).collect()
}

#[test]
fn two_crates_share_no_name_but_those_of_their_host_functions() {
    let files = [EVERY_KIND, "extern \"C\" __global__ void alone() {} __device__ int steps;"];
    let [(_one, first), (_other, second)] = ["one", "other"].map(|name| build(name, &files, &["nvcc=-rdc=true"]));
    assert_eq!(Vec::from_iter(exported(&first).intersection(&exported(&second))), ["on_both", "scale"]);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn two_crates_whose_kernels_launch_kernels_link_into_one_program() {
    let cuda = "__global__ void child() {} __global__ void k() { child<<<1, 1>>>(); }";
    let [(package, first), (_other, second)] = ["one", "other"].map(|name| build(name, &[cuda], &["nvcc=-dc"]));
    package.write("main.cpp", "int main() {}");
    let mut link = Command::new("c++");
    link.current_dir(package.path("")).args(["main.cpp", "-Wl,--whole-archive"]).args([first, second]);
    passes(link.args(["-Wl,--no-whole-archive", "-L", toolkit("LIB"), "-lcudart_static", "-ldl", "-lrt", "-pthread"]));
}
