#pragma once

#include <string>

#include "backends/vulkan/driver.hpp"
#include "device/binder.hpp"
#include "shader/glsl.hpp"

namespace frit::vulkan {

struct DestroyDevice {
  void operator()(VkDevice device) const { vk().DestroyDevice(device, nullptr); }
};
using OwnedDevice = std::unique_ptr<std::remove_pointer_t<VkDevice>, DestroyDevice>;

/// What a physical device is and can do, as far as frit uses it.
struct Adapter {
  /// Those that frit can use, discrete GPUs first and software last. Throws if there are only others.
  static std::vector<Adapter> find_all();

  /// A logical device with one queue, and the features below.
  OwnedDevice open() const;
  std::string description() const;

  VkPhysicalDevice handle = nullptr;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties properties_1_1{};
  VkPhysicalDeviceVulkan12Properties properties_1_2{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;  ///< 0 if the queue has no timestamps.

  shader::GlslDevice glsl;
  bool has_f64 = false;
  /// Whether the size of its subgroups varies, so that a pipeline must ask for the target's.
  bool chooses_subgroup_size = false;
  device::BindingRules rules;
  device::Target target;
};

}  // namespace frit::vulkan
