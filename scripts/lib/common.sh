# shellcheck shell=bash
# Shared by the scripts: the checkout, the cache, system packages and building a preset.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # read by the scripts that source this file
cache=${SPADIX_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/spadix}
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root} # checkouts in other folders share the cache

say() { printf 'spadix: %s\n' "$*" >&2; }
fail() {
  say "$*"
  exit 1
}

is_debian() { grep -qsx 'ID=debian' /etc/os-release; }

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "ask an administrator to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing Debian packages: ${missing[*]}"
  # An unreachable third-party source fails the update, yet leaves Debian's own lists usable.
  "${as_root[@]}" apt-get update -qq >&2 || say "apt-get update reported errors; going on"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# configure_preset PRESET PREFIX [CMAKE_ARGUMENT...]
configure_preset() {
  local preset=$1 prefix=$2 launcher=
  shift 2
  launcher=$(command -v ccache || true)
  cmake -S "$root" --preset "$preset" --log-level=WARNING "-DCMAKE_PREFIX_PATH=$prefix" \
    "-DCMAKE_CXX_COMPILER_LAUNCHER=$launcher" "$@" >/dev/null
}

# build_preset PRESET [TARGET...]
build_preset() {
  local preset=$1
  shift
  cmake --build "$root/build/$preset" --parallel "$jobs" --target "${@:-all}" >&2
}
