//! The declarations inside `cuda_safe::kernels!`, and the C++ that proves them. This crate is internal to `cuda-safe`, its
//! macro and `cuda-build`.
//!
//! The macro writes the Rust side of each declaration and the build step compiles the C++ side. They meet at a fingerprint
//! of all that the C++ compiler checks: the macro refuses a declaration whose fingerprint the build step did not announce.
//! For text that is compiled at run time, the macro puts the C++ side into the program.

#[cfg(feature = "declarations")]
mod declarations;
pub mod diagnose;

#[cfg(feature = "declarations")]
pub use declarations::*;

/// The FNV-1a hash of `bytes`, which is the same in every process and every release of Rust.
pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, mix)
}
