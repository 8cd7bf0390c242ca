//! The CUDA runtime on the CPU.
