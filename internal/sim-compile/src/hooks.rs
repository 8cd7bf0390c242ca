//! Which function of the simulator takes the place of each call that the compiler makes.

pub(crate) struct Hook<'a> {
    pub name: &'static str,
    pub extra: Extra<'a>,
}

pub(crate) enum Extra<'a> {
    Number(u32),
    /// The function that was called, for the hook to fall back on outside a kernel.
    Function(&'a str),
    /// The call has arguments of its own in those registers.
    Untouched,
}

/// The runtime's `cudaSimBuiltinAtomic` knows each by its place here.
const ATOMICS: &[&str] = &[
    "load",
    "store",
    "exchange",
    "fetch_add",
    "fetch_sub",
    "fetch_and",
    "fetch_or",
    "fetch_xor",
    "fetch_nand",
    "compare_exchange_val",
    "compare_exchange_strong",
];

/// The C library's functions that a GPU does not round correctly, nor as the host does.
const INEXACT: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp10",
    "exp2", "expm1", "hypot", "lgamma", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh", "tgamma",
];

pub(crate) fn hook(callee: &str) -> Option<Hook<'_>> {
    let (name, extra) = match callee {
        "memcpy" | "memmove" | "__tsan_memcpy" | "__tsan_memmove" => ("cudaSimMemmove", Extra::Number(0)),
        "memset" | "__tsan_memset" => ("cudaSimMemset", Extra::Number(0)),
        "cuda_sim_check_length" => ("cudaSimCheckLength", Extra::Number(0)),
        "malloc" | "_Znwm" | "_Znam" => ("cudaSimAllocate", Extra::Function(callee)),
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => ("cudaSimRelease", Extra::Function(callee)),
        "lrint" | "llrint" => ("cudaSimRint", Extra::Untouched),
        "lrintf" | "llrintf" => ("cudaSimRintFloat", Extra::Untouched),
        "lround" | "llround" => ("cudaSimRound", Extra::Untouched),
        "lroundf" | "llroundf" => ("cudaSimRoundFloat", Extra::Untouched),
        "fmin" => ("cudaSimMin", Extra::Untouched),
        "fminf" => ("cudaSimMinFloat", Extra::Untouched),
        "fmax" => ("cudaSimMax", Extra::Untouched),
        "fmaxf" => ("cudaSimMaxFloat", Extra::Untouched),
        "__assert_fail" => ("cudaSimAssertFail", Extra::Untouched),
        "__ubsan_handle_type_mismatch_v1" => ("cudaSimBadPointer", Extra::Number(0)),
        "__ubsan_handle_shift_out_of_bounds" => ("cudaSimBadShift", Extra::Number(0)),
        "__ubsan_handle_float_cast_overflow" => ("cudaSimBadCast", Extra::Number(0)),
        "__ubsan_handle_divrem_overflow" => ("cudaSimBadDivision", Extra::Number(0)),
        "__ubsan_handle_out_of_bounds" => ("cudaSimBadIndex", Extra::Number(0)),
        "__tsan_atomic_thread_fence" | "__tsan_atomic_signal_fence" => ("cudaSimBuiltinFence", Extra::Untouched),
        "__tsan_vptr_read" => ("cudaSimRead", Extra::Number(8)),
        "__tsan_vptr_update" => ("cudaSimWrite", Extra::Number(8)),
        "__tsan_read_range" => ("cudaSimReadRange", Extra::Number(0)),
        "__tsan_write_range" => ("cudaSimWriteRange", Extra::Number(0)),
        "__tsan_init" | "__tsan_func_entry" | "__tsan_func_exit" => ("cudaSimNothing", Extra::Untouched),
        "sincos" => ("cudaSimSincos", Extra::Function(callee)),
        "sincosf" => ("cudaSimSincosFloat", Extra::Function(callee)),
        _ if INEXACT.contains(&callee) => ("cudaSimInexact", Extra::Function(callee)),
        _ if callee.strip_suffix('f').is_some_and(|name| INEXACT.contains(&name)) => {
            ("cudaSimInexactFloat", Extra::Function(callee))
        }
        _ => return sized_hook(callee.strip_prefix("__tsan_")?),
    };
    Some(Hook { name, extra })
}

fn sized_hook(name: &str) -> Option<Hook<'_>> {
    if let Some(atomic) = name.strip_prefix("atomic") {
        let (bits, operation) = atomic.split_once('_')?;
        let operation = ATOMICS.iter().position(|&known| known == operation.replace("weak", "strong"))? as u32;
        let bytes = bits.parse::<u32>().ok().filter(|&bits| bits <= 64)? / 8;
        return Some(Hook { name: "cudaSimBuiltinAtomic", extra: Extra::Number(operation << 8 | bytes) });
    }
    let (kind, bytes) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let name = match kind.strip_prefix("unaligned_").unwrap_or(kind) {
        "read" => "cudaSimRead",
        "write" => "cudaSimWrite",
        "volatile_read" => "cudaSimVolatileRead",
        "volatile_write" => "cudaSimVolatileWrite",
        _ => return None,
    };
    Some(Hook { name, extra: Extra::Number(bytes.parse().ok()?) })
}
