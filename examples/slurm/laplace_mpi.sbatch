#!/bin/bash
# The Laplace solver on one GPU for each rank. Arguments after the script's name go to the program, and
# `sbatch --ntasks=16` takes as many nodes as 16 GPUs need.
#
#   cargo build --release --features mpi --example laplace_mpi
#   sbatch examples/slurm/laplace_mpi.sbatch
#
#SBATCH --job-name=laplace_mpi
#SBATCH --output=%x-%j.out
#SBATCH --time=00:05:00
#SBATCH --ntasks=2
#SBATCH --gpus-per-task=1
# SITE: if your cluster needs one of these, remove one # and fill it in.
##SBATCH --account=NAME
##SBATCH --partition=gpu
##SBATCH --constraint=h100
##SBATCH --qos=normal

# SITE: the MPI that the program was built with.
# module load openmpi

set -euo pipefail
examples=${EXAMPLES:-target/release/examples}

# SITE: `srun --mpi=list` shows the choices. Where the MPI was built without Slurm's support, use plain `mpirun`.
srun --mpi=pmix --kill-on-bad-exit "$examples/laplace_mpi" "$@"
