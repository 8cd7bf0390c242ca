//! Names the feature behind a compiler error that only says a header or a name is missing.

/// Each feature, with the words that point to it in a compiler error.
const FEATURES: &[(&str, &[&str])] = &[
    ("tensor cores", &["mma.h", "nvcuda", "wmma"]),
    ("inline PTX", &["inline_ptx_is_not_simulated", "cuda/ptx"]),
    ("dynamic parallelism", &["dynamic_parallelism_is_not_simulated"]),
    (
        "textures and surfaces",
        &["cudaTexture", "cudaSurface", "cudaArray", "cudaChannelFormat", "tex1D", "tex2D", "tex3D", "surf2D"],
    ),
    (
        "asynchronous copies and barriers",
        &["cuda_pipeline", "cuda_awbarrier", "cuda/pipeline", "cuda/barrier", "memcpy_async"],
    ),
    ("distributed shared memory", &["map_shared_rank"]),
    ("8-, 6- and 4-bit floating point", &["cuda_fp8", "cuda_fp6", "cuda_fp4"]),
    ("CUB, Thrust and libcu++", &["cub/", "thrust/", "cuda/std/", "cuda/atomic"]),
    (
        "NVIDIA's libraries",
        &["cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn", "nccl.h", "nvrtc", "nvml.h", "nvToolsExt"],
    ),
    ("the driver API", &["CUresult", "CUdevice", "CUcontext", "CUmodule", "cuInit"]),
    ("graphs built node by node", &["cudaGraphAdd", "cudaGraphCreate", "NodeParams"]),
    ("three-dimensional copies", &["cudaMemcpy3D", "cudaMalloc3D", "cudaPitchedPtr", "cudaExtent"]),
    ("a literal that is not UTF-8 in a kernel's name, bounds or template head", &["literal_is_not_utf8"]),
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

const MAY_LACK: &str = "this was compiled for the simulator, which may lack something that CUDA has: \
                        if nvcc accepts the code, mark it GPU-only with `#ifndef __CUDA_SIM__`\n";

/// A line for each feature that the errors in `diagnostics` point to, or else one for anything that may be missing.
pub(crate) fn explain(diagnostics: &str) -> String {
    // What comes before "error" is a path, which may hold any of the words.
    let errors: Vec<_> = diagnostics.lines().filter_map(|line| Some(line.split_once("error: ")?.1)).collect();
    let used = FEATURES.iter().filter(|(_, words)| words.iter().any(|word| errors.iter().any(|e| e.contains(word))));
    let named: String = used.map(|(feature, _)| format!("{}\n", refusal(feature))).collect();
    let is_missing = MISSING.iter().any(|words| errors.iter().any(|error| error.contains(words)));
    if named.is_empty() && is_missing { MAY_LACK.into() } else { named }
}

pub(crate) fn refusal(feature: &str) -> String {
    format!("the simulator does not model {feature}: mark that code GPU-only with `#ifndef __CUDA_SIM__`")
}
