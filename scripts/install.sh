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

# apt_install_for COMMAND[:PACKAGE]...
# Installs the packages of the commands that are not on PATH.
apt_install_for() {
  local one packages=()
  for one; do command -v "${one%:*}" >/dev/null || packages+=("${one#*:}"); done
  apt_install "${packages[@]}"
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

# unpack_packages FOLDER PACKAGE...
unpack_packages() {
  local folder=$1 package
  shift
  command -v apt-get >/dev/null || fail "install what Debian 12 calls $*, then run this again"
  echo "Unpacking into $folder: $*"
  rm -rf "$folder"
  mkdir -p "$folder"
  (cd "$folder" && apt-get download --quiet=2 --option APT::Sandbox::User=root "$@")
  for package in "$folder"/*.deb; do dpkg --extract "$package" "$folder"; done
}

support=target/release/berth-support
# The default LLVM.
# shellcheck disable=SC2034
llvm=$wheels/llvm
# The preferred one is first.
supported_llvms=(22 19)

# major_of PREFIX
major_of() {
  "$1/bin/llvm-config" --version 2>/dev/null | cut -d. -f1 || true
}

# The LLVMs that set-up builds for.
llvm_versions() {
  local version
  for version in "${supported_llvms[@]}"; do
    [[ ! -e $wheels/llvm-$version.prefix || ! -e $support/$version/llvm ]] || echo "$version"
  done
}

# Cargo's options for every package but the plugins of other LLVMs.
cargo_workspace() {
  local version
  echo --workspace
  for version in "${supported_llvms[@]}"; do
    [[ $(llvm_versions) == *"$version"* ]] || echo "--exclude=berth-llvm$version"
  done
}

# make_for VERSION FOLDER ARGUMENT...
make_for() {
  local root
  root=$(realpath --relative-to="$2" .)
  make --silent --jobs="$(nproc)" MAJOR="$1" LLVM="$root/$support/$1/llvm" \
    COMPILER="$root/target/toolchain/llvm-$1.prefix" -C "${@:2}"
}

install_test_tools() {
  local version
  for version in $(llvm_versions); do
    [[ -x $support/$version/llvm/bin/FileCheck || -x $support/$version/llvm/libexec/llvm/FileCheck ]] ||
      apt_install "llvm-$version-tools"
  done
  apt_install_for gfortran
  [[ -d /usr/include/eigen3 ]] || apt_install libeigen3-dev
  pip_install lit lit==18.1.8
}

# LLVM's own offload runtime, for the test of the plugin alone. Debian's packages exclude each other.
unpack_offload_runtime() {
  local folder=$wheels/offload-$1 packages=("liboffload-$1")
  [[ ! -e $folder/libomptarget.so ]] || return 0
  (($1 > 19)) || packages=("libomp5-$1" "libomp-$1-dev")
  unpack_packages "$folder" "${packages[@]}"
  cp "$folder/usr/lib/llvm-$1/lib/"libomptarget.* "$folder"
  ln -sfr "$folder/libomptarget.so.$1."* "$folder/libomptarget.so"
}

lit() {
  PYTHONPATH=$wheels/lit python3 "$wheels/lit/bin/lit" "$@"
}
