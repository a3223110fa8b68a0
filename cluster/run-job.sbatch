#!/usr/bin/env bash
# Runs a job under Slurm, with one rank for each GPU. Options given to sbatch override those below.
#
#   sbatch --nodes 2 cluster/run-job.sbatch build/bin/slabflow jobs/main.yaml --set scan=tooth.h5
#
#SBATCH --job-name=slabflow
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=00:30:00
set -euo pipefail

slabflow=$1
shift
# This is for Open MPI. MPICH usually needs --mpi=pmi2.
exec srun --mpi=pmix --kill-on-bad-exit --export=ALL --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" "$slabflow" run "$@"
