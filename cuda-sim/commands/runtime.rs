//! `cuda-sim-runtime`: the simulator as a shared library, which `cuda-sim-nvcc` links into programs.
//!
//! `cargo install` installs only binaries. So this is declared as one, and the build script links it with `-shared`.

#![no_main]

extern crate cuda_sim;
extern crate cuda_sim_libraries;
