#!/bin/bash
# Two tasks at once, each on its own GPU or MIG slice: `add_int 1` and `add_int 2`.
#
#   cargo build --release --examples
#   sbatch examples/slurm/add_int.sbatch
#
#SBATCH --job-name=add_int
#SBATCH --output=%x-%j.out
#SBATCH --time=00:05:00
#SBATCH --nodes=1
#SBATCH --ntasks=2
#SBATCH --gpus-per-task=1
# SITE: if your cluster needs one of these, remove one # and fill it in.
##SBATCH --account=NAME
##SBATCH --partition=gpu
##SBATCH --constraint=h100
##SBATCH --qos=normal

# SITE: the program needs only the driver, and the C++ library of the compiler that built it.
# module load gcc

set -euo pipefail
examples=${EXAMPLES:-target/release/examples}

# SITE: for MIG slices, name their type above, as in --gpus-per-task=1g.10gb:1. `sinfo -o %G` lists the types.
# Each task expands SLURM_PROCID itself, hence the single quotes.
srun --label bash -c 'exec "$0" $((SLURM_PROCID % 2 + 1))' "$examples/add_int"
