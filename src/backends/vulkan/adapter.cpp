#include "backends/vulkan/adapter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "device/resources.hpp"
#include "frit/detail/message.hpp"

namespace frit::vulkan {
namespace {

using detail::text;

constexpr const char* size_control_extension = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
// llvmpipe ends every loop of a thread once they have taken this many steps together.
constexpr std::int64_t llvmpipe_loop_steps = 65535;

struct Kind {
  VkPhysicalDeviceType type;
  int multiprocessors;  // Vulkan does not tell, so this is a usual number. 0 stands for the host's cores.
};

// In order of preference.
constexpr auto kinds = std::to_array<Kind>({
    {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, 48},
    {VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, 8},
    {VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, 16},
    {VK_PHYSICAL_DEVICE_TYPE_OTHER, 16},
    {VK_PHYSICAL_DEVICE_TYPE_CPU, 0},
});

const Kind* kind_of(const Adapter& adapter) {
  return std::ranges::find(kinds.begin(), kinds.end() - 1, adapter.properties.deviceType, &Kind::type);
}

/// The features that frit asks about and switches on, chained for Vulkan.
struct Features {
  explicit Features(bool has_size_control) {
    if (has_size_control) of_1_2.pNext = &size_control;
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT size_control{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT};
  VkPhysicalDeviceVulkan12Features of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &of_1_2};
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &of_1_1};
};

bool has_extension(VkPhysicalDevice handle, std::string_view name) {
  const auto extensions = list_all<VkExtensionProperties>(
      [&](auto... list) { vk().EnumerateDeviceExtensionProperties(handle, nullptr, list...); });
  return std::ranges::any_of(extensions,
                             [&](const auto& extension) { return extension.extensionName == name; });
}

// A family that does no graphics does not wait for the display's work.
bool choose_queue_family(Adapter& adapter) {
  const auto families = list_all<VkQueueFamilyProperties>(
      [&](auto... list) { vk().GetPhysicalDeviceQueueFamilyProperties(adapter.handle, list...); });
  bool found = false;
  for (std::uint32_t i = 0; i < families.size(); ++i) {
    const VkQueueFlags flags = families[i].queueFlags;
    if ((flags & VK_QUEUE_COMPUTE_BIT) == 0 || (found && (flags & VK_QUEUE_GRAPHICS_BIT) != 0)) continue;
    found = true;
    adapter.queue_family = i;
    adapter.timestamp_bits = families[i].timestampValidBits;
  }
  return found;
}

void read_limits(Adapter& adapter) {
  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  device::Target& target = adapter.target;
  target.family = device::Target::Family::gpu;
  target.is_software = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  target.multiprocessors = target.is_software ? device::usable_cores() : kind_of(adapter)->multiprocessors;
  target.max_buffers = static_cast<int>(
      std::min({static_cast<std::uint32_t>(target.max_buffers), limits.maxPerStageDescriptorStorageBuffers,
                limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources - 1}));
  target.max_workgroup = static_cast<int>(
      std::bit_floor(std::min({static_cast<std::uint32_t>(target.max_workgroup),
                               limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]})));
  target.shared_bytes = limits.maxComputeSharedMemorySize;
  target.binding_bytes = device::window_bytes_within(limits.maxStorageBufferRange);
  if (adapter.properties_1_2.driverID == VK_DRIVER_ID_MESA_LLVMPIPE)
    target.max_loop_steps = llvmpipe_loop_steps;
  adapter.rules = {target.binding_bytes, target.max_buffers, limits.maxComputeWorkGroupCount[0]};
}

void read_types(Adapter& adapter, const Features& features) {
  const VkPhysicalDeviceFeatures& basic = features.all.features;
  const VkPhysicalDeviceVulkan12Properties& floats = adapter.properties_1_2;
  adapter.glsl.wide_integers = basic.shaderInt64;
  adapter.glsl.small_integers = basic.shaderInt16 && features.of_1_2.shaderInt8 &&
                                features.of_1_1.storageBuffer16BitAccess &&
                                features.of_1_2.storageBuffer8BitAccess;
  adapter.glsl.exact_division = adapter.target.is_software;  // Vulkan asks for no more than 2.5 ulp.
  adapter.has_f64 = basic.shaderFloat64 && basic.shaderInt64;
  adapter.target.features = {.f16_conversion = adapter.glsl.small_integers && features.of_1_2.shaderFloat16 &&
                                               floats.shaderRoundingModeRTEFloat16 &&
                                               floats.shaderDenormPreserveFloat16 &&
                                               floats.shaderSignedZeroInfNanPreserveFloat16,
                             .exact_fma = false,  // Vulkan lets it round twice.
                             .relaxed_flex32 = true};
}

// Without the extension, a shader's subgroups may be smaller than the device says, or partly idle.
void read_subgroups(Adapter& adapter, const Features& features,
                    const VkPhysicalDeviceSubgroupSizeControlPropertiesEXT& sizes) {
  constexpr std::uint32_t preferred_size = 32;
  device::Target& target = adapter.target;
  const bool varies = sizes.minSubgroupSize != sizes.maxSubgroupSize;
  const bool can_choose = features.size_control.subgroupSizeControl &&
                          (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const bool shuffles =
      (adapter.properties_1_1.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0;
  target.subgroup_size = 1;
  if (!shuffles || !features.size_control.computeFullSubgroups || (varies && !can_choose)) return;
  const std::uint32_t size = std::clamp(preferred_size, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  target.subgroup_size = static_cast<int>(size);
  adapter.chooses_subgroup_size = varies;
  if (varies) {
    const std::uint64_t most = std::bit_floor(std::uint64_t{size} * sizes.maxComputeWorkgroupSubgroups);
    target.max_workgroup = static_cast<int>(std::min<std::uint64_t>(target.max_workgroup, most));
  }
}

std::optional<Adapter> read_adapter(VkPhysicalDevice handle) {
  Adapter adapter{handle};
  vk().GetPhysicalDeviceProperties(handle, &adapter.properties);
  if (adapter.properties.apiVersion < api_version || !choose_queue_family(adapter)) return {};
  vk().GetPhysicalDeviceMemoryProperties(handle, &adapter.memory);

  const bool has_size_control = has_extension(handle, size_control_extension);
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  adapter.properties_1_2 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES,
                            has_size_control ? &sizes : nullptr};
  adapter.properties_1_1 = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &adapter.properties_1_2};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         &adapter.properties_1_1};
  vk().GetPhysicalDeviceProperties2(handle, &properties);
  adapter.properties_1_1.pNext = adapter.properties_1_2.pNext = nullptr;
  Features features(has_size_control);
  vk().GetPhysicalDeviceFeatures2(handle, &features.all);

  read_limits(adapter);
  read_types(adapter, features);
  read_subgroups(adapter, features, sizes);
  return adapter;
}

}  // namespace

std::vector<Adapter> Adapter::find_all() {
  const auto handles = list_all<VkPhysicalDevice>(
      [](auto... list) { check(vk().EnumeratePhysicalDevices(vk().instance, list...), "list the devices"); });
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : handles) {
    if (const std::optional<Adapter> adapter = read_adapter(handle)) adapters.push_back(*adapter);
  }
  if (adapters.empty() && !handles.empty()) {
    detail::fail(ErrorKind::device, "no device has Vulkan 1.2 and a queue that computes");
  }
  std::ranges::stable_sort(adapters, {}, kind_of);
  return adapters;
}

OwnedDevice Adapter::open() const {
  const bool has_subgroups = target.subgroup_size > 1;
  Features features(has_subgroups);
  features.all.features.shaderInt64 = glsl.wide_integers;
  features.all.features.shaderFloat64 = has_f64;
  features.all.features.shaderInt16 = features.of_1_2.shaderInt8 = glsl.small_integers;
  features.of_1_1.storageBuffer16BitAccess = features.of_1_2.storageBuffer8BitAccess = glsl.small_integers;
  features.of_1_2.shaderFloat16 = target.features.f16_conversion;
  features.of_1_2.timelineSemaphore = VK_TRUE;
  features.size_control.subgroupSizeControl = chooses_subgroup_size;
  features.size_control.computeFullSubgroups = VK_TRUE;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.all,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = has_subgroups ? 1U : 0U,
                                .ppEnabledExtensionNames = &size_control_extension};
  VkDevice device = nullptr;
  check(vk().CreateDevice(handle, &info, nullptr, &device), "open the device");
  return OwnedDevice(device);
}

std::string Adapter::description() const {
  return text(properties.deviceName, ", Vulkan ", VK_API_VERSION_MAJOR(properties.apiVersion), '.',
              VK_API_VERSION_MINOR(properties.apiVersion), ", ", properties_1_2.driverInfo,
              target.is_software ? ", running on the CPU" : "");
}

}  // namespace frit::vulkan
