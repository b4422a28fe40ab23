#!/usr/bin/env bash
#SBATCH --job-name=spadix-compare
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
#
# Build first, on a node of the kind that will run it, since the build is tuned for its processor.
# Then, from the checkout:
#
#   sbatch perf_tests/compare.slurm DIR_OR_FILE... [flags of compare]
#   sbatch --gpus=1 --export=ALL,BUILD=build/cuda perf_tests/compare.slurm DIR --set gpu
set -euo pipefail

# One thread for each core, whatever its hardware threads.
cores=$(lscpu --parse=core,socket | grep -v '^#' | sort -u | wc -l)
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$cores} OMP_PROC_BIND=spread OMP_PLACES=cores
exec "${BUILD:-build/release}/perf_tests/compare" --out "compare_out/${SLURM_JOB_ID:-local}" "$@"
