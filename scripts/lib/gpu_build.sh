# shellcheck shell=bash disable=SC2154 # root comes from common.sh
# Configures the build whose programs go into the bundle of scripts/gpu_check.

default_architecture() {
  local capability visible=${CUDA_VISIBLE_DEVICES:-0}
  capability=$(nvidia-smi "--id=${visible%%,*}" --query-gpu=compute_cap --format=csv,noheader 2>&1) || true
  [[ $capability =~ ^[0-9]+\.[0-9]$ ]] || capability=9.0
  echo "sm_${capability/./}"
}

# configure_programs ARCHITECTURE, which is sm_NN, host or empty. It sets `programs` to the folder.
# The library is static: the archive packs its copies well, and each program has one CUDA runtime.
configure_programs() {
  local architecture=${1:-$(default_architecture)} preset prefix wrapper
  local arguments=(-DSPADIX_NATIVE=OFF -DCMAKE_UNITY_BUILD=ON -DSPADIX_BUILD_PERF_TESTS=ON
    -DSPADIX_BENCHMARK_PEERS=ON)
  if [[ $architecture == host ]]; then
    preset=release
    prefix=$("$root/scripts/setup" --tests --print-prefix)
    ! is_debian || install_packages libeigen3-dev
    arguments+=(-DSPADIX_BENCHMARK_PEER_NAMES=eigen) # it stands in for cuSPARSE
  else
    preset=cuda
    command -v nvcc >/dev/null || fail "nvcc is not on PATH: add the bin folder of the CUDA toolkit"
    prefix=$(SPADIX_CUDA_ARCH=$architecture "$root/scripts/setup" --cuda --tests --print-prefix)
    wrapper=$(PATH=${prefix//;//bin:}/bin:$PATH command -v nvcc_wrapper) ||
      fail "Kokkos' nvcc_wrapper is neither in $prefix nor on PATH"
    arguments+=("-DCMAKE_CXX_COMPILER=$wrapper" -DSPADIX_BENCHMARK_PEER_NAMES=cusparse)
  fi
  # CMake remembers the Kokkos that it found, so each has a folder of its own.
  programs=$root/build/gpu_check/$architecture-$(cksum <<<"$prefix" | cut -d ' ' -f 1)
  say "building in $programs, with the Kokkos in $prefix"
  configure_preset "$preset" "$prefix" -B "$programs" "${arguments[@]}"
}
