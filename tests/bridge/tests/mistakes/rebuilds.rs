//! A file is compiled again when something that it depends on changes, and only then.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::{Package, fails, passes};

fn compiled(script: &mut Command) -> Vec<String> {
    passes(script.arg("file=other.cu"))
        .lines()
        .filter_map(|line| Some(line.strip_prefix("compiling ")?.to_owned()))
        .collect()
}

#[test]
fn an_edit_compiles_the_file_that_it_touches_and_a_setting_compiles_all() {
    let package = Package::new(
        "#include \"a/outer.cuh\"\n__global__ void k(int* out) { *out = VALUE; }\n",
        "safe fn k(out: &mut [i32]);",
    );
    package.write("a/outer.cuh", "#include \"b c/inner.cuh\"\n").write("a/b c/inner.cuh", "#define VALUE 1\n");
    package.write("other.cu", "__global__ void other() {}\n");
    assert_eq!(compiled(&mut package.script()), ["k.cu", "other.cu"]);
    assert_eq!(compiled(&mut package.script()), [""; 0]);
    assert_eq!(compiled(&mut package.write("other.cu", "__global__ void another() {}\n").script()), ["other.cu"]);
    assert_eq!(compiled(&mut package.write("a/b c/inner.cuh", "#define VALUE 22\n").script()), ["k.cu"]);
    assert_eq!(
        compiled(&mut package.declare("\n\n#[requires(true)] pub safe fn k(renamed: &mut [i32]);").script()),
        [""; 0]
    );

    let printed = passes(package.script().arg("file=other.cu"));
    for file in ["lib.rs", "k.cu", "other.cu", "a/outer.cuh", "a/b c/inner.cuh"] {
        assert!(
            printed.lines().any(|line| line.starts_with("cargo::rerun-if-changed=") && line.ends_with(file)),
            "{file}"
        );
    }

    let with_macro = |targets| compiled(package.script().arg("define=NEW").env("DEP_CUDA_SAFE_TARGETS", targets));
    assert_eq!(with_macro("compute_80"), ["k.cu", "other.cu"]);
    assert_eq!(with_macro("compute_90").len(), if cfg!(cuda_sim) { 0 } else { 2 });
}

#[test]
fn a_file_of_the_same_size_and_date_is_noticed() {
    let package = Package::new("__global__ void k() {}", "safe fn k();");
    passes(&mut package.script());
    let date = fs::metadata(package.path("k.cu")).unwrap().modified().unwrap();
    package.write("k.cu", "__global__ void q() {}");
    File::open(package.path("k.cu")).unwrap().set_modified(date).unwrap();
    fails(&mut package.script(), &["has no kernel `k`"]);
}

#[test]
fn a_new_header_earlier_in_the_search_is_taken() {
    let package = Package::new("#include <lib/a.cuh>\n__global__ void k() {}", "safe fn k();");
    package.write("first/lib/other.cuh", "").write("second/lib/a.cuh", "");
    let mut script = package.script();
    let printed = passes(script.args(["include=first", "include=second"]));
    // Cargo sees a new or an older file only by its folder's date. The package's own holds the output, so it cannot serve.
    assert!(printed.contains("rerun-if-changed=first\n") && !printed.contains("rerun-if-changed=.\n"), "{printed}");
    package.write("first/lib/a.cuh", "#error the first");
    fails(&mut script, &["the first"]);
}

#[test]
fn a_linked_source_takes_the_headers_beside_the_link() {
    let package = Package::new("", "safe fn k();");
    package.write("shared/k.cu", "#include \"a.cuh\"").write("shared/a.cuh", "#error beside the target");
    package.write("a.cuh", "__global__ void k() {}");
    fs::remove_file(package.path("k.cu")).unwrap();
    symlink("shared/k.cu", package.path("k.cu")).unwrap();
    passes(&mut package.script());
}

#[test]
fn documentation_needs_no_compiler() {
    let package = Package::new("this is not C++", "safe fn k();");
    let printed = passes(package.script().env("DOCS_RS", "1").env("CXX", "/no/such/compiler"));
    assert!(printed.contains("cargo::rustc-env=CUDA_SAFE_CHECKED_"), "{printed}");
}
