#!/bin/bash
# Lists the one GPU that the job is given.
#
#   cargo build --release --examples
#   sbatch examples/slurm/stats.sbatch
#
#SBATCH --job-name=stats
#SBATCH --output=%x-%j.out
#SBATCH --time=00:05:00
#SBATCH --ntasks=1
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

srun "$examples/stats"
