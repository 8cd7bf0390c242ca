//! Compiling at run time with the backend's own compiler, which needs no device: its messages, and its cache.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cuda_safe::module::Source;
use cuda_safe::{ErrorKind, Result};

cuda_safe::kernels! {
    #[module(Plain)]
    unsafe extern "CUDA" {
        struct Pair { a: i32, b: f64 }
        enum Side { Left, Right }
        static table: [u64; 2];
        safe fn k(x: &[f32], pair: Pair, side: Side);
    }

    #[module(Guarded)]
    extern "CUDA" {
        fn k(x: &mut [i32]);
    }
}

const TEXT: &str =
    "#include <stdint.h>\n#include <cfloat>\nstruct Pair { int a; double b; };\nenum class Side { Left, Right };
    __constant__ uint64_t table[2];\n__global__ void k(const float* x, Pair pair, Side side) { (void)FLT_MAX; }\n";

fn compile(source: &Source) -> Result<Vec<u8>> {
    Plain::precompile((9, 0), source)
}

#[track_caller]
fn refused(source: Source, kind: ErrorKind, parts: &[&str]) {
    let error = compile(&source).unwrap_err();
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{parts:?}: {error}");
}

#[test]
fn a_declaration_that_does_not_match_the_text_is_named() {
    for (from, to, mistake) in [
        (
            "const float*",
            "const double*",
            "kernel `k`: parameter 1, `x`, is `&[f32]` in Rust, but `const double*` in the source",
        ),
        ("const float*", "float*", "Without `const` the kernel may write"),
        ("Side side", "Side side, int n", "it has 3 parameters in Rust, but 4"),
        ("void k(", "void j(", "the source has no kernel `k`"),
        ("__global__", "__device__", "__global__"),
        ("int a; double b;", "double b; int a;", "field `a` is at byte 0 in Rust, but at byte 8"),
        ("int a;", "int a, hidden;", "has a field that Rust does not declare"),
        ("Left, Right", "Right, Left", "enum `Side`: `Left` is 0 in Rust, but 1"),
        ("table[2]", "table[3]", "variable `table`: it is `[u64; 2]` in Rust"),
    ] {
        refused(Source::new(TEXT.replace(from, to)), ErrorKind::Compilation, &[mistake]);
    }
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs NVRTC")]
fn a_text_that_cannot_be_guarded_is_refused() {
    let compile = |text: &str| Guarded::precompile((9, 0), &Source::new(text).named("typed.cu"));
    compile("__global__ void k(int* x) { *x = 1; }").unwrap();
    for (text, words) in [
        (
            "__global__ void k(int* x) {\n*(void**)x = malloc(4); }",
            "`k` cannot be guarded: typed.cu:2: a call of `malloc`",
        ),
        ("__global__ void k(int* x, int* more) { *x = *more; }\n#define static_assert(...)", "`k`"),
    ] {
        let error = compile(text).unwrap_err();
        assert!(error.kind() == ErrorKind::Compilation && error.to_string().contains(words), "{error}");
    }
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs NVRTC")]
fn the_toolkits_headers_find_their_neighbours() {
    let headers = ["cooperative_groups.h", "cooperative_groups/reduce.h", "mma.h", "cuda_pipeline.h", "cuda_bf16.h"];
    compile(&Source::new(headers.map(|name| format!("#include <{name}>\n")).concat() + TEXT)).unwrap();
}

#[test]
fn an_error_in_the_text_has_the_compilers_log() {
    let source = Source::new(format!("#include \"a/b.cuh\"\n{TEXT}")).named("my text.cu");
    let place = if cuda_safe::SIMULATED { "a/b.cuh:2:" } else { "a/b.cuh(2)" };
    let parts = ["cannot compile my text.cu for compute capability 9.0", place, "undeclared"];
    refused(source.header("a/b.cuh", "\n__device__ int f() { return undeclared; }"), ErrorKind::Compilation, &parts);
}

#[test]
fn text_as_editors_save_it_compiles_and_what_cannot_be_passed_on_is_refused() {
    let header = "\u{feff}#define A 1\r\n";
    compile(&Source::new(format!("\u{feff}#include \"a.h\"\r\n{}", TEXT.replace('\n', "\r\n"))).header("a.h", header))
        .unwrap();
    let letters = Source::new(format!("{TEXT}static_assert(N + T == A, \"\");")).define("N", 1).define("T", 2);
    compile(&letters.option("-DA=3")).unwrap();
    let check = "static_assert(sizeof(NOTE) == 14, \"\");";
    compile(&Source::new(format!("{TEXT}{check}")).define("NOTE", "\"a, $(b) `c` ;\"")).unwrap();
    for (source, why) in [
        (Source::new("a\0b"), "holds a zero byte"),
        (Source::new(TEXT).header("../up.h", ""), "cannot name a file"),
        (Source::new(TEXT).header("/root.h", ""), "cannot name a file"),
        (Source::new(TEXT).named("a\"\n#error"), "cannot name a file"),
        (Source::new(TEXT).header("source.cu", ""), "two files are named"),
        (Source::new(TEXT).define("A", "1\n#error"), "on one line"),
        (Source::new(TEXT).option("other.cu"), "is no option"),
    ] {
        refused(source, ErrorKind::InvalidInput, &[why]);
    }
}

#[test]
fn a_macro_keeps_a_numbers_value_and_type() {
    let checks = "static_assert(1 / WHOLE == 0.5f && sizeof(WHOLE) == 4 && LEAST == -FLT_MAX && TENTH == 0.1 && 1 -MINUS == 4, \"\");
        static_assert(sizeof(I32) == 4 && I32 < 0 && I64 + 1 == -9223372036854775807 && U64 + 1 == 0 && ON, \"\");
        __device__ double masked() { return MASK + WIDE; }";
    let source = Source::new(format!("{TEXT}{checks}")).define("WHOLE", 2.0f32).define("LEAST", f32::MIN);
    let source = source.define("TENTH", 0.1).define("MINUS", -3).define("ON", true);
    let source = source.define("I32", i32::MIN).define("I64", i64::MIN).define("U64", u64::MAX);
    compile(&source.define("MASK", f32::NEG_INFINITY).define("WIDE", f64::NEG_INFINITY)).unwrap();
}

/// Runs `body` in a process of its own, whose cache is the folder that it is given.
fn with_own_cache(variables: &[(&str, &str)], body: impl FnOnce(&Path)) {
    if let Some(folder) = env::var_os("OWN_CACHE") {
        return body(folder.as_ref());
    }
    let folder = tempfile::Builder::new().prefix("a cache ").tempdir().unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact"]).envs(variables.iter().copied());
    let output = child.env("OWN_CACHE", folder.path()).env("CUDA_SAFE_CACHE", folder.path()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

/// Each entry, with a number that changes when it is written again.
fn entries(cache: &Path) -> Vec<(PathBuf, u64)> {
    let files = fs::read_dir(cache).unwrap().flat_map(|folder| fs::read_dir(folder.unwrap().path()).unwrap());
    let mut all: Vec<_> = files.flatten().map(|file| (file.path(), file.metadata().unwrap().ino())).collect();
    all.sort();
    all
}

#[test]
fn the_cache_is_private_and_follows_all_that_changes_the_code() {
    with_own_cache(&[], |cache| {
        let source = Source::new(TEXT).header("a.h", "");
        let image = compile(&source).unwrap();
        let first = entries(cache);
        assert_eq!((compile(&source).unwrap(), entries(cache)), (image, first.clone()));
        let entry = fs::read(&first[0].0).unwrap();
        assert!(!String::from_utf8_lossy(&entry).contains("warning"), "the log is not empty");
        let modes = [first[0].0.parent().unwrap(), &first[0].0].map(|path| fs::metadata(path).unwrap().mode() & 0o777);
        assert_eq!(modes, [0o700, 0o600]);

        compile(&Source::new(format!("{TEXT} ")).header("a.h", "")).unwrap();
        compile(&Source::new(TEXT).header("a.h", " ")).unwrap();
        compile(&source.clone().define("A", 1)).unwrap();
        Plain::precompile((8, 0), &source).unwrap();
        assert_eq!(entries(cache).len(), 5);
    });
}

#[test]
fn a_damaged_or_exposed_entry_is_compiled_again() {
    with_own_cache(&[], |cache| {
        let damages: [fn(&Path, Vec<u8>); 3] = [
            |path, bytes| fs::write(path, &bytes[..bytes.len() / 2]).unwrap(),
            |path, bytes| fs::write(path, [&bytes[..bytes.len() - 9], b"different"].concat()).unwrap(),
            |path, _| fs::set_permissions(path, PermissionsExt::from_mode(0o666)).unwrap(),
        ];
        let len = compile(&Source::new(TEXT)).unwrap().len();
        for damage in damages {
            let (path, written) = entries(cache).remove(0);
            damage(&path, fs::read(&path).unwrap());
            let image = compile(&Source::new(TEXT)).unwrap();
            assert!(image.len().abs_diff(len) < 64 && !image.ends_with(b"different"));
            assert_ne!(entries(cache), [(path, written)]);
        }
    });
}

#[test]
fn a_header_on_disk_is_read_every_time() {
    let folder = tempfile::tempdir().unwrap();
    let header = folder.path().join("disk.h");
    let by_option = Source::new(format!("#include <disk.h>\n{TEXT}")).option(format!("-I{}", folder.path().display()));
    for source in [by_option, Source::new(format!("#include \"{}\"\n{TEXT}", header.display()))] {
        fs::write(&header, "").unwrap();
        compile(&source).unwrap();
        fs::write(&header, "#error changed").unwrap();
        refused(source, ErrorKind::Compilation, &["changed"]);
    }
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a build for a GPU")]
fn a_missing_nvrtc_is_an_error_that_says_how_to_get_it() {
    with_own_cache(&[("CUDA_SAFE_LIBRARY_PATH", "/no/such folder")], |_| {
        refused(
            Source::new(TEXT),
            ErrorKind::MissingLibrary,
            &["libnvrtc.so.1", "in /no/such folder", "cargo xtask toolkit"],
        );
    });
}
