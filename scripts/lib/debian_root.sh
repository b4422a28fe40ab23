# shellcheck shell=bash
# A small Debian of another release in a folder, for packages that this one lacks. It needs root.

# create_root FOLDER SUITE
create_root() {
  local folder=$1 suite=$2 mirror
  [[ ! -e $folder/.complete ]] || return 0
  install_packages debootstrap
  mirror=$(debian_mirror)
  say "setting up Debian $suite in $folder"
  rm -rf --one-file-system "$folder"
  mkdir -p "$folder"
  unshare --mount debootstrap --variant=minbase unstable "$folder" "$mirror" >&2
  [[ $suite == unstable ]] || echo "deb $mirror $suite main" >"$folder/etc/apt/sources.list.d/$suite.list"
  apt-config dump Acquire::Check-Valid-Until Acquire::http::Proxy >"$folder/etc/apt/apt.conf.d/host"
  touch "$folder/.complete"
}

# in_root FOLDER [SHARED_FOLDER...] -- COMMAND...
# The shared folders are read-only, under their own names. The mounts, and any process that the
# command starts, end with it.
in_root() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount --pid --kill-child bash -euc '
    folder=$1
    shift
    mount -t proc proc "$folder/proc"
    mount -t sysfs -o ro sysfs "$folder/sys"
    mount --mkdir -t tmpfs tmpfs "$folder/dev/shm"
    mount --bind -o ro /etc/hosts "$(touch "$folder/etc/hosts" && echo "$_")"
    while [[ $1 != -- ]]; do
      mount --mkdir --bind -o ro "$1" "$folder$1"
      shift
    done
    exec chroot "$folder" "${@:2}"' in_root "$@"
}

# install_in_root FOLDER APT_ARGUMENT...
install_in_root() {
  local folder=$1
  shift
  in_root "$folder" -- apt-get update -qq >&2
  in_root "$folder" -- env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >/dev/null
}
