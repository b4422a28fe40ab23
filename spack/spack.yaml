# spadix from this checkout as it is, with uncommitted changes: spack -e spack install
spack:
  repos:
    spadix: $env/spack_repo/spadix
  specs:
    - spadix +openmp +mpi +perf_tests
  develop:
    spadix:
      spec: spadix@=main
      path: $env/..
  concretizer:
    unify: true
  view: true
