//! The simulator's CUDA headers, embedded so that no toolkit is needed.

use crate::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../include/", $name)))),*] };
}

const HEADERS: &[(&str, &str)] = embed![
    "cooperative_groups.h",
    "cooperative_groups/reduce.h",
    "cooperative_groups/scan.h",
    "cuComplex.h",
    "cuda_bf16.h",
    "cuda_fp16.h",
    "cuda_runtime.h",
    "cuda_sim/arguments.h",
    "cuda_sim/atomics.h",
    "cuda_sim/bits.h",
    "cuda_sim/builtins.h",
    "cuda_sim/common.h",
    "cuda_sim/cuda12.h",
    "cuda_sim/enums.h",
    "cuda_sim/fast_math.h",
    "cuda_sim/launch.h",
    "cuda_sim/math.h",
    "cuda_sim/narrow_float.h",
    "cuda_sim/ptx/floats.h",
    "cuda_sim/ptx/formats.h",
    "cuda_sim/ptx/host.h",
    "cuda_sim/ptx/integers.h",
    "cuda_sim/ptx/memory.h",
    "cuda_sim/ptx/thread.h",
    "cuda_sim/ptx/warps.h",
    "cuda_sim/runtime_api.h",
    "cuda_sim/simd.h",
    "cuda_sim/structs.h",
    "cuda_sim/sync.h",
    "cuda_sim/vectors.h",
    "math_constants.h",
];

/// Headers of the toolkit whose contents `cuda_runtime.h` has already declared.
const ALIASES: &[&str] = &[
    "builtin_types.h",
    "cuda.h",
    "cuda_profiler_api.h",
    "cuda_runtime_api.h",
    "device_atomic_functions.h",
    "device_functions.h",
    "device_launch_parameters.h",
    "driver_types.h",
    "math_functions.h",
    "vector_functions.h",
    "vector_types.h",
];

/// Writes the headers under `work_dir`, leaving alone those that are up to date, and returns their folder.
///
/// # Errors
/// If a file cannot be written.
pub fn write(work_dir: &Path) -> Result<PathBuf, Error> {
    static ONE_WRITER: Mutex<()> = Mutex::new(());
    let _writing = ONE_WRITER.lock();
    let root = work_dir.join("cuda-sim-include");
    let aliases = ALIASES.iter().map(|&name| (name, "#include <cuda_runtime.h>\n"));
    // Programs define macros such as `N` and `T`, which are the names of template parameters here.
    let hide: String = ('A'..='Z').map(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n")).collect();
    let restore: String = ('A'..='Z').map(|name| format!("#pragma pop_macro(\"{name}\")\n")).collect();
    for (name, text) in HEADERS.iter().copied().chain(aliases) {
        // The pragma spares users the warnings that their flags would raise in these headers.
        let (path, text) = (root.join(name), format!("#pragma GCC system_header\n{hide}#line 1\n{text}{restore}"));
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            continue;
        }
        let written = fs::create_dir_all(path.parent().unwrap_or(&root)).and_then(|()| fs::write(&path, text));
        written.map_err(|cause| Error::File(path, cause))?;
    }
    Ok(root)
}
