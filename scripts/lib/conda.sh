# shellcheck shell=bash
# Packages from conda-forge. Source common.sh first.

# shellcheck disable=SC2034 # read by the scripts that source this file
mkl_version=2025.3.1

# install_conda PREFIX ARGUMENT...
install_conda() {
  local prefix=$1 conda
  shift
  [[ ! -e $prefix/.complete || $(<"$prefix/.complete") != "$*" ]] || return 0
  conda=$(type -P micromamba mamba conda | head -n 1) || true
  [[ -n $conda ]] || fail "this needs $* from conda-forge: install micromamba, mamba or conda"
  say "installing $* into $prefix"
  rm -rf "$prefix"
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/.complete"
}
