//! What goes between the host code of nvcc's object and the simulator.
//!
//! A function that needs more than its arguments gets a wrapper, which passes on whatever the registers and the stack hold.

use std::fmt::Write;

/// Makes g++ call a hook before each load and store. It is the kernel's form of AddressSanitizer, which has no library.
pub(crate) const GCC_HOOKS: &[&str] = &[
    "-fsanitize=kernel-address",
    "-U__SANITIZE_ADDRESS__",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
];

/// The same for clang++.
pub(crate) const CLANG_HOOKS: &[&str] = &[
    "-fsanitize=kernel-address",
    "-Qunused-arguments",
    "-mllvm",
    "-asan-instrumentation-with-call-threshold=0",
    "-mllvm",
    "-asan-stack=0",
    "-mllvm",
    "-asan-globals=0",
];

/// CUDA 13 changed the parameters of these functions, and kept their names.
const CHANGED_IN_13: [&str; 4] =
    ["cudaGraphAddDependencies", "cudaMemAdvise", "cudaMemPrefetchAsync", "cudaPointerGetAttributes"];

/// How the names start of the functions whose line a report may give.
const REPORTED: [&str; 5] = ["cudaMemcpy", "cudaMemset", "cudaMallocAsync", "cudaMallocFromPoolAsync", "cudaFreeAsync"];

/// The definitions for one object.
#[derive(Default)]
pub(crate) struct HostCalls {
    pub cpp: String,
    /// The functions that the object calls, and for which `cpp` defines `__wrap_NAME`.
    pub wrapped: Vec<String>,
}

impl HostCalls {
    /// `undefined` are the object's undefined symbols, and `major` is its release of CUDA.
    pub fn new(undefined: &[&str], major: u32) -> Self {
        let mut calls = Self::default();
        let has_own_sanitizer = undefined.contains(&"__asan_init");
        for &name in undefined {
            let definition = match name.strip_prefix("__asan_") {
                Some(hook) => access_hook(hook).filter(|_| !has_own_sanitizer),
                None => runtime_call(name, major),
            };
            if let Some(definition) = definition {
                let _ = writeln!(calls.cpp, "{}", definition.replace("NAME", &format!("__wrap_{name}")));
                calls.wrapped.push(name.into());
            }
        }
        calls
    }
}

fn access_hook(hook: &str) -> Option<String> {
    match hook {
        "handle_no_return" | "before_dynamic_init" | "after_dynamic_init" => Some("extern \"C\" void NAME() {}".into()),
        _ if hook.starts_with("load") => Some("PTX_HOST_ACCESS(NAME, read)".into()),
        _ if hook.starts_with("store") => Some("PTX_HOST_ACCESS(NAME, write)".into()),
        _ => None,
    }
}

fn runtime_call(name: &str, major: u32) -> Option<String> {
    // These endings come from `--default-stream per-thread`.
    let per_thread = name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds"));
    let per_thread = per_thread.filter(|name| name.trim_start_matches('_').starts_with("cuda"));
    let plain = per_thread.unwrap_or(name);
    let ending = if major < 13 && CHANGED_IN_13.contains(&plain) { "_12" } else { "" };
    let is_reported = REPORTED.iter().any(|start| name.starts_with(start));
    (per_thread.is_some() || is_reported || !ending.is_empty())
        .then(|| format!("PTX_HOST_CALL(NAME, {plain}{ending}, {is_reported}, {})", per_thread.is_some()))
}
