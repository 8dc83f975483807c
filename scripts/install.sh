# shellcheck shell=bash
# Functions for the scripts that install things. They run in the repository's root.

# Python packages go here, each group in a folder of its own.
wheels=$PWD/target/toolchain

fail() {
  echo "${0##*/}: error: $*" >&2
  exit 1
}

apt_install() {
  (($#)) || return 0
  command -v apt-get >/dev/null || fail "install what Debian 12 calls $*, then run this again"
  local as_root=()
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install $*"
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt-get: $*"
  "${as_root[@]}" apt-get update --quiet=2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet=2 --yes --no-install-recommends "$@"
}

# pip_install GROUP REQUIREMENT...
pip_install() {
  local folder=$wheels/$1
  shift
  [[ $(cat "$folder/requirements" 2>/dev/null) != "$*" ]] || return 0
  python3 -m pip --version &>/dev/null || apt_install python3-pip ca-certificates
  echo "Installing with pip into $folder: $*"
  rm -rf "$folder"
  PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check \
    --target "$folder" "$@"
  echo "$*" >"$folder/requirements"
}

llvm=$wheels/llvm

install_test_tools() {
  [[ -x $llvm/bin/FileCheck ]] || apt_install llvm-22-tools
  command -v gfortran >/dev/null || apt_install gfortran
  pip_install lit lit==18.1.8
}

lit() {
  PYTHONPATH=$wheels/lit python3 "$wheels/lit/bin/lit" "$@"
}
