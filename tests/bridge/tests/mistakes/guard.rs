//! What the guard cannot keep inside its arguments stops the build, with its line and the reason.

use crate::common::says;
use crate::{Package, fails, passes};

fn guarded(cuda: &str, declarations: &str) -> Package {
    let package = Package::new(cuda, "");
    package.write("lib.rs", &format!("kernels! {{\n#[source = \"k.cu\"] extern \"CUDA\" {{\n{declarations}\n}} }}"));
    package
}

const PRELUDE: &str = "#include <cooperative_groups.h>
    #include <cstdio>
    #include <mma.h>
    namespace cg = cooperative_groups;
    __device__ __noinline__ int fib(int n) { return n < 2 ? n : fib(n - 1) * fib(n - 2) + n; }
    __device__ int half_of(int n) { return n / 2; }
    __device__ int third_of(int n) { return n / 3; }
    __device__ int (*steps[2])(int) = {half_of, third_of};
    __device__ int counter;
    __constant__ int weight;\n";

/// Each kernel's body, and the words of its refusal.
const REFUSED: [(&str, &str); 11] = [
    ("*x = steps[*x](*x);", "a call through a pointer"),
    ("*(void**)x = malloc(*x);", "a call of `malloc`"),
    (r#"printf("%s", (char*)x);"#, "no `%s`"),
    ("printf((char*)x, 1);", "make its format a string literal"),
    ("counter += *x;", "`counter` is a variable that the kernel is not given"),
    ("*x = weight;", "`weight` is a variable that the kernel is not given"),
    ("*x = tex1Dfetch<int>(*(cudaTextureObject_t*)x, 0);", "read a slice in place of a texture"),
    ("cg::this_grid().sync(); *x = 1;", "cannot be guarded"),
    (r#"asm volatile("bar.sync 1, 64;");"#, "use `__syncthreads()`"),
    (r#"asm volatile("discard.global.L2 [%0], 128;" :: "l"(x));"#, "the instruction `discard.global.L2`"),
    (
        "using namespace nvcuda::wmma; fragment<accumulator, 16, 16, 16, float> f; fill_fragment(f, 1); \
         store_matrix_sync((float*)x, f, 16, mem_row_major);",
        "the instruction `wmma.store",
    ),
];

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn each_kernel_that_cannot_be_guarded_is_refused_by_its_line() {
    let bodies = REFUSED.iter().map(|(body, _)| *body).chain(["*x = fib(*x);", "*x = half_of(*x);"]);
    let (kernels, declarations): (String, String) = (bodies.enumerate())
        .map(|(n, body)| (format!("__global__ void k{n}(int* x) {{ {body} }}\n"), format!("fn k{n}(x: &mut [i32]);\n")))
        .unzip();
    let error =
        fails(&mut guarded(&format!("{PRELUDE}{kernels}"), &declarations).script(), &["declare it a `safe fn`"]);
    let refusals: Vec<_> = error.lines().filter(|line| line.contains("lib.rs:")).collect();
    assert_eq!(refusals.len(), REFUSED.len() + 1, "{error}");
    for (n, (refusal, (_, words))) in refusals.iter().zip(REFUSED).enumerate() {
        let (subject, place) = (format!("lib.rs:{}: `k{n}`", n + 3), format!("k.cu:{}: ", n + 11));
        says(refusal, &[&subject, &place, words]);
    }
    says(refusals[REFUSED.len()], &["k.cu:5: recursion cannot be guarded"]);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs nvcc")]
fn guarding_every_safe_fn_lists_those_that_are_left() {
    let cuda = "__global__ void plain(int* x) { *x = 1; }
        __global__ void greedy(int* x) { *(void**)x = malloc(4); }
        __global__ void listed(int** x) {}
        __global__ void vouched(int* x) {}";
    let declarations = "safe fn plain(x: &mut [i32]);
        safe fn greedy(x: &mut [i32]);
        safe fn listed(x: &[&mut [i32]]);
        unsafe fn vouched(x: &mut [i32]);";
    let package = Package::new(cuda, declarations);
    let printed = passes(package.script().env("CUDA_SAFE_GUARD", "1"));
    says(
        &printed,
        &["lib.rs:4: `greedy` is not guarded: k.cu:2: a call of `malloc`", "lib.rs:5: `listed` is not guarded"],
    );
    assert_eq!((printed.matches("is not guarded").count(), printed.matches("=guard=").count()), (2, 1), "{printed}");
    assert!(!passes(&mut package.script()).contains("guard="));
    fails(package.script().env("CUDA_SAFE_GUARD", "yes"), &["Set it to 1"]);
}
