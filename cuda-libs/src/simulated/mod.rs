//! NVIDIA's functions on the CPU, with the same C interface. Each checks its arguments, and queues its arithmetic on a
//! simulated stream with a list of the memory that it uses, for the checker.
//!
//! Their callers promise what NVIDIA's manuals ask.

#[cfg(feature = "blas")]
pub(crate) mod cublas;
#[cfg(feature = "fft")]
pub(crate) mod cufft;
mod numbers;

/// What a table of bindgen's keeps loaded: here, the program itself.
fn no_library() -> libloading::Library {
    libloading::os::unix::Library::this().into()
}
