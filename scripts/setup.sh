# shellcheck shell=bash
# Installs what ./dev needs: system packages, and a Python virtual environment outside the checkout.

state=${XDG_CACHE_HOME:-$HOME/.cache}/frit-dev
venv=${FRIT_VENV:-$state/venv}
python=$venv/bin/python
conda=$state/conda
mlx=$state/mlx
bare_root=$state/bare-root

# What needs it, the Debian and Ubuntu package, and how to tell on another system that it is there.
packages="
program  g++                   has_command c++
program  cmake                 has_command cmake
program  ninja-build           has_command ninja
program  ccache                true
program  lld-19                true
program  llvm-19-dev           has_llvm_header llvm/IR/Module.h
program  libmlir-19-dev        has_llvm_header mlir/IR/Builders.h
program  mlir-19-tools         true
program  libzstd-dev           has_header zstd.h
program  zlib1g-dev            has_header zlib.h
program  nlohmann-json3-dev    has_header nlohmann/json.hpp
program  libcli11-dev          has_header CLI/CLI.hpp
program  libpcre2-dev          has_header pcre2.h
program  libutf8proc-dev       has_header utf8proc.h
program  libprotobuf-dev       has_header google/protobuf/message_lite.h
program  protobuf-compiler     has_command protoc
program  libjpeg-dev           has_header jpeglib.h
program  libpng-dev            has_header png.h
program  libcurl4-openssl-dev  has_header curl/curl.h
program  libssl-dev            has_header openssl/evp.h
program  opencl-c-headers      true
program  ocl-icd-libopencl1    true
program  libvulkan-dev         true
program  libshaderc-dev        true
program  glslang-dev           true
program  spirv-headers         true
program  spirv-tools           true
program  mesa-vulkan-drivers   true
program  ca-certificates       true
test     libopenmpi-dev        has_command mpicxx
test     openmpi-bin           has_command mpirun
test     libgtest-dev          has_header gtest/gtest.h
test     libgmock-dev          has_header gmock/gmock.h
test     dataset-fashion-mnist has_file /usr/share/datasets/fashion-mnist
test     libopenblas0-pthread  true
test     pocl-opencl-icd       true
test     hipcc                 true
test     libamdhip64-dev       true
test     rocm-device-libs      true
test     qemu-user             true
test     clang-19              true
test     glslang-tools         true
test     vulkan-validationlayers true
test     python3-venv          has_command python3
test     python3-dev           has_command python3-config
fuzz     libclang-rt-19-dev    has_command clang++-19
fuzz     llvm-19               has_command llvm-symbolizer-19
package  dpkg-dev              has_command dpkg-shlibdeps
package  git                   has_command git
package  make                  has_command make
bare     debootstrap           has_command debootstrap
lint     clang-format-19       has_command clang-format-19
lint     clang-tidy-19         has_command clang-tidy-19
lint     libclang-19-dev       true
portable cmake                 has_command cmake
portable ninja-build           has_command ninja
portable ccache                true
portable clang-19              has_command clang++-19
portable lld-19                has_command ld.lld-19
portable qemu-user             has_command qemu-aarch64
portable googletest            has_file /usr/src/googletest/CMakeLists.txt
portable libc6-dev-arm64-cross has_file /usr/aarch64-linux-gnu/include/stdio.h
portable libgcc-12-dev-arm64-cross has_file /usr/lib/gcc-cross/aarch64-linux-gnu
"

# The same for macOS, as Homebrew's formulas. The compiler, curl and zlib come with Apple's command-line tools.
formulas="
program  cmake ninja ccache llvm@19 zstd nlohmann-json cli11 pcre2 utf8proc protobuf jpeg-turbo libpng openssl@3
test     googletest open-mpi python@3.13
lint     llvm@19
"

if [[ $OSTYPE == darwin* ]]; then
  preset=macos system_python=python3.13 library_suffix=dylib
else
  preset=default system_python=python3 library_suffix=so
fi

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

has_command() { command -v "$1" >/dev/null; }

has_file() { [[ -e $1 ]]; }

has_header() { printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CXX:-c++}" -E -x c++ - &>/dev/null; }

has_llvm_header() {
  local config
  for config in llvm-config-19 llvm-config; do
    [[ $("$config" --version 2>/dev/null) == 19.* && -f $("$config" --includedir)/$1 ]] && return
  done
  return 1
}

has_package() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }

# Whether this system's archive has every package above: Debian 12 or later, or Ubuntu 24.04 or later.
can_install() (
  # shellcheck disable=SC1091
  source /etc/os-release 2>/dev/null || exit 1
  version=${VERSION_ID:-99} # Debian's testing and unstable have none.
  [[ ${ID:-} == debian && ${version%%.*} -ge 12 || ${ID:-} == ubuntu && ${version%%.*} -ge 24 ]]
)

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    has_command sudo || die "sudo is missing; run this as root: $*"
    sudo "$@"
  fi
}

install_formulas() {
  has_command brew || die "install Homebrew, then run again"
  local missing=() group names name installed
  installed=$(brew list --formula -1)
  while read -r group names; do
    [[ -n $group && " $* " == *" $group "* ]] || continue
    for name in $names; do grep -qxF "$name" <<<"$installed" || missing+=("$name"); done
  done <<<"$formulas"
  ((${#missing[@]})) || return 0
  say "Installing with Homebrew: ${missing[*]}"
  brew install --quiet "${missing[@]}" >&2
}

# The command for one of clang 19's tools. Homebrew keeps them off the path.
clang_tool() {
  if [[ $preset == macos ]]; then echo "$(brew --prefix llvm@19)/bin/$1"; else echo "$1-19"; fi
}

# The cores that this process may use.
cores() { nproc 2>/dev/null || getconf _NPROCESSORS_ONLN; }

# Installs the missing packages of the given groups or, on another system, names them and stops.
install_packages() {
  if [[ $preset == macos ]]; then
    install_formulas "$@"
    return
  fi
  local missing=() installs=false group package probe argument
  can_install && installs=true
  while read -r group package probe argument; do
    [[ -n $group && " $* " == *" $group "* ]] || continue
    if $installs; then has_package "$package"; else "$probe" "$argument"; fi || missing+=("$package")
  done <<<"$packages"
  ((${#missing[@]})) || return 0
  $installs || die "install this system's equivalent of these Debian packages, then run again: ${missing[*]}"
  say "Installing with apt-get: ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# Installs requirements/NAME.txt for each name, unless that very file was installed before.
install_requirements() {
  if [[ ! -x $venv/bin/pip ]] || ! "$python" -c '' 2>/dev/null; then
    say "Making a Python virtual environment in $venv"
    "$system_python" -m venv "$venv"
  fi
  local name
  for name; do
    cmp -s "requirements/$name.txt" "$venv/$name.installed" && continue
    say "Installing requirements/$name.txt in $venv"
    "$python" -m pip install --quiet --no-compile --disable-pip-version-check -r "requirements/$name.txt" >&2
    cp "requirements/$name.txt" "$venv/$name.installed"
  done
}

# Installs wgpu-native, which Debian lacks, from conda-forge. Without it all but the webgpu back end is built.
install_wgpu() {
  [[ -f $conda/include/wgpu.h && -f $conda/include/webgpu.h && -f $conda/lib/libwgpu_native.$library_suffix ]] && return
  local command=(micromamba create --quiet --yes --prefix "$conda" --override-channels --channel conda-forge
    'wgpu-native=27' webgpu-headers)
  if has_command micromamba; then
    say "Installing wgpu-native in $conda"
    "${command[@]}" >&2 && return
  fi
  say "Building without the webgpu back end. To have it, install micromamba and run: ${command[*]}"
}

# Installs MLX from conda-forge. Without it all but the mlx back end is built.
install_mlx() {
  [[ -f $mlx/installed ]] && return
  local command=(micromamba create --quiet --yes --prefix "$mlx" --override-channels --channel conda-forge
    'mlx=0.31.1')
  if [[ ! -f $mlx/include/mlx/mlx.h ]]; then
    if ! { has_command micromamba && say "Installing MLX in $mlx" && "${command[@]}" >&2; }; then
      say "Building without the mlx back end. To have it, install micromamba and run: ${command[*]}"
      return
    fi
  fi
  # It takes two functions from a libstdc++ newer than GCC 12's. src/backends/mlx/old_libstdcxx.cpp has both.
  if [[ -f $mlx/lib/libmlx.so ]]; then
    "$python" scripts/weaken_versions.py "$mlx/lib/libmlx.so" GLIBCXX_3.4.31 CXXABI_1.3.15
  fi
  touch "$mlx/installed"
}

# Makes the least system of this release that has Python, in which the packages are tried.
install_bare_root() (
  [[ -d $bare_root ]] && exit
  install_packages bare
  say "Making a bare system in $bare_root"
  # shellcheck disable=SC1091
  source /etc/os-release
  rm -rf "$bare_root.part"
  debootstrap --variant=minbase --include=python3 "$VERSION_CODENAME" "$bare_root.part" >/dev/null
  mv "$bare_root.part" "$bare_root"
)

# Unpacks Debian's libc++ for arm64 into $state. Installing it would add an architecture to the whole system.
install_arm_libcxx() (
  [[ -d $state/arm64 ]] && exit
  say "Unpacking libc++ for arm64 in $state/arm64"
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir -p "$state" "$scratch/lists/partial"
  cd "$scratch" || exit
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State::Lists=$scratch/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$scratch")
  "${apt[@]}" update >&2
  "${apt[@]}" download libc++{1-19,-19-dev} libc++abi{1-19,-19-dev} libunwind-19{,-dev} >&2
  for package in *.deb; do dpkg-deb --extract "$package" arm64; done
  mv arm64 "$state"
)
