#!/bin/bash
# One task that splits a vector add over two GPUs. Arguments after the script's name go to the program.
#
#   cargo build --release --examples
#   sbatch examples/slurm/multigpu.sbatch
#
#SBATCH --job-name=multigpu
#SBATCH --output=%x-%j.out
#SBATCH --time=00:05:00
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gpus-per-task=2
#SBATCH --cpus-per-task=2
# SITE: if your cluster needs one of these, remove one # and fill it in.
##SBATCH --account=NAME
##SBATCH --partition=gpu
##SBATCH --constraint=h100
##SBATCH --qos=normal

# SITE: the program needs only the driver, and the C++ library of the compiler that built it.
# module load gcc

set -euo pipefail
examples=${EXAMPLES:-target/release/examples}

# srun does not inherit the CPUs for each task in every release of Slurm.
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" "$examples/multigpu" "$@"
