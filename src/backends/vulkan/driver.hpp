#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

namespace frit::vulkan {

inline constexpr std::uint32_t api_version = VK_API_VERSION_1_2;

/// The loader, frit's instance, and the functions that the back end calls.
struct Driver {
  Driver();

  PFN_vkGetInstanceProcAddr get_function;
  VkInstance instance;

  /// Throws if the function is missing.
  PFN_vkVoidFunction find(const char* name) const;

// A function's member, type and symbol share one name, which only a macro can spell three ways.
#define FRIT_FUNCTION(name) PFN_vk##name name = reinterpret_cast<PFN_vk##name>(find("vk" #name))
  // NOLINTBEGIN(readability-identifier-naming)
  FRIT_FUNCTION(EnumeratePhysicalDevices);
  FRIT_FUNCTION(EnumerateDeviceExtensionProperties);
  FRIT_FUNCTION(GetPhysicalDeviceProperties);
  FRIT_FUNCTION(GetPhysicalDeviceProperties2);
  FRIT_FUNCTION(GetPhysicalDeviceFeatures2);
  FRIT_FUNCTION(GetPhysicalDeviceMemoryProperties);
  FRIT_FUNCTION(GetPhysicalDeviceQueueFamilyProperties);
  FRIT_FUNCTION(CreateDevice);
  FRIT_FUNCTION(DestroyDevice);
  FRIT_FUNCTION(GetDeviceQueue);
  FRIT_FUNCTION(AllocateMemory);
  FRIT_FUNCTION(FreeMemory);
  FRIT_FUNCTION(MapMemory);
  FRIT_FUNCTION(CreateBuffer);
  FRIT_FUNCTION(DestroyBuffer);
  FRIT_FUNCTION(GetBufferMemoryRequirements);
  FRIT_FUNCTION(BindBufferMemory);
  FRIT_FUNCTION(CreateShaderModule);
  FRIT_FUNCTION(DestroyShaderModule);
  FRIT_FUNCTION(CreateDescriptorSetLayout);
  FRIT_FUNCTION(DestroyDescriptorSetLayout);
  FRIT_FUNCTION(CreatePipelineLayout);
  FRIT_FUNCTION(DestroyPipelineLayout);
  FRIT_FUNCTION(CreatePipelineCache);
  FRIT_FUNCTION(DestroyPipelineCache);
  FRIT_FUNCTION(GetPipelineCacheData);
  FRIT_FUNCTION(CreateComputePipelines);
  FRIT_FUNCTION(DestroyPipeline);
  FRIT_FUNCTION(CreateDescriptorPool);
  FRIT_FUNCTION(DestroyDescriptorPool);
  FRIT_FUNCTION(ResetDescriptorPool);
  FRIT_FUNCTION(AllocateDescriptorSets);
  FRIT_FUNCTION(UpdateDescriptorSets);
  FRIT_FUNCTION(CreateCommandPool);
  FRIT_FUNCTION(DestroyCommandPool);
  FRIT_FUNCTION(ResetCommandPool);
  FRIT_FUNCTION(AllocateCommandBuffers);
  FRIT_FUNCTION(BeginCommandBuffer);
  FRIT_FUNCTION(EndCommandBuffer);
  FRIT_FUNCTION(CmdBindPipeline);
  FRIT_FUNCTION(CmdBindDescriptorSets);
  FRIT_FUNCTION(CmdDispatch);
  FRIT_FUNCTION(CmdCopyBuffer);
  FRIT_FUNCTION(CmdPipelineBarrier);
  FRIT_FUNCTION(CmdResetQueryPool);
  FRIT_FUNCTION(CmdWriteTimestamp);
  FRIT_FUNCTION(CreateQueryPool);
  FRIT_FUNCTION(DestroyQueryPool);
  FRIT_FUNCTION(GetQueryPoolResults);
  FRIT_FUNCTION(CreateSemaphore);
  FRIT_FUNCTION(DestroySemaphore);
  FRIT_FUNCTION(GetSemaphoreCounterValue);
  FRIT_FUNCTION(WaitSemaphores);
  FRIT_FUNCTION(QueueSubmit);
  // NOLINTEND(readability-identifier-naming)
#undef FRIT_FUNCTION
};

/// Opens the loader on first use. Throws an `Error` that says what is missing.
const Driver& vk();

bool is_out_of_memory(VkResult result);

/// Throws an `Error` if `result` is one. `action` completes "cannot ...".
void check(VkResult result, std::string_view action);

/// All that one of Vulkan's listing functions gives. `list` takes a count's address and an array.
template <class Item>
std::vector<Item> list_all(const auto& list) {
  std::uint32_t count = 0;
  list(&count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count);
  list(&count, items.data());
  items.resize(count);
  return items;
}

template <class Handle>
struct Destroy {
  void operator()(Handle handle) const { function(device, handle, nullptr); }

  VkDevice device;
  void (*function)(VkDevice, Handle, const VkAllocationCallbacks*);
};

/// An object of a device.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle>>;

/// Creates an object, given Vulkan's functions that create and destroy its kind.
template <class Handle, class Info>
Owned<Handle> create(VkDevice device,
                     VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                     void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*),
                     const std::type_identity_t<Info>& info, std::string_view action) {
  Handle handle = nullptr;
  check(make(device, &info, nullptr, &handle), action);
  return {handle, {device, destroy}};
}

}  // namespace frit::vulkan
