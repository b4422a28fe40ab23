# spadix from this checkout as it is, with uncommitted changes: spack -e spack install
spack:
  repos:
    spadix: $env/spack_repo/spadix
  specs:
    # Dense products are five times faster through a BLAS than in Kokkos Kernels' own code.
    - spadix +openmp +mpi +perf_tests ^kokkos-kernels+blas ^openblas threads=openmp
  develop:
    spadix:
      spec: spadix@=main
      path: $env/..
  concretizer:
    unify: true
  view: true
