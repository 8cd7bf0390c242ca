//! The integration tests, in one binary. The same tests run on a GPU and on the simulator.
//!
//! A test with `two_devices` in its name runs on GPUs where there are two, and one with `no_driver` in a build with real
//! CUDA on a machine with no driver. A comment that starts with "Not under" and a tool keeps a test, or a module, from
//! that tool of compute-sanitizer, or from all of them.

mod add;
mod callbacks;
#[cfg(cuda_sim)]
mod checking;
mod copies;
mod exercises;
mod exit;
mod failures;
mod faults;
mod graphs;
mod guard_faults;
mod injection;
mod interop;
mod laplace;
mod laplace_example;
mod memory;
mod model;
mod observe;
mod ordering;
mod overhead;
mod pipeline;
mod process;
mod random_kernels;
mod registering;
mod releasing;
mod scaling;
mod setups;
mod sizes;
mod soak;
mod support;
mod symbols;
mod task;
mod tutorials;
mod two_devices;
#[cfg(cuda_sim)]
mod waits;
