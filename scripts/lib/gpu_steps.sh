# shellcheck shell=bash disable=SC2154 # the variables come from gpu_check and common.sh
# The steps of scripts/gpu_check. One that is stopped goes on from there when it is run again.

bundle=$root/gpu_deps/sources.tar.gz

need() { command -v "$1" >/dev/null || fail "$1 is not on PATH: $2"; }

need_build_tools() {
  need nvcc "add the bin folder of the CUDA toolkit"
  need g++ "nvcc needs GCC"
  need cmake "install CMake 3.23 or later"
  nvcc --list-gpu-code | grep -x "$architecture" >/dev/null ||
    fail "this nvcc cannot build for $architecture, only for $(nvcc --list-gpu-code | xargs)"
  export CMAKE_GENERATOR=Ninja
  command -v ninja >/dev/null && return
  need make "install Ninja or Make"
  CMAKE_GENERATOR="Unix Makefiles"
}

need_gpu() {
  [[ -e $work/built ]] || fail "nothing is built for $architecture: run scripts/gpu_check build"
  nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv,noheader ||
    fail "this step needs a GPU, and nvidia-smi finds none"
  export OMP_PROC_BIND=${OMP_PROC_BIND:-false}
  export CMAKE_PREFIX_PATH=$prefix # one test builds against an installed spadix
}

# part NAME COMMAND...
# Runs the command unless it has passed since the tests were linked. A failure is noted in `failed`.
failed=()
part() {
  local name=$1 stamp=$work/passed/$1
  shift
  if [[ $stamp -nt $tests ]]; then
    say "$name: passed before"
  elif "$@"; then
    say "$name: passed"
    install -D /dev/null "$stamp"
  else
    say "$name: FAILED"
    failed+=("$name")
  fi
}

report_parts() { ((${#failed[@]} == 0)) || fail "these parts failed: ${failed[*]}"; }

step_fetch() {
  is_debian || fail "fetch needs Debian: run it there, and copy gpu_deps/ to this checkout"
  local folder=$root/build/gpu_check/fetch package
  rm -rf "$folder"
  mkdir -p "$folder" "${bundle%/*}"
  unpack_kokkos "$folder"
  download_sources "$folder/apt" googletest cli11 zlib
  for package in googletest cli11 zlib; do
    mkdir "$folder/$package"
    tar -xf "$folder/apt/$package"_*.orig.tar.*[z2] -C "$folder/$package" --strip-components=1
  done
  tar -czf "$folder/sources.tar.gz" -C "$folder" kokkos kokkos-kernels googletest cli11 zlib
  mv "$folder/sources.tar.gz" "$bundle"
  rm -rf "$folder"
  say "wrote $bundle ($(du -h "$bundle" | cut -f1)); take it along with the checkout"
}

# Debian's copy of zlib lacks a file that its CMake project names, and its other build needs Make.
install_zlib() (
  cd "$1" || exit
  gcc -O2 -fPIC -DHAVE_UNISTD_H -c ./*.c
  mkdir -p "$prefix"/{include,lib}
  ar rcs "$prefix/lib/libz.a" ./*.o
  cp zlib.h zconf.h "$prefix/include"
)

step_deps() {
  local folder=$work/sources
  [[ -e $bundle ]] || fail "$bundle is missing: run scripts/gpu_check fetch on a connected Debian machine, and copy gpu_deps/ here"
  if [[ -e $prefix/.complete && $(<"$prefix/.complete") == "$(cksum <"$bundle")" ]]; then
    say "the dependencies are in $prefix already"
    return
  fi
  need_build_tools
  rm -rf "$work"
  mkdir -p "$folder"
  tar -xzf "$bundle" -C "$folder" --no-same-owner --touch ||
    fail "$bundle is damaged: fetch or copy it again"
  export CMAKE_POLICY_VERSION_MINIMUM=3.5 # CMake 4 refuses projects that ask for less
  install_zlib "$folder/zlib"
  install_project "$folder/cli11" "$prefix" -DCLI11_BUILD_{TESTS,EXAMPLES,DOCS}=OFF
  install_project "$folder/googletest" "$prefix"
  install_kokkos "$folder" "$prefix" "$architecture" ""
  rm -rf "$folder"
  cksum <"$bundle" >"$prefix/.complete"
}

step_build() {
  [[ -e $prefix/.complete ]] || fail "the dependencies are not built for $architecture: run scripts/gpu_check deps"
  need_build_tools
  rm -f "$work/built"
  cmake -S "$root" -B "$build" -DCMAKE_BUILD_TYPE=Release "-DCMAKE_PREFIX_PATH=$prefix" \
    "-DCMAKE_CXX_COMPILER=$prefix/bin/nvcc_wrapper" -DSPADIX_REQUIRE_CUDA=ON \
    -DSPADIX_BUILD_{TESTS,EXAMPLES,PERF_TESTS}=ON -DCMAKE_DISABLE_FIND_PACKAGE_benchmark=ON
  cmake --build "$build" --parallel "$jobs" --target all compare_worker
  touch "$work/built"
}

step_test() {
  need_gpu
  local shard shards=4
  local ctest=(ctest --test-dir "$build" --output-on-failure --no-tests=error -E '^Table$')
  for ((shard = 1; shard <= shards; ++shard)); do
    part "tests-$shard-of-$shards" "${ctest[@]}" --parallel 4 -I "$shard,,$shards"
  done
  report_parts
}

step_table() {
  need_gpu
  local shard shards=32
  for ((shard = 0; shard < shards; ++shard)); do
    part "table-$((shard + 1))-of-$shards" env "GTEST_TOTAL_SHARDS=$shards" "GTEST_SHARD_INDEX=$shard" \
      "$tests" '--gtest_filter=Table/*' --gtest_brief=1
  done
  report_parts
}

# sanitized TOOL SUITE
sanitized() {
  local filter="--gtest_filter=$2.*:$2/*"
  if [[ $("$tests" "$filter" --gtest_list_tests) != *"$2"* ]]; then
    say "there is no suite $2" # and GoogleTest would pass
    return 1
  fi
  compute-sanitizer --tool "$1" --error-exitcode 1 --print-limit 20 "$tests" "$filter"
}

step_sanitize() {
  need_gpu
  need compute-sanitizer "it comes with the CUDA toolkit"
  local suite tool
  for suite in Spmm Sddmm Sort Search Convert SparseProduct Stored Sums Indexing SolveTriangular \
    Optimizers RoundTrips; do
    part "memcheck-$suite" sanitized memcheck "$suite"
  done
  # These have the kernels with shared memory and barriers.
  for tool in synccheck racecheck; do
    for suite in Spmm Sddmm SolveTriangular; do part "$tool-$suite" sanitized "$tool" "$suite"; done
  done
  report_parts
}

step_bench() {
  need_gpu
  need python3 "the benchmark is a Python program"
  OMP_PROC_BIND=spread OMP_PLACES=threads PYTHONUNBUFFERED=1 \
    "$build/perf_tests/compare" "${matrices[@]}" --set gpu --out "$out"
}
