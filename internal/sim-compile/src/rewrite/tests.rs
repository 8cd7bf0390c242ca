//! Properties of the rewriter, on seeded random sources.

use crate::Error;
use fastrand::Rng;

const ROUNDS: u64 = 2000;

/// CUDA that must be left alone inside a comment or a literal.
const BAIT: &[&str] =
    &["k<<<1, 2>>>(x);", "<<<", ">>>(", "__shared__ int a[4];", "__global__", "extern __shared__", "{", ")", "é"];

/// C++ that only looks like CUDA.
const PLAIN: &[&str] = &[
    "a = b << c >> d;",
    "a <<= 2; b >>= 1;",
    "V<V<V<int>>> v;",
    "f<V<V<int>>>(x);",
    "friend S& operator<<<T>(S&, T);",
    "friend S& operator<< <>(S&, T);",
    "n = 1'000'000 + 0x1'f;",
    "c = '\"'; d = '\\''; e = '<';",
    "asm volatile(\"nop\"); printf(\"x\");",
    "my__shared__ = __device__x;",
    "__attribute__((__noinline__)) void f();",
    "p = (void*)q;",
];

const KERNELS: &[&str] = &[
    "k",
    "::k",
    "a::b::k",
    "k<int>",
    "k<V<V<int>>>",
    "k<(8>>1),1<<2>",
    "S<T>::template k<N>",
    "(*p)",
    "t[i>>1]",
    "s.p->k",
    "get(1)",
];
const SHAPES: &[&str] = &[
    "1,2",
    "n>>8,1<<8",
    "dim3(a,b),c,sizeof(V<V<V<int>>>),s",
    "size<V<V<int>>>(n),32",
    "(n>m)?n:m,N<int>",
    "{1,2},b[0]",
];
const CONTEXTS: &[&str] = &["", "x;", "if (a > b)", "else", "return", "{", "case 1:", "for (;;)"];

fn rewrite(source: &str) -> Result<String, Error> {
    super::rewrite(source.as_bytes()).map(|(cpp, _)| String::from_utf8(cpp).unwrap())
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// White space or a comment, with bait in it.
fn trivia(rng: &mut Rng) -> String {
    let (bait, end) = (pick(rng, BAIT), pick(rng, &["\n", "\r\n"]));
    match rng.u8(..6) {
        0 => format!(" /* {bait} \" {end} // * / */ "),
        1 => format!(" // {bait} ' /* {end}"),
        2 => format!(" // goes on \\{end} {bait}{end}"),
        3 => end.into(),
        _ => " ".into(),
    }
}

fn literal(rng: &mut Rng) -> String {
    let (bait, end) = (pick(rng, BAIT), pick(rng, &["\n", "\r\n"]));
    match rng.u8(..4) {
        0 => format!("\"{bait} \\\" {bait} // \\\\\""),
        1 => format!("R\"({bait} \" {end} {bait} \\)\""),
        2 => format!("u8R\"ab()\" {bait} )a\" {end}# {bait})ab\""),
        _ => format!("L\"/* {bait}\""),
    }
}

/// Some statements with no CUDA in them.
fn plain(rng: &mut Rng) -> String {
    let statement = |rng: &mut Rng| if rng.bool() { pick(rng, PLAIN).into() } else { format!("s = {};", literal(rng)) };
    (0..rng.usize(..5)).map(|_| statement(rng) + &trivia(rng)).collect()
}

/// Runs `property` with a random start and end for a source.
fn for_all(property: impl Fn(&mut Rng, String, String)) {
    for seed in 0..ROUNDS {
        let rng = &mut Rng::with_seed(seed);
        let (before, after) = (format!("{}{}", pick(rng, &["", "\u{feff}"]), plain(rng)), plain(rng));
        property(rng, before, after);
    }
}

fn line_ends(text: &str) -> String {
    text.matches(['\r', '\n']).collect()
}

/// The rewritten `cuda`, after checking that the text around it and every line end are as they were.
fn rewritten(before: &str, cuda: &str, after: &str) -> String {
    let source = format!("{before}{cuda}{after}");
    let output = rewrite(&source).unwrap_or_else(|error| panic!("{error}\n{source}"));
    let middle = output.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
    let middle = middle.unwrap_or_else(|| panic!("{source}\nbecame\n{output}"));
    assert_eq!(line_ends(middle), line_ends(cuda), "{source}");
    middle.into()
}

#[test]
fn text_without_cuda_is_unchanged() {
    for_all(|_, before, after| assert_eq!(rewritten(&before, "", &after), ""));
}

#[test]
fn a_launch_keeps_its_kernel_shape_and_arguments() {
    for_all(|rng, before, after| {
        let (kernel, shape) = (pick(rng, KERNELS), pick(rng, SHAPES));
        let before = format!("{before}{}{}", pick(rng, CONTEXTS), trivia(rng));
        let [a, b, c, d] = [(); 4].map(|()| trivia(rng));
        let shape = if rng.bool() { format!("{b}{shape}{c}") } else { shape.into() };
        let arguments = format!("(x>>1,{}f<V<V<int>>>({}));", trivia(rng), literal(rng));
        let output = rewritten(&before, &format!("{kernel}{a}<<<{shape}>>>{d}"), &(arguments + &after));
        assert!(output.starts_with(&format!(" ::cuda_sim::launch(\"{kernel}\", ")), "{output}");
        assert!(output.ends_with(&format!("{{ {kernel}{a}(cuda_sim_arguments...); }}, {shape}  ){d}")), "{output}");
    });
}

#[test]
fn each_declared_variable_becomes_a_reference() {
    const TYPES: &[&str] = &[
        "float",
        "unsigned long",
        "V<V<int, 2>, (8 >> 1)>",
        "typename R<T>::Storage",
        "struct { int x, y; }",
        "decltype(f(1, 2))",
    ];
    const DECLARATORS: &[&str] =
        &["@", "@[N >> 1][V<int, 2>::size]", "*@", "(*@)[4]", "@[2] __attribute__((aligned(8)))"];
    const QUALIFIERS: &[&str] = &[
        "__shared__",
        "static volatile __shared__",
        "extern __shared__ alignas(16)",
        "__device__",
        "static __constant__",
        "__device__ __managed__",
    ];
    for_all(|rng, before, after| {
        let names = &["first", "second", "third"][..rng.usize(1..=3)];
        let declarators: Vec<_> =
            names.iter().map(|name| trivia(rng) + &pick(rng, DECLARATORS).replace('@', name)).collect();
        let ty = pick(rng, TYPES);
        let output = rewritten(
            &before,
            &format!("{}{}{ty}{};", pick(rng, QUALIFIERS), trivia(rng), declarators.join(",")),
            &after,
        );
        assert!(output.contains(ty), "{output}");
        assert_eq!(output.matches("thread_local").count(), names.len(), "{output}");
        assert!(names.iter().all(|name| output.contains(&format!("& {name} = "))), "{output}");
    });
}

#[test]
fn only_device_code_gets_the_devices_printf() {
    const HEADS: &[&str] = &[
        "__global__ void k(int* p)",
        "template <class T, int N = (8 >> 1)> static __device__ V<V<T>> f(T t = T{1})",
        "__device__ S::S(int x) : a{x}, b(x)",
        "__device__ bool operator<(S a, S b) const",
        "__device__ void operator()(int i)",
        "auto f = [=] __device__ (int i) -> int",
    ];
    for_all(|rng, before, after| {
        let function =
            format!("{}{}{{ if (x) {{ s = {}; }} printf(\"y\"); }}", pick(rng, HEADS), trivia(rng), literal(rng));
        assert_eq!(
            rewritten(&before, &function, &after).matches("cuda_sim_printf({}, \"y\")").count(),
            1,
            "{function}"
        );
    });
}

#[test]
fn nonsense_gives_an_answer_or_an_error_and_keeps_its_lines() {
    let pieces: Vec<_> = "<<< >>> < > ( ) [ ] { } ; , :: * = \" ' R\"( \\ /* // # \n \r\n é k void template operator static extern struct asm \
         printf __global__ __device__ __shared__ __launch_bounds__ __attribute__ reinterpret_cast (void*) cudaLaunchKernel("
        .split(' ')
        .collect();
    for seed in 0..20 * ROUNDS {
        let rng = &mut Rng::with_seed(seed);
        let source: String =
            (0..rng.usize(..16)).flat_map(|_| [pick(rng, &pieces), pick(rng, &["", " ", " "])]).collect();
        match rewrite(&source) {
            Ok(output) => assert_eq!(line_ends(&output), line_ends(&source), "{source}"),
            Err(error) => assert!(error.to_string().starts_with("<source>:"), "{error}"),
        }
    }
}

#[test]
fn an_error_is_placed_by_the_line_markers() {
    let error = rewrite("a;\n# 40 \"dir/k.cuh\" 1\nb;\nk<<<1, 1;").unwrap_err();
    assert_eq!(error.to_string(), "dir/k.cuh:41: error: expected `>>>(` after this `<<<`");
}
