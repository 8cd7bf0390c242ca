//! The integration tests, in one binary. The same tests run on a GPU and on the simulator.
//!
//! A test whose name has `faults` or `huge` is left out under compute-sanitizer. One with `no_driver` needs a build with
//! real CUDA on a machine that has no driver.

mod add;
mod callbacks;
#[cfg(cuda_sim)]
mod checking;
mod copies;
mod devices;
mod exercises;
mod exit;
mod failures;
mod faults;
mod graphs;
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
mod waits;
