//! The life of the process: the notice at the first call, forks, and the checker's exit status.

use super::guard::RuntimeGuard;
use crate::base::{CONFIG, Result, Status, exit_now, log, require};
use crate::check;
use crate::device::{output, workers};
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// The exit status after a report. It is ThreadSanitizer's.
const REPORTED: i32 = 66;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Whether any kernel was translated from PTX.
pub static HAS_PTX: AtomicBool = AtomicBool::new(false);

/// Begins every call. A forked child has none of the worker threads, and the real runtime refuses it too.
pub fn enter() -> Result {
    static START: Once = Once::new();
    require(!IS_FORKED.load(Relaxed), Status::INITIALIZATION_ERROR)?;
    START.call_once(|| {
        check::host::IS_ON.store(CONFIG.check, Relaxed);
        let checking = if CONFIG.check { ", with checking on (CUDA_SIM_CHECK=0 is faster)" } else { "" };
        let advice = match ["/proc/driver/nvidia/version", "/dev/nvidiactl"].iter().any(|path| Path::new(path).exists()) {
            true => ". This machine has an NVIDIA driver. To use its GPU, build with a CUDA toolkit (set CUDA_HOME, or run `cuda-safe toolkit`) and CUDA_SAFE_BACKEND=gpu, or with nvcc",
            false => "",
        };
        let front_end = if HAS_PTX.load(Relaxed) { "nvcc's PTX" } else { "the source" };
        log(&format!("running on a CPU simulator{checking}, not on a GPU, with kernels from {front_end}{advice}"));
        // SAFETY: both handlers are functions that stay loaded for as long as they are registered.
        unsafe {
            libc::atexit(at_exit);
            libc::pthread_atfork(None, None, Some(in_child));
        }
    });
    Ok(())
}

extern "C" fn in_child() {
    IS_FORKED.store(true, Relaxed);
}

extern "C" fn at_exit() {
    if IS_FORKED.load(Relaxed) {
        return;
    }
    let mut runtime = RuntimeGuard::open();
    if CONFIG.check && workers::device().is_none() {
        // Work that nobody waited for is checked too, or its reports would come only by luck.
        runtime.drain(Duration::from_secs(5));
        if !runtime.is_idle() {
            log("work that nobody waited for was still running 5 seconds after the program's end, and is not checked");
        }
    }
    output::flush();
    if CONFIG.report {
        runtime.report().iter().for_each(|line| log(&format!("report: {line}")));
    }
    if let count @ 1.. = check::report::count() {
        log(&format!("the run failed, with {count} error{}", if count == 1 { "" } else { "s" }));
        exit_now(REPORTED);
    }
}
