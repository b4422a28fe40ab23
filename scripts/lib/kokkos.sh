# shellcheck shell=bash disable=SC2154 # cache and jobs come from common.sh
# Builds Kokkos and Kokkos Kernels 3.4.01 from Debian's source package of Trilinos.

archive=trilinos_13.2.0.orig.tar.gz
archive_sha256=0ddb47784ba7b8a6b9a07a4822b33be508feb4ccd54301b2a5d10c9e54524b90

archive_is_sound() { sha256sum --status --check - <<<"$archive_sha256  $1" 2>/dev/null; }

# Downloads through a private source list, which leaves the machine's own as it is.
fetch_archive() {
  local work=$1 mirror release
  archive_is_sound "$cache/$archive" && return
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  mirror=$(apt-get indextargets --no-release-info --format "\$(RELEASE) \$(REPO_URI)" |
    awk -v release="$release" '$1 == release && !found { print $2; found = 1 }')
  [[ -n $mirror ]] || fail "apt's configuration names no mirror for Debian '$release'"
  mkdir -p "$work"/apt/{lists/partial,cache,parts}
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" \
    >"$work/apt/sources.list"
  local apt=(apt-get -qq "-oDir::Etc::SourceList=$work/apt/sources.list"
    "-oDir::Etc::SourceParts=$work/apt/parts" "-oDir::State::Lists=$work/apt/lists"
    "-oDir::Cache=$work/apt/cache" "-oAPT::Sandbox::User=$(id -un)")
  say "downloading Debian's source package trilinos (166 MB)"
  "${apt[@]}" update
  (cd "$work/apt" && "${apt[@]}" source --download-only trilinos)
  archive_is_sound "$work/apt/$archive" ||
    fail "Debian '$release' does not offer the expected $archive; install Kokkos and Kokkos Kernels and set CMAKE_PREFIX_PATH"
  mv "$work/apt/$archive" "$cache/$archive"
}

# edit FILE SED_EXPRESSION, where changing nothing is an error
edit() {
  local before
  before=$(cksum <"$1")
  sed -i "$2" "$1"
  [[ $(cksum <"$1") != "$before" ]] || fail "could not apply '$2' to $1"
}

# Kokkos 3.4 predates CUDA 13 and every GPU after Ampere.
adapt_to_cuda() {
  local kokkos=$1 architecture=$2
  edit "$kokkos/bin/nvcc_wrapper" "s/^default_arch=.*/default_arch=\"$architecture\"/"
  edit "$kokkos/core/src/Cuda/Kokkos_Cuda_Half.hpp" 's/^#if (CUDA_VERSION < 11100)/#if 1/'
  edit "$kokkos/cmake/kokkos_arch.cmake" "s/^CHECK_CUDA_ARCH(AMPERE80 .*/CHECK_CUDA_ARCH(AMPERE80 $architecture)/"
  if (($(nvcc --version | sed -n 's/.*release \([0-9]*\).*/\1/p') >= 13)); then
    edit "$kokkos/core/src/Cuda/Kokkos_CudaSpace.cpp" \
      's/(ptr, bytes, space.cuda_device(),/(ptr, bytes, cudaMemLocation{cudaMemLocationTypeDevice, space.cuda_device()}, 0,/'
  fi
}

# build_kokkos PREFIX [CUDA_ARCHITECTURE]
build_kokkos() {
  local prefix=$1 architecture=${2:-} work=$1.work kokkos_options=()
  local options=(-G Ninja -DCMAKE_BUILD_TYPE=Release "-DCMAKE_INSTALL_PREFIX=$prefix"
    -DCMAKE_CXX_STANDARD=17 -DCMAKE_CXX_EXTENSIONS=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON)
  rm -rf "$work" "$prefix"
  mkdir -p "$work"
  fetch_archive "$work"
  say "building Kokkos and Kokkos Kernels 3.4.01 into $prefix (log: $work/log)"
  tar -xzf "$cache/$archive" -C "$work" --strip-components=2 --wildcards \
    '*/packages/kokkos/*' '*/packages/kokkos-kernels/*'
  if [[ -n $architecture ]]; then
    adapt_to_cuda "$work/kokkos" "$architecture"
    install -D "$work/kokkos/bin/nvcc_wrapper" "$prefix/bin/nvcc_wrapper"
    options+=("-DCMAKE_CXX_COMPILER=$prefix/bin/nvcc_wrapper")
    kokkos_options=(-DKokkos_ENABLE_CUDA=ON -DKokkos_ENABLE_CUDA_LAMBDA=ON -DKokkos_ARCH_AMPERE80=ON)
  fi
  {
    cmake -S "$work/kokkos" -B "$work/build-kokkos" "${options[@]}" "${kokkos_options[@]}" \
      -DKokkos_ENABLE_OPENMP=ON -DKokkos_ENABLE_SERIAL=ON &&
      cmake --build "$work/build-kokkos" --parallel "$jobs" --target install &&
      cmake -S "$work/kokkos-kernels" -B "$work/build-kernels" "${options[@]}" \
        "-DKokkos_ROOT=$prefix" -DKokkosKernels_ADD_DEFAULT_ETI=OFF \
        -DKokkosKernels_ENABLE_TPL_BLAS=ON -DBLAS_LIBRARIES=openblas \
        -DKokkosKernels_ENABLE_TPL_CUBLAS=OFF -DKokkosKernels_ENABLE_TPL_CUSPARSE=OFF &&
      cmake --build "$work/build-kernels" --parallel "$jobs" --target install
  } >"$work/log" 2>&1 || {
    tail -n 30 "$work/log" >&2
    fail "building Kokkos failed; the whole log is $work/log"
  }
  rm -rf "$work"
  touch "$prefix/.complete"
}
