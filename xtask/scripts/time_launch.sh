#!/usr/bin/env bash
# Times what this library adds to a launch of the benchmark's three-buffer kernel. It needs no GPU: the linker swaps the
# runtime's launch call for one that only counts, and the simulator stands in for the calls that set the launches up.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
scratch=$PWD/target/time-launch
rm -rf "$scratch/crate"
mkdir -p "$scratch"
cargo xtask new "$scratch/crate" >/dev/null
cp benches/peers/add_plain.cuh "$scratch/crate/kernels"
cp xtask/scripts/time_launch.rs "$scratch/crate/src/main.rs"
cd "$scratch/crate"

CUDA_SAFE_BACKEND=sim cargo rustc --quiet --release --target-dir "$scratch/build" -- -Clink-arg=-Wl,--wrap=cudaLaunchKernelExC
CUDA_SIM_DEVICES=1 "$scratch/build/release/crate"
