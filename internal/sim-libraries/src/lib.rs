//! The common functions of cuBLAS and cuFFT on the CPU, under NVIDIA's names and with the same C interface.
//!
//! Each checks its arguments, and queues its arithmetic on a simulated stream with a list of the memory that it uses, for
//! the checker. Their callers promise what NVIDIA's manuals ask.
//!
//! The simulator's commands link this crate, so it cannot depend on `cuda-sim`. It calls that through C functions.

#![cfg(any(feature = "blas", feature = "fft"))]

/// Exports each function under its name. Its body gives a `Result`, whose error is the library's status code.
macro_rules! library_calls {
    ($($(#[$doc:meta])* fn $name:ident($($parameter:tt: $type:ty),* $(,)?) $body:block)*) => {$(
        $(#[$doc])*
        #[allow(missing_docs, clippy::missing_safety_doc, clippy::redundant_closure_call)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            (|| -> $crate::Result { $body })().err().unwrap_or(0)
        }
    )*};
}

/// Exports each function as a call of a more general one.
macro_rules! library_aliases {
    ($(fn $name:ident($($parameter:tt: $type:ty),* $(,)?) => $call:expr;)*) => {$(
        #[allow(missing_docs, clippy::missing_safety_doc)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            // SAFETY: both functions ask the same of their caller.
            unsafe { $call }
        }
    )*};
}

#[cfg(feature = "blas")]
pub mod blas;
#[cfg(feature = "fft")]
pub mod fft;
mod numbers;
mod runtime;

type Result<T = ()> = std::result::Result<T, u32>;

/// Where a result goes.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

fn require(condition: bool, status: u32) -> Result {
    if condition { Ok(()) } else { Err(status) }
}
