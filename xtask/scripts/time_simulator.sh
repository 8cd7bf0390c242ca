#!/usr/bin/env bash
# Times the example `add` on the simulator: a first run with its build, then each size with and without checking.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
CARGO_TARGET_DIR=$(mktemp -d)
trap 'rm -rf "$CARGO_TARGET_DIR"' EXIT
export CARGO_TARGET_DIR CUDA_SAFE_BACKEND=sim CUDA_SIM_ENGINE=${CUDA_SIM_ENGINE:-source}

# measure LABEL COMMAND...
measure() {
    python3 - "$@" <<'END'
import resource, subprocess, sys, time
start: float = time.monotonic()
subprocess.run(sys.argv[2:], check=True, capture_output=True)
peak: int = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
print(f"{sys.argv[1]:28} {time.monotonic() - start:6.2f} s {peak:6} MiB")
END
}

cargo fetch --quiet
measure "first run, with its build" cargo run --example add
for check in 0 1; do
    for size in 10M 100M; do
        CUDA_SIM_CHECK=$check measure "add $size, CUDA_SIM_CHECK=$check" "$CARGO_TARGET_DIR/debug/examples/add" $size
    done
done
