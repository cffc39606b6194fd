#include "runtime/languages.hpp"

#include <array>

#include "device/webgpu_target.hpp"
#include "frit/detail/message.hpp"
#include "shader/cuda.hpp"
#include "shader/glsl.hpp"
#include "shader/hip.hpp"
#include "shader/metal.hpp"
#include "shader/mlir.hpp"
#include "shader/opencl.hpp"
#include "shader/wgsl.hpp"

namespace frit::runtime {
namespace {

using Kernels = std::span<const kernel::Kernel>;

std::string print_ir(Kernels kernels) {
  std::string text;
  for (const kernel::Kernel& kernel : kernels) text += to_string(kernel) + '\n';
  return text;
}

template <const shader::Dialect& (*dialect)()>
std::string print_in(Kernels kernels) {
  return shader::print(dialect(), kernels);
}

// A GPU that converts f16 itself, and whose matrix units go unused.
device::Target plain_gpu(int subgroup_size, int max_workgroup, int shared_kilobytes, int max_buffers = 64) {
  return {.family = device::Target::Family::gpu,
          .features = {.f16_conversion = true},
          .max_buffers = max_buffers,
          .vector_bytes = kernel::widest_access,
          .subgroup_size = subgroup_size,
          .max_workgroup = max_workgroup,
          .multiprocessors = 32,
          .shared_bytes = std::int64_t{shared_kilobytes} << 10};
}

// Vulkan promises no size of subgroup, and lets `fma` round twice.
device::Target usual_vulkan_gpu() {
  device::Target target = plain_gpu(1, 1024, 32, 32);
  target.features = {.exact_fma = false, .relaxed_flex32 = true};
  return target;
}

constexpr auto languages = std::to_array<Language>({
    {"ir", "", print_ir, nullptr},
    {"mlir", "cpu", shader::print_mlir, [] { return device::host_target(); }},
    {"cuda", "cuda", print_in<shader::cuda_dialect>, [] { return device::cuda_target(); }},
    {"glsl", "vulkan", shader::print_glsl, usual_vulkan_gpu},
    {"hip", "", print_in<shader::hip_dialect>, [] { return plain_gpu(32, 1024, 64); }},
    {"metal", "", print_in<shader::metal_dialect>,
     [] { return plain_gpu(32, 1024, 32, shader::metal_buffers); }},
    {"opencl", "opencl", print_in<shader::opencl_dialect>, [] { return plain_gpu(1, 256, 32); }},
    {"wgsl", "webgpu", shader::print_wgsl, device::webgpu_target},
});

}  // namespace

const Language& find_language(std::string_view name) {
  std::string names;
  for (const Language& language : languages) {
    if (language.name == name) return language;
    names += detail::text(names.empty() ? "" : ", ", language.name);
  }
  detail::fail(ErrorKind::value, "explain: unknown target '", name, "'; the targets are ", names);
}

}  // namespace frit::runtime
