# shellcheck shell=bash
# Downloads Debian's source packages, from the mirror that this machine uses.

debian_release() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

debian_mirror() {
  apt-get indextargets --no-release-info --format "\$(RELEASE) \$(REPO_URI)" |
    awk -v release="$(debian_release)" '$1 == release && !found { print $2; found = 1 } END { exit !found }' ||
    fail "apt's configuration names no mirror for Debian '$(debian_release)'"
}

# download_sources FOLDER PACKAGE...
# It uses a private source list, which leaves the machine's own as it is.
download_sources() {
  local folder=$1 mirror release
  shift
  release=$(debian_release)
  mirror=$(debian_mirror)
  mkdir -p "$folder"/{lists/partial,cache,parts}
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" \
    >"$folder/sources.list"
  local apt=(apt-get -qq "-oDir::Etc::SourceList=$folder/sources.list"
    "-oDir::Etc::SourceParts=$folder/parts" "-oDir::State::Lists=$folder/lists"
    "-oDir::Cache=$folder/cache" "-oAPT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$folder" && "${apt[@]}" source --download-only "$@")
}
