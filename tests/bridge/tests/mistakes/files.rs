//! Files and folders as people really name and save them.

use std::fs;

use crate::{Package, fails, passes};

#[test]
fn commas_and_dollars_in_paths() {
    let package = Package::named("a$b, c", "#include <a.cuh>\n", "safe fn k();");
    package.write("x,$y `z`/a.cuh", "__global__ void k() {}");
    let mut script = package.script();
    let printed = passes(script.args(["include=x,$y `z`", "nvcc=-rdc=true"]));
    assert!(printed.contains("rerun-if-changed=x,$y `z`/a.cuh\n"), "{printed}");
    passes(script.env("OUT_DIR", package.path("o,$ut")));
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn no_path_is_run_as_a_command() {
    let package = Package::named("`touch ran`", "__global__ void k() {}", "safe fn k();");
    fails(&mut package.script(), &["give the ` in that path to a shell", "CARGO_TARGET_DIR"]);
    let elsewhere = tempfile::tempdir().unwrap();
    passes(package.script().env("OUT_DIR", elsewhere.path()));
    assert!(!package.path("ran").exists());
}

#[test]
fn byte_order_marks_line_ends_and_macos_attribute_files() {
    let package = Package::new("\u{feff}#define N \\\r\n1\r\n__global__ void k(int* v) { *v = N; }\r\n", "");
    let rust =
        "\u{feff}gpu::kernels! {\r\n#[source = \"k.cu\"] unsafe extern \"CUDA\" { safe fn k(v: &mut [i32]); } }\r\n";
    package.write("src/main.rs", rust);
    fs::write(package.path("src/._main.rs"), b"\0\x05\x16\x07Mac OS X\xff kernels").unwrap();
    let printed = passes(package.script().arg("bridge=src"));
    assert!(printed.contains("CUDA_SAFE_CHECKED_") && !printed.contains("cargo::warning"), "{printed}");
}

#[test]
fn a_source_or_header_in_utf_16_gets_one_message() {
    for file in ["k.cu", "a.cuh"] {
        let package = Package::new("#include \"a.cuh\"\n", "safe fn k();");
        let wide: Vec<_> = "\u{feff}__global__ void k() {}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(package.path(file), wide).unwrap();
        let error = fails(&mut package.script(), &[&format!("{file} is in UTF-16"), "save it as UTF-8"]);
        assert_eq!(error.trim().lines().count(), 1, "{error}");
    }
}
