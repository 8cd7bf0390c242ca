//! Names the feature behind a compiler error that only says a header or a name is missing.

/// Each feature that only the PTX front end has, with the words that point to it in a compiler error.
const IN_PTX: &[(&str, &[&str])] = &[
    ("tensor cores", &["mma.h", "nvcuda", "wmma"]),
    ("inline PTX", &["inline_ptx_is_not_simulated", "cuda/ptx"]),
    (
        "asynchronous copies and barriers",
        &["cuda_pipeline", "cuda_awbarrier", "cuda/pipeline", "cuda/barrier", "memcpy_async"],
    ),
    ("8-bit floating point", &["cuda_fp8"]),
    ("CUB, Thrust and libcu++", &["cub/", "thrust/", "cuda/std/", "cuda/atomic"]),
    ("cuBLAS and cuFFT", &["cublas", "cufft"]),
    ("graphs built node by node", &["cudaGraphAdd", "cudaGraphCreate", "NodeParams"]),
    ("three-dimensional copies", &["cudaMemcpy3D", "cudaMalloc3D", "cudaPitchedPtr", "cudaExtent"]),
    ("a literal that is not UTF-8 in a kernel's name, bounds or template head", &["literal_is_not_utf8"]),
    ("6- and 4-bit floating point", &["cuda_fp6", "cuda_fp4"]),
];

/// The same for the features that neither front end has.
const IN_NEITHER: &[(&str, &[&str])] = &[
    ("dynamic parallelism", &["dynamic_parallelism_is_not_simulated"]),
    (
        "textures and surfaces",
        &["cudaTexture", "cudaSurface", "cudaArray", "cudaChannelFormat", "tex1D", "tex2D", "tex3D", "surf2D"],
    ),
    ("distributed shared memory", &["map_shared_rank"]),
    ("NVIDIA's libraries", &["curand", "cusparse", "cusolver", "cudnn", "nccl.h", "nvrtc", "nvml.h", "nvToolsExt"]),
    ("the driver API", &["CUresult", "CUdevice", "CUcontext", "CUmodule", "cuInit"]),
    ("graphics interoperation", &["cuda_gl_interop", "cudaGraphics"]),
];

/// How g++ and clang++ say that a name, an overload, a member or a header does not exist.
const MISSING: &[&str] = &[
    "not declared",
    "not been declared",
    "undeclared",
    "no arguments to",
    "does not name a",
    "unknown type name",
    "not a member of",
    "no member named",
    "no type named",
    "no template named",
    "no matching",
    "no match for",
    "ambiguous",
    "No such file",
    "file not found",
];

const MARK: &str = "mark that code GPU-only with `#ifndef __CUDA_SIM__`";
const GET_NVCC: &str = "To run `.cu` files through nvcc's PTX instead, install a toolkit with `cargo xtask toolkit` (outside a \
                        checkout, `cuda-safe toolkit`) and leave CUDA_SIM_ENGINE unset. That needs no GPU";

/// A line for each feature that the errors in `diagnostics` point to, or else one for anything that may be missing.
pub(crate) fn explain(diagnostics: &str) -> String {
    // What comes before "error" is a path, which may hold any of the words.
    let errors: Vec<_> = diagnostics.lines().filter_map(|line| Some(line.split_once("error: ")?.1)).collect();
    let has = |words: &[&str]| words.iter().any(|word| errors.iter().any(|error| error.contains(word)));
    let in_ptx = IN_PTX.iter().filter(|feature| has(feature.1)).map(|feature| needs_ptx(feature.0));
    let in_neither = IN_NEITHER.iter().filter(|feature| has(feature.1)).map(|feature| refusal(feature.0));
    let named: String = in_ptx.chain(in_neither).map(|line| line + "\n").collect();
    if named.is_empty() && has(MISSING) {
        return format!("the simulator's source front end may lack something that CUDA has. {GET_NVCC}. Or {MARK}\n");
    }
    named
}

/// For a feature that only the PTX front end has.
pub(crate) fn needs_ptx(feature: &str) -> String {
    format!("the simulator's source front end does not model {feature}. {GET_NVCC}. Or {MARK}")
}

/// For a feature that neither front end has.
pub(crate) fn refusal(feature: &str) -> String {
    format!("the simulator does not model {feature}: {MARK}")
}
