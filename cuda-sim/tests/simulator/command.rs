//! The `cuda-sim` command itself.

use crate::Engine::{self, Ptx, Source};
use crate::{Run, cuda_sim, fails_with, run};
use std::fs;

/// Runs the command in a folder, with a space in its name, that holds these files.
fn run_in(engine: Engine, files: &[(&str, &[u8])], arguments: &[&str]) -> Run {
    let folder = tempfile::Builder::new().prefix("cuda sim").tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let run = run(cuda_sim(engine).current_dir(&folder).env("TMPDIR", folder.path()).args(arguments));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), files.len(), "files were left behind");
    run
}

/// Runs a program of one file, `a.cu`.
fn run_source(code: impl AsRef<[u8]>) -> Run {
    run_in(Source, &[("a.cu", code.as_ref())], &["a.cu"])
}

fn a_program_of_several_files_gets_its_arguments_and_gives_its_status(engine: Engine) {
    let header = "\u{feff}extern __device__ int base;\r\n__device__ int scaled(int);\r\n\
                  static __global__ void show(int n) { extern __shared__ int s[]; s[0] = scaled(n); printf(\"%d\\n\", s[0] + base); }\r\n\
                  inline void go(int n) { show<<<1, 1, 4>>>(n); }\r\n";
    let main =
        b"#include <cstdio>\n#include <show.cuh>\nint main(int n, char** v) { go(n); cudaDeviceSynchronize(); puts(v[2]); return 7; }";
    let other = b"__device__ int base = 1000; __device__ int scaled(int n) { return n * SCALE; }";
    let files = [("my headers/show.cuh", header.as_bytes()), ("main.cu", main), ("other.cu", other)];
    let run = run_in(
        engine,
        &files,
        &["--check", "-I", "my headers", "-DSCALE=7", "main.cu", "other.cu", "--", "--check", "a b"],
    );
    assert_eq!(run, Run { status: 7, output: "1021\na b\n".into() });
}

#[test]
fn a_latin_1_comment_builds_and_each_literal_keeps_its_bytes() {
    let code = b"// caf\xe9 k<<<\n/* \xff */ __device__ char text[] = \"\xe9t\xc3\xa9\";
        void show(const char* bytes) { for (; *bytes; ++bytes) printf(\"%02x\", *bytes & 0xff); puts(\"\"); }
        __global__ void k(char* out, char last) { memcpy(out, text, 4); out[4] = last; out[5] = 0; }
        extern \"C\" const char in_assembly[];
        asm(\".pushsection .rodata; in_assembly: .asciz \\\"\xe8\\\"; .popsection\");
        int main() { char* out; cudaMallocManaged(&out, 6); k<<<1, 1>>>(out, '\xfc'); cudaDeviceSynchronize();
                     show(out); show(R\"(\xe9\\\xe9)\"); show(in_assembly); }";
    let run = run_in(Source, &[("a.cu", code)], &["-Wno-invalid-source-encoding", "a.cu"]);
    assert_eq!(run, Run { status: 0, output: "e974c3a9fc\ne95ce9\ne8\n".into() });
}

#[test]
fn a_latin_1_literal_that_the_rewriter_would_repeat_is_refused() {
    let code = b"template <char> __global__ void k() {}\nint main() { k<'\xe9'><<<1, 1>>>(); }";
    fails_with(&run_source(code), 1, &["a.cu:2:", "a literal that is not UTF-8"]);
}

fn a_report_names_the_header_that_holds_the_access(engine: Engine) {
    // nvcc cannot take a quote in a file's name.
    let name = if engine == Source { "\"q\" é.cuh" } else { "'q' é.cuh" };
    let main = format!("#include <{name}>\nint main() {{ int* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); }}");
    let files =
        [(&*format!("lib/{name}"), &b"\n\n__global__ void k(int* p) { p[1] = 0; }"[..]), ("a.cu", main.as_bytes())];
    fails_with(
        &run_in(engine, &files, &["--check", "-Ilib", "a.cu"]),
        66,
        &[&format!("at lib/{name}:3 by kernel `k`")],
    );
}

#[test]
fn mistakes_in_the_command_line_are_explained() {
    fails_with(&run_in(Source, &[], &[]), 2, &["no source file", "usage:"]);
    fails_with(&run_in(Source, &[], &["missing.cu"]), 2, &["missing.cu: no such file"]);
    fails_with(&run_in(Source, &[], &["--chek"]), 2, &["unknown option --chek"]);
    fails_with(&run_in(Source, &[], &["-I"]), 2, &["-I needs a value"]);
    fails_with(&run_in(Source, &[], &["--help"]), 0, &["usage:", "--check"]);
    let no_compiler = run(cuda_sim(Source).env("CXX", "no-such-compiler").arg("conformance/threads.cu"));
    fails_with(&no_compiler, 1, &["`no-such-compiler`", "Install g++"]);
}

#[test]
fn mistakes_in_the_program_are_explained() {
    let undeclared = "__global__ void k() {}\nint main() {\n k<<<1,\n 1>>>();\n undeclared(); }";
    fails_with(&run_source(undeclared), 1, &["a.cu:5:", "undeclared"]);
    fails_with(&run_source("\nint main() { k<<<1, 1>>(); }"), 1, &["a.cu:2: error: expected `>>>(`"]);
    fails_with(&run_source("__global__ void k() {}"), 1, &["no `main`"]);
    let undefined = "extern \"C\" int elsewhere(); int main() { return elsewhere(); }";
    fails_with(&run_source(undefined), 1, &["undefined symbol: elsewhere"]);
}

#[test]
fn what_is_not_modelled_is_named_and_can_be_marked_gpu_only() {
    let ptx = "__global__ void k(int* p) {\n asm volatile(\"mov.u32 %0, %%laneid;\" : \"=r\"(*p)); }";
    let features = [
        (ptx, "inline PTX"),
        ("#include <mma.h>", "tensor cores"),
        ("#include <thrust/sort.h>", "Thrust"),
        ("__global__ void k(cudaTextureObject_t t) {}", "textures"),
        ("__global__ void k(int n) { if (n) k<<<1, 1>>>(n - 1); }", "dynamic parallelism"),
        ("__global__ void k() {}\n__device__ void spawn() { k<<<1, 1>>>(); }", "dynamic parallelism"),
    ];
    for (index, (code, feature)) in features.into_iter().enumerate() {
        let (run, is_in_ptx) = (run_source(code), index < 3);
        fails_with(&run, 1, &["does not model", feature, "#ifndef __CUDA_SIM__", "a.cu:"]);
        assert_eq!(run.output.contains("cargo xtask toolkit"), is_in_ptx, "{}", run.output);
    }
    let marked = format!(
        "#ifndef __CUDA_SIM__\n{ptx}\n#endif\ninline __device__ void unused() {{ asm(\"exit;\"); }}\nint main() {{ asm(\"nop\"); }}"
    );
    assert_eq!(run_source(marked), Run { status: 0, output: String::new() });
}

#[test]
fn what_nvcc_refuses_is_refused() {
    let programs = [
        ("void k() {}\nint main() { k<<<1, 1>>>(); }", ["a.cu:2:", "`k` is not a __global__ function"]),
        ("template <int> __device__ void k() {}\nint main() { k<1><<<1, 1>>>(); }", ["a.cu:2:", "not a __global__"]),
        (
            "__shared__ char a[30000];\n__global__ void k(int n) { __shared__ char b[19153]; a[n] = b[n]; }",
            ["a.cu:2: error", "49153 bytes of static shared memory"],
        ),
        (
            "__constant__ char a;\nnamespace n { __constant__ int b[16384]; }",
            ["a.cu:2: error", "65537 bytes of constant"],
        ),
        (
            "struct S { char a[32761]; };\n__global__ void k(int, S) {}\nint main() { k<<<1, 1>>>(0, S()); }",
            ["a.cu:3:", "at most 32764 bytes"],
        ),
    ];
    for (code, words) in programs {
        fails_with(&run_source(code), 1, &words);
    }
    let at_the_limits =
        "__constant__ int c[16384]; __shared__ char a[30000], unused[30000]; struct S { char a[32760]; };
        __global__ void k(int n, S) { __shared__ char b[19152]; char unused = b[n] = c[n]; a[n] = unused; }
        int main() { k<<<1, 1>>>(0, S()); return cudaGetLastError() | cudaDeviceSynchronize(); }";
    assert_eq!(run_source(at_the_limits), Run { status: 0, output: String::new() });
}

#[test]
fn a_destructor_that_would_run_in_every_thread_is_refused() {
    let code =
        "struct S { ~S(); }; template <class T> __global__ void k(T, long) {} int main() { k<<<1, 1>>>(S(), 1); }";
    fails_with(&run_source(code), 1, &["an argument with a destructor"]);
}

#[test]
fn an_unknown_name_may_be_the_simulators_lack() {
    let code = "__global__ void k(int* p) { *p = __vimax3_s32(1, 2, 3); }";
    fails_with(&run_source(code), 1, &["source front end may lack", "cargo xtask toolkit", "#ifndef __CUDA_SIM__"]);
}

fn only_a_cu_file_is_cuda(engine: Engine) {
    let cuda = b"__global__ void k(float* p) { *p = 2; } void go(float* p) { k<<<1, 1>>>(p); }";
    let cpp = "#include <cuda_runtime.h>\n#include <cuda_fp16.h>\n#if defined(__CUDACC__) || defined(__CUDA_ARCH__)\n#error\n#endif
        int threadIdx = 10, max = 20; void go(float*); extern \"C\" int from_c();
        __host__ __device__ float sum(float2 v) { return v.x + v.y; }
        int main() { float* p; cudaMallocManaged(&p, 4); go(p); cudaDeviceSynchronize();
                     return sum(make_float2(*p, __half(3.f))) + threadIdx + max + from_c(); }";
    let files =
        [("k.cu", &cuda[..]), ("main.cpp", cpp.as_bytes()), ("c.c", b"int from_c(void) { int new = 1; return new; }")];
    assert_eq!(
        run_in(engine, &files, &["-std=c++17", "main.cpp", "k.cu", "c.c"]),
        Run { status: 36, output: String::new() }
    );

    let files = [("a.txt", &b"__global__ void k() {} int main() { return 3; }"[..])];
    fails_with(&run_in(engine, &files, &["a.txt"]), 2, &["a.txt: cannot tell its language"]);
    fails_with(&run_in(engine, &files, &["-x", "cu", "a.txt"]), 3, &[]);
}

#[test]
fn a_limit_on_address_space_is_named() {
    let code = "#include <sys/resource.h>
        int main() { const rlimit limit = {1 << 30, 1 << 30}; setrlimit(RLIMIT_AS, &limit); void* p; size_t free, all;
                     return cudaMalloc(&p, 2ul << 30) + cudaMemGetInfo(&free, &all); }";
    fails_with(&run_source(code), 2, &["limit on address space", "ulimit -v"]);
}

fn a_synchronous_upload_does_not_order_a_non_blocking_stream(engine: Engine) {
    let code = "__global__ void k(int* p) { ++*p; }
        int main() { int *p, n = 1; cudaStream_t s; cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking); cudaMalloc(&p, 4);
                     cudaMemcpy(p, &n, 4, cudaMemcpyHostToDevice); k<<<1, 1>>>(p);
                     cudaMemcpy(p, &n, 4, cudaMemcpyHostToDevice); k<<<1, 1, 0, s>>>(p); }";
    let run = run_in(engine, &[("a.cu", code.as_bytes())], &["--check", "a.cu"]);
    fails_with(&run, 66, &["race between a stream and a copy", "a.cu:4", "with 1 error"]);
}

/// What the program says, with these variables.
fn banner(variables: &[(&str, &str)]) -> String {
    let mut command = cuda_sim(Source);
    command.env_remove("CUDA_SIM_ENGINE").envs(variables.iter().copied());
    String::from_utf8(command.args(["programs/order.cu", "--", "order"]).output().unwrap().stderr).unwrap()
}

#[test]
fn without_a_usable_toolkit_the_source_runs_unless_ptx_is_asked_for() {
    let absent = ("NVCC", "/no/such/nvcc");
    assert!(banner(&[absent]).contains("with kernels from the source"));
    assert!(banner(&[absent, ("CUDA_SIM_ENGINE", "ptx")]).contains("NVCC is `/no/such/nvcc`"));
    assert!(banner(&[("CUDA_SIM_ENGINE", "cubin")]).contains("must be `source` or `ptx`"));
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn with_a_toolkit_ptx_runs() {
    assert!(banner(&[]).contains("with kernels from nvcc's PTX"));
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn ptx_is_refused_where_nvcc_or_a_gpu_would_refuse_it() {
    let run = |code: &str| run_in(Ptx, &[("a.cu", code.as_bytes())], &["a.cu"]);
    let host_function = "int f() { return 1; }\n__global__ void k(int* p) { *p = f(); }";
    fails_with(&run(host_function), 1, &["a.cu(2): error", "__host__ function", "CUDA_SIM_ENGINE=source"]);
    let shared = "__global__ void k(int n, char* p) { __shared__ char b[49153]; b[n] = 1; *p = b[*p]; }";
    fails_with(&run(shared), 1, &["`k` has 49153 bytes of static shared memory"]);
}

#[test]
#[ignore = "needs a CUDA toolkit"]
fn what_ptx_lacks_is_named_and_stops_only_the_code_that_uses_it() {
    let code = "#include <cstdio>\n__global__ void plain() { printf(\"ran\\n\"); }
        __global__ void fetch(float* p, cudaTextureObject_t t) { *p = tex1Dfetch<float>(t, 0); }
        int main() { plain<<<1, 1>>>(); cudaDeviceSynchronize(); fetch<<<1, 1>>>(nullptr, 0);
                     printf(\"%d\\n\", cudaDeviceSynchronize()); return cudaFreeArray(nullptr); }";
    let words = ["ran\n719\n", "does not model textures", "at a.cu:3 in kernel `fetch`", "called `cudaFreeArray`"];
    fails_with(&run_in(Ptx, &[("a.cu", code.as_bytes())], &["a.cu"]), 1, &words);
}

/// The expected lines are an H200's.
#[test]
#[ignore = "needs a CUDA toolkit"]
fn a_conversion_for_bytes_prints_what_a_gpu_does_and_is_reported() {
    let code = br#"#include <cstdio>
        __global__ void k(int a, int b) {
            printf("Bcd %hhd %d|\n", a, b); printf("Ghi %s %hhd|\n", "str", a); printf("Klmnopqrstu %hhd %lx|\n", a, long(b));
        }
        int main() { k<<<1, 1>>>(7, 8); return cudaDeviceSynchronize(); }"#;
    let words = ["Bcd 7 543449922|\nGhi str 71|\nKlmnopqrstu 7 7271706f6e6d6c4b|\n", "bad format for printf", "`%hh`"];
    fails_with(&run_in(Ptx, &[("a.cu", code)], &["a.cu"]), 0, &words);
}

through_both!(
    a_program_of_several_files_gets_its_arguments_and_gives_its_status,
    a_report_names_the_header_that_holds_the_access,
    only_a_cu_file_is_cuda,
    a_synchronous_upload_does_not_order_a_non_blocking_stream,
);
