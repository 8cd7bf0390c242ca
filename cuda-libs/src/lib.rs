//! BLAS, FFT, random numbers, and sort, scan and select, on the buffers and streams of `cuda-safe`.
//!
//! Each module is behind the feature of its name. `docs/libraries.md` in the repository is the manual.
//!
//! # The rules this crate keeps
//!
//! 1. A shape that does not fit its buffer, or the library's integers, is an error before any call. Empty inputs succeed.
//! 2. Each function is work on a stream like a kernel: it does not block, is ordered against other streams, can be captured in
//!    a graph, and has its name in the profiler.
//! 3. Users hold no handles, plans or scratch memory.
//! 4. NVIDIA's libraries are loaded when first used. On the simulator, `simulated` fills the same tables of C functions.

#[cfg(any(feature = "blas", feature = "fft"))]
mod sys;

#[cfg(all(cuda_sim, any(feature = "blas", feature = "fft")))]
mod simulated;

#[allow(dead_code, reason = "each feature uses a part")]
mod check;

#[cfg(feature = "algorithms")]
pub mod algorithms;
#[cfg(feature = "blas")]
pub mod blas;
#[cfg(feature = "fft")]
pub mod fft;
#[cfg(feature = "random")]
pub mod random;
