//! A declaration that does not match its C++ stops the build, with one message in the declaration's own terms.

use crate::{Package, fails, passes};

const SAXPY: &str = "__global__ void saxpy(float a, const float* x, float* y, int n) {}";
const SHAPE: &str = "struct Shape { int rows; double scale; int cols; }; __global__ void k(Shape) {}";

/// Each mistake is reported once, and none in the compiler's words.
#[track_caller]
fn reports(cuda: &str, declarations: &str, mistakes: &[&str]) {
    let error = fails(&mut Package::new(cuda, declarations).script(), mistakes);
    assert_eq!(error.matches("error").count(), mistakes.len(), "{error}");
}

#[test]
fn a_wrong_type() {
    let mistake = "lib.rs:3: kernel `saxpy`: parameter 2, `x`, is `&[f64]` in Rust, but `const float*` in k.cu";
    reports(SAXPY, "safe fn saxpy(a: f32, x: &[f64], y: &mut [f32], n: i32);", &[mistake]);
}

#[test]
fn an_integer_of_another_size_or_sign() {
    let declarations = "safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[len(y)] n: usize);
        #[name = \"saxpy\"] safe fn unsigned(a: f32, x: &[f32], y: &mut [f32], n: u32);";
    reports(
        SAXPY,
        declarations,
        &["`n`, is `usize` in Rust, but `int`", "lib.rs:4: kernel `unsigned`: parameter 4, `n`, is `u32`"],
    );
}

#[test]
fn a_wrong_count() {
    reports(
        SAXPY,
        "safe fn saxpy(x: &[f32], y: &mut [f32], n: i32);",
        &["kernel `saxpy`: it has 3 parameters in Rust, but 4 in k.cu"],
    );
}

#[test]
fn a_wrong_order() {
    let mistakes = ["parameter 1, `n`, is `i32` in Rust, but `float`", "parameter 4, `a`, is `f32` in Rust, but `int`"];
    reports(SAXPY, "safe fn saxpy(n: i32, x: &[f32], y: &mut [f32], a: f32);", &mistakes);
}

/// A kernel under each kind of name. The parameters that can be swapped are `lo` and `hi`, in that order.
const KINDS: &str = "struct Pair { int a, b; };
    #define BOUNDS int lo, int hi
    __global__ void plain(float* __restrict__ out, const int lo, int hi) { *out = lo - hi; }
    __global__ void overloaded(int lo, int hi) {}
    __global__ void overloaded(float hi, float lo) {}
    __global__ void overloaded(double lo, double hi) {}
    static __global__ void internal(BOUNDS) {}
    namespace { __global__ void hidden(BOUNDS) {} }
    namespace ns { __global__ void __launch_bounds__(64, 1) bounded(BOUNDS) {} }
    extern \"C\" __global__ void unmangled(BOUNDS) {}
    template <class T> __global__ void generic(T lo, T hi) {}
    template <> __global__ void generic<float>(float hi, float lo) {}
    template <class... Rest> __global__ void packed(BOUNDS, Rest... rest) {}
    __global__ void redeclared(int hi, int lo);
    __global__ void redeclared(int lo, int hi) {}
    __global__ void elsewhere(int, int);
    __global__ void odd(Pair, float (*rows)[4], [[maybe_unused]] Pair lo, Pair hi __attribute__((unused))) {}";

#[test]
fn two_parameters_of_one_type_in_the_wrong_order() {
    let kernels = [
        ("plain", "out: &mut [f32], ONE: i32, TWO: i32"),
        ("overloaded", "ONE: i32, TWO: i32"),
        ("overloaded", "TWO: f32, ONE: f32"),
        ("overloaded", "ONE: f64, TWO: f64"),
        ("internal", "ONE: i32, TWO: i32"),
        ("hidden", "ONE: i32, TWO: i32"),
        ("ns::bounded", "ONE: i32, TWO: i32"),
        ("unmangled", "ONE: i32, TWO: i32"),
        ("generic<int>", "ONE: i32, TWO: i32"),
        ("generic<float>", "TWO: f32, ONE: f32"),
        ("packed<int, float>", "ONE: i32, TWO: i32, a: i32, b: f32"),
        ("redeclared", "ONE: i32, TWO: i32"),
        ("elsewhere", "ONE: i32, TWO: i32"),
        ("odd", "pair: Pair, rows: &mut [[f32; 4]], ONE: Pair, TWO: Pair"),
    ];
    let package = Package::new(KINDS, "");
    package.write("other.cu", "__global__ void elsewhere(int lo, int hi) {}");
    let script = |one: &str, two: &str| {
        let declare = |(index, (name, list))| format!("#[name = \"{name}\"] safe fn k{index}({list});\n");
        let list: String = kernels.into_iter().enumerate().map(declare).collect();
        package.declare(&format!("struct Pair {{ a: i32, b: i32 }} {}", list.replace("ONE", one).replace("TWO", two)));
        let mut script = package.script();
        script.arg("file=other.cu");
        script
    };

    let first = "lib.rs:3: kernel `k0`: `hi` is parameter 2 in Rust, but parameter 3 in k.cu.\n  \
                 Rust has (out, hi, lo), and C++ has (out, lo, hi).";
    let error = fails(&mut script("hi", "lo"), &[first]);
    (0..kernels.len()).for_each(|index| assert!(error.contains(&format!("`k{index}`")), "{index}: {error}"));
    assert!(!passes(&mut script("lo", "hi")).contains("cargo::warning"));
    passes(&mut script("least", "most"));
    // The object is up to date by now, and the names are checked all the same.
    assert_eq!(fails(&mut script("hi", "lo"), &[]), error);
}

#[test]
fn a_second_declaration_of_one_kernel_in_the_wrong_order() {
    let declarations = "safe fn k(scale: f32, shift: f32);\n#[name = \"k\"] safe fn again(shift: f32, scale: f32);";
    reports("__global__ void k(float scale, float shift) {}", declarations, &["lib.rs:4: kernel `again`: `shift` is"]);
}

#[test]
fn wrong_constness_either_way() {
    let mistakes = [
        "`x`, is `&mut [f32]` in Rust, but `const float*` in k.cu.\n  The kernel only reads",
        "`y`, is `&[f32]` in Rust, but `float*` in k.cu.\n  Without `const` the kernel may write",
    ];
    reports(SAXPY, "safe fn saxpy(a: f32, x: &mut [f32], y: &[f32], n: i32);", &mistakes);
}

#[test]
fn a_missing_kernel_or_overload() {
    reports(SAXPY, "safe fn saxby(a: f32, x: &[f32]);", &["kernel `saxby`: k.cu has no kernel `saxby`"]);
    let overloads = "__global__ void k(int) {} __global__ void k(float) {}";
    reports(overloads, "safe fn k(x: f64);", &["no overload of it with these parameters"]);
    reports("namespace ns { __global__ void k() {} }", "safe fn k();", &["Name a kernel in a namespace"]);
}

#[test]
fn a_function_that_is_no_kernel() {
    let mistakes =
        ["`on_host` in k.cu is not a `__global__` function", "`helper` in k.cu is not a `__global__` function"];
    reports(
        "void on_host(int) {} __device__ void helper(int) {}",
        "safe fn on_host(n: i32); safe fn helper(n: i32);",
        &mistakes,
    );
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn a_kernel_that_only_the_devices_side_has() {
    let cuda = "#if __CUDA_ARCH__ >= 800\n__global__ void k() {}\n#endif\n";
    reports(cuda, "safe fn k();", &["inside an `#if` on `__CUDA_ARCH__`"]);
    let advised = "__global__ void k() {\n#if __CUDA_ARCH__ >= 800\n__syncwarp();\n#endif\n}\n";
    passes(&mut Package::new(advised, "safe fn k();").script());
}

#[test]
fn a_struct_whose_layout_differs() {
    let declare = |fields: &str| format!("struct Shape {{ {fields} }} safe fn k(shape: Shape);");
    let wrong_type = "struct `Shape`: field `cols` is `f32` in Rust, but `int` in k.cu";
    reports(SHAPE, &declare("rows: i32, scale: f64, cols: f32"), &[wrong_type]);
    let swapped =
        ["field `cols` is at byte 0 in Rust, but at byte 16", "field `rows` is at byte 16 in Rust, but at byte 0"];
    reports(SHAPE, &declare("cols: i32, scale: f64, rows: i32"), &swapped);
    reports(SHAPE, &declare("rows: i32, scale: f64"), &["its size is 16 bytes in Rust, but 24 in k.cu"]);
    reports(SHAPE, &declare("rows: i32, scale: f64, columns: i32"), &["has no public field `columns`"]);
    reports("struct Form { int a; }; __global__ void k(Form) {}", &declare("a: i32"), &["k.cu has no struct `Shape`"]);
    let aligned = "struct alignas(8) Shape { int a, b; }; __global__ void k(Shape) {}";
    reports(aligned, &declare("a: i32, b: i32"), &["its alignment is 4 in Rust, but 8"]);
}

#[test]
fn a_field_that_hides_in_rusts_padding() {
    let cuda = "struct S { double a; int b; int c; }; __global__ void k(S) {}";
    reports(cuda, "struct S { a: f64, b: i32 } safe fn k(s: S);", &["has a field that Rust does not declare"]);
}

#[test]
fn an_enum_that_differs() {
    let cuda = "enum class E : short { A = -2, B }; __global__ void k(E) {}";
    let declare = |head: &str| format!("{head} safe fn k(e: E);");
    reports(cuda, &declare("#[repr(i16)] enum E { A }"), &["enum `E`: `A` is 0 in Rust, but -2 in k.cu"]);
    reports(cuda, &declare("enum E { A = -2 }"), &["it is an `i32` in Rust, but has 2 bytes"]);
    reports(cuda, &declare("#[repr(i16)] enum E { C }"), &["`E` in k.cu has no `C`"]);
}

#[test]
fn one_wrong_instance_of_a_template() {
    let cuda = "template <class T> __global__ void k(T* x, float scale) {}";
    let mistake = "kernel `k`, as `k<double>`: parameter 2, `scale`, is `f64` in Rust, but `float`";
    reports(cuda, "#[instances(T = [f32, f64])] safe fn k<T>(x: &mut [T], scale: T);", &[mistake]);
}

#[test]
fn a_wrong_launcher() {
    let cuda = "__global__ void k(int n) {} int count(int rows, int columns) { return rows; }
        cudaError_t run(const float* x, cudaStream_t stream) { return cudaSuccess; }";
    for (declaration, mistake) in [
        ("k(n: i32)", "is not a host function: drop `#[host]`"),
        ("count(rows: i32, columns: i32)", "launcher `count`: it returns nothing in Rust, but `int` in k.cu"),
        ("count(columns: i32, rows: i32) -> i32", "`columns` is parameter 1 in Rust, but parameter 2 in k.cu"),
        ("run(x: &[f32], #[stream] stream: Stream) -> i32", "Declare nothing for `void` and `cudaError_t`"),
        ("run(x: &[f32])", "it has 1 parameters in Rust, but 2"),
        ("run(x: &[f32], stream: u64)", "parameter 2, `stream`, is `u64` in Rust"),
    ] {
        reports(cuda, &format!("#[host] safe fn {declaration};"), &[mistake]);
    }
}

#[test]
fn a_struct_or_a_table_of_buffers_whose_pointers_differ() {
    let cuda = "struct S { float* x; }; __global__ void k(S) {} __global__ void t(float** x) {}";
    reports(cuda, "struct S<'a> { x: &'a [f32] } safe fn k(s: S);", &["field `x` is `&[f32]` in Rust, but `float*`"]);
    reports(cuda, "safe fn t(x: &[&[f32]]);", &["`x`, is `&[&[f32]]` in Rust, but `float**`"]);
}

#[test]
fn a_wrong_variable() {
    let cuda = "__constant__ float table[4]; __device__ int flag;";
    let mistakes = ["variable `table`: it is `[f32; 8]` in Rust, but `float", "k.cu has no variable `flags`"];
    reports(cuda, "static table: [f32; 8]; static mut flags: i32;", &mistakes);
}

#[test]
fn variables_and_kernels_of_one_file_in_two_blocks() {
    let declarations = "static mut flag: i32; } #[source = \"k.cu\"] unsafe extern \"CUDA\" { safe fn k();";
    reports(
        "__device__ int flag; __global__ void k() {}",
        declarations,
        &["Declare its kernels and variables in one block"],
    );
}

#[test]
fn a_missing_file() {
    let package = Package::new("", "safe fn k();");
    fails(package.script().arg("bridge=k.cu"), &["k.cu has no `kernels!`"]);
    fails(package.script().arg("bridge=absent.rs"), &["absent.rs"]);
    std::fs::remove_file(package.path("k.cu")).unwrap();
    fails(&mut package.script(), &["lib.rs:2: cannot read the source", "k.cu", "relative to the folder of Cargo.toml"]);
}

#[test]
fn a_macro_that_would_add_code() {
    fails(Package::new("", "safe fn k();").script().arg("define=A\n#include <x>"), &["cannot define"]);
}

fn names_place(text: &str, file: &str, line: u32) -> bool {
    text.contains(&format!("{file}({line})")) || text.contains(&format!("{file}:{line}:"))
}

#[test]
fn the_compilers_error_has_its_file_and_line() {
    let package = Package::new("#include \"a/b.cuh\"\n", "safe fn k();");
    package.write("a/b.cuh", "\n\n__global__ void k() { undeclared = 1; }\n");
    let error = fails(&mut package.script(), &["cannot compile k.cu", "undeclared"]);
    assert!(names_place(&error, "a/b.cuh", 3), "{error}");
}

#[test]
fn the_compilers_warning_reaches_cargo_on_every_run() {
    let package =
        Package::new("[[nodiscard]] __device__ int f() { return 1; }\n__global__ void k() { f(); }\n", "safe fn k();");
    for _ in 0..2 {
        let printed = passes(&mut package.script());
        assert!(
            printed.lines().any(|line| line.starts_with("cargo::warning=") && names_place(line, "k.cu", 2)),
            "{printed}"
        );
    }
}
