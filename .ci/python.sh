# shellcheck shell=bash disable=SC2154 # cache comes from common.sh
# The Python linters, and what the plotting script imports, in an environment of their own.

python_tools=$cache/python/bin

install_python_tools() {
  ! is_debian || install_packages python3-venv
  python3 -m venv "$cache/python"
  "$python_tools/pip" install --quiet --disable-pip-version-check \
    matplotlib==3.11.2 mypy==2.5.0 numpy==2.4.6 ruff==0.17.8 scipy==1.17.1 scipy-stubs==1.17.1.5
}
