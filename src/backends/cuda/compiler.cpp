#include "backends/cuda/compiler.hpp"

#include <array>
#include <memory>

#include "backends/cuda/driver.hpp"
#include "device/counters.hpp"
#include "device/disk_cache.hpp"

namespace frit::cuda {
namespace {

using detail::text;
using Program = struct OpaqueProgram*;

// Each function gives 0 for success.
struct Nvrtc {
  void* library;
  device::Symbol find(const char* name) const { return {library, name, oldest_release}; }

  // clang-format off
  int (*version)(int*, int*) = find("nvrtcVersion");
  const char* (*describe_error)(int) = find("nvrtcGetErrorString");
  int (*create)(Program*, const char*, const char*, int, const char* const*, const char* const*) =
      find("nvrtcCreateProgram");
  int (*destroy)(Program*) = find("nvrtcDestroyProgram");
  int (*compile)(Program, int, const char* const*) = find("nvrtcCompileProgram");
  int (*log_size)(Program, std::size_t*) = find("nvrtcGetProgramLogSize");
  int (*log)(Program, char*) = find("nvrtcGetProgramLog");
  int (*cubin_size)(Program, std::size_t*) = find("nvrtcGetCUBINSize");
  int (*cubin)(Program, char*) = find("nvrtcGetCUBIN");
  // clang-format on
};

void* open_nvrtc() {
  if (void* library = open_toolkit_library("libnvrtc")) return library;
  detail::fail(ErrorKind::device, "NVRTC is not installed: libnvrtc.so.", driver_major(),
               " is not on the library path, in $CUDA_HOME/lib64 or in /usr/local/cuda/lib64");
}

std::string read_output(Program program, int (*get_size)(Program, std::size_t*), int (*get)(Program, char*)) {
  std::size_t size = 0;
  if (get_size(program, &size) != 0) return {};
  std::string output(size, '\0');
  return get(program, output.data()) == 0 ? output : "";
}

std::string run_nvrtc(const Nvrtc& nvrtc, const std::string& source, const std::string& architecture) {
  const std::array options = {architecture.c_str(), "--std=c++17",     "--fmad=false",
                              "--ftz=false",        "--prec-div=true", "--prec-sqrt=true"};
  Program program = nullptr;
  int status = nvrtc.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program, nvrtc.destroy);
  if (status == 0) status = nvrtc.compile(program, options.size(), options.data());
  std::string cubin = status == 0 ? read_output(program, nvrtc.cubin_size, nvrtc.cubin) : "";
  if (cubin.empty()) {
    detail::fail(ErrorKind::device, "cuda: NVRTC cannot compile a kernel: ", nvrtc.describe_error(status),
                 '\n', read_output(program, nvrtc.log_size, nvrtc.log).c_str());
  }
  return cubin;
}

}  // namespace

Compiler::Compiler() : library_(open_nvrtc()) {
  int major = 0;
  int minor = 0;
  Nvrtc{library_}.version(&major, &minor);
  version_ = text(major, '.', minor);
}

std::string Compiler::compile(const std::string& source, int compute_capability) const {
  // Hopper's own instructions need the "a".
  const std::string architecture =
      text("--gpu-architecture=sm_", compute_capability, compute_capability == 90 ? "a" : "");
  const device::DiskCache cache("cuda");
  const device::Digest key = device::digest(text(version_, ' ', architecture, '\n', source));
  if (std::optional<std::string> cubin = cache.read(key)) return std::move(*cubin);
  std::string cubin = run_nvrtc({library_}, source, architecture);
  ++device::counters().kernels_compiled;
  cache.write(key, cubin);
  return cubin;
}

}  // namespace frit::cuda
