#!/usr/bin/env bash
# Times the kernels of front_ends.cu through both of the simulator's front ends, with and without checking. It needs a toolkit.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

measure() { CUDA_SIM_ENGINE=$1 CUDA_SIM_CHECK=$2 cargo run --quiet --package cuda-sim -- xtask/scripts/front_ends.cu; }

for check in 0 1; do
    from_source=$(measure source $check)
    from_ptx=$(measure ptx $check)
    join <(echo "$from_source") <(echo "$from_ptx") |
        awk -v check=$check '{ printf "%-8s CUDA_SIM_CHECK=%s  source %7.1f ms  PTX %7.1f ms  ratio %.2f\n", $1, check, $2, $3, $3 / $2 }'
done
