#!/usr/bin/env bash
#SBATCH --job-name=spadix-scaling
#SBATCH --ntasks=1000
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=2G
#SBATCH --exclusive
#SBATCH --time=01:00:00
#
# Strong and weak scaling on 1, 8, 27, ... ranks, up to the size of the job. From the checkout:
#   sbatch [--ntasks=N] perf_tests/distributed/scaling.slurm [STRONG_SIDE] [WEAK_SIDE]
set -euo pipefail

program=${SPADIX_STENCIL:-build/release/perf_tests/distributed/distributed_stencil}
strong_side=${1:-400} weak_side=${2:-100}
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1} OMP_PROC_BIND=spread OMP_PLACES=threads

for ((edge = 1; edge ** 3 <= ${SLURM_NTASKS:?submit this script with sbatch}; ++edge)); do
  ranks=$((edge ** 3))
  launch=(srun --ntasks="$ranks" --cpus-per-task="$OMP_NUM_THREADS" --cpu-bind=cores "$program")
  "${launch[@]}" weak "$weak_side"
  # Over 130^3 cells would not fit in a rank's 2 GB.
  if ((strong_side <= 130 * edge)); then "${launch[@]}" strong "$strong_side"; fi
done
