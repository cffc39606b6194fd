#include "backends/vulkan/spirv.hpp"

#include <glslang/build_info.h>
#include <shaderc/shaderc.h>

#include <array>
#include <cstring>
#include <spirv/unified1/spirv.hpp>

#include "device/counters.hpp"
#include "device/disk_cache.hpp"
#include "frit/detail/message.hpp"

namespace frit::vulkan {
namespace {

using Words = std::vector<std::uint32_t>;
using Properties = VkPhysicalDeviceVulkan12Properties;

// Drivers optimise for themselves, so shaderc does not.
std::string run_shaderc(const std::string& source) {
  static shaderc_compiler* const compiler = shaderc_compiler_initialize();
  const std::unique_ptr<shaderc_compile_options, void (*)(shaderc_compile_options_t)> options(
      shaderc_compile_options_initialize(), shaderc_compile_options_release);
  shaderc_compile_options_set_target_env(options.get(), shaderc_target_env_vulkan,
                                         shaderc_env_version_vulkan_1_2);
  const std::unique_ptr<shaderc_compilation_result, void (*)(shaderc_compilation_result_t)> result(
      shaderc_compile_into_spv(compiler, source.data(), source.size(), shaderc_compute_shader, "kernel",
                               "main", options.get()),
      shaderc_result_release);
  if (!result) check(VK_ERROR_OUT_OF_HOST_MEMORY, "compile a kernel");
  if (shaderc_result_get_compilation_status(result.get()) != shaderc_compilation_status_success) {
    detail::fail(ErrorKind::device, "vulkan: cannot compile a kernel:\n",
                 shaderc_result_get_error_message(result.get()));
  }
  return {shaderc_result_get_bytes(result.get()), shaderc_result_get_length(result.get())};
}

/// A rule of IEEE 754 that a shader has only if it asks.
struct FloatControl {
  spv::Capability capability;
  spv::ExecutionMode mode;
  std::array<VkBool32 Properties::*, 3> is_offered;  // For 16, 32 and 64 bits.
};

constexpr auto float_controls = std::to_array<FloatControl>({
    {spv::CapabilitySignedZeroInfNanPreserve,
     spv::ExecutionModeSignedZeroInfNanPreserve,
     {&Properties::shaderSignedZeroInfNanPreserveFloat16, &Properties::shaderSignedZeroInfNanPreserveFloat32,
      &Properties::shaderSignedZeroInfNanPreserveFloat64}},
    {spv::CapabilityDenormPreserve,
     spv::ExecutionModeDenormPreserve,
     {&Properties::shaderDenormPreserveFloat16, &Properties::shaderDenormPreserveFloat32,
      &Properties::shaderDenormPreserveFloat64}},
    {spv::CapabilityRoundingModeRTE,
     spv::ExecutionModeRoundingModeRTE,
     {&Properties::shaderRoundingModeRTEFloat16, &Properties::shaderRoundingModeRTEFloat32,
      &Properties::shaderRoundingModeRTEFloat64}},
});

// GLSL has no words for these. A module starts with its capabilities, and has a mode for its workgroup's
// size.
void add_float_controls(Words& module, const Properties& properties) {
  constexpr int header_words = 5;
  const auto head = [](spv::Op opcode, std::uint32_t words) { return words << spv::WordCountShift | opcode; };
  auto place = module.begin() + header_words;
  while ((*place & spv::OpCodeMask) != spv::OpExecutionMode) place += *place >> spv::WordCountShift;
  const std::uint32_t entry_point = place[1];
  Words capabilities;
  Words modes;
  for (const FloatControl& control : float_controls) {
    const std::size_t before = modes.size();
    for (std::uint32_t width = 0; width < control.is_offered.size(); ++width) {
      if (properties.*control.is_offered[width] == VK_FALSE) continue;
      modes.insert(modes.end(), {head(spv::OpExecutionMode, 4), entry_point, control.mode, 16U << width});
    }
    if (modes.size() > before)
      capabilities.insert(capabilities.end(), {head(spv::OpCapability, 2), control.capability});
  }
  module.insert(place, modes.begin(), modes.end());
  module.insert(module.begin() + header_words, capabilities.begin(), capabilities.end());
}

}  // namespace

Words compile_to_spirv(const std::string& source, const Adapter& adapter) {
  const device::DiskCache cache("vulkan");
  const device::Digest key =
      device::digest(detail::text("SPIR-V for Vulkan 1.2 by glslang ", GLSLANG_VERSION_MAJOR, '.',
                                  GLSLANG_VERSION_MINOR, '.', GLSLANG_VERSION_PATCH, '\n', source));
  std::optional<std::string> bytes = cache.read(key);
  if (!bytes) {
    bytes = run_shaderc(source);
    ++device::counters().kernels_compiled;
    cache.write(key, *bytes);
  }
  Words module(bytes->size() / sizeof(std::uint32_t));
  std::memcpy(module.data(), bytes->data(), module.size() * sizeof(std::uint32_t));
  add_float_controls(module, adapter.properties_1_2);
  return module;
}

}  // namespace frit::vulkan
