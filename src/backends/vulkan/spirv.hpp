#pragma once

#include <string>

#include "backends/vulkan/adapter.hpp"

namespace frit::vulkan {

/// A GLSL compute shader as SPIR-V, from the disk cache or from shaderc. It asks for as much of IEEE 754 as
/// `adapter` offers.
std::vector<std::uint32_t> compile_to_spirv(const std::string& source, const Adapter& adapter);

}  // namespace frit::vulkan
