// Stands between frit and Vulkan's loader. Every device looks like a discrete GPU, so that its memory is
// staged and its kernels are a real GPU's. With STAND_IN_MODEST set it also lacks all that is optional, and
// has limits low enough for small tensors to pass them. Tests count calls and make them fail through the
// functions at the end.

#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <string_view>

namespace {

bool is_modest() { return std::getenv("STAND_IN_MODEST") != nullptr; }

struct Hook {
  PFN_vkVoidFunction replacement;
  PFN_vkVoidFunction real = nullptr;
  std::atomic<int> calls = 0;
  std::atomic<VkResult> failure = VK_SUCCESS;
};

Hook* find_hook(std::string_view name);

template <class Function>
Function real(std::string_view name) {
  return reinterpret_cast<Function>(find_hook(name)->real);
}

template <class Function>
VkResult pass_on(std::string_view name, auto... arguments) {
  Hook& hook = *find_hook(name);
  ++hook.calls;
  return hook.failure != VK_SUCCESS ? hook.failure.load() : real<Function>(name)(arguments...);
}

template <class Part>
Part* find_part(void* chain, VkStructureType type) {
  auto* part = static_cast<VkBaseOutStructure*>(chain);
  while (part != nullptr && part->sType != type) part = part->pNext;
  return reinterpret_cast<Part*>(part);
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  real<PFN_vkGetPhysicalDeviceProperties>("vkGetPhysicalDeviceProperties")(device, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (!is_modest()) return;
  VkPhysicalDeviceLimits& limits = properties->limits;
  limits.maxStorageBufferRange = 1 << 20;
  limits.maxPerStageDescriptorStorageBuffers = 16;
  limits.maxComputeWorkGroupCount[0] = 100;
  limits.maxComputeWorkGroupInvocations = 256;
  limits.maxComputeSharedMemorySize = 16 << 10;
}

void get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  real<PFN_vkGetPhysicalDeviceFeatures2>("vkGetPhysicalDeviceFeatures2")(device, features);
  if (!is_modest()) return;
  features->features.shaderInt16 = features->features.shaderInt64 = features->features.shaderFloat64 =
      VK_FALSE;
  auto* sizes = find_part<VkPhysicalDeviceSubgroupSizeControlFeaturesEXT>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT);
  if (sizes != nullptr) sizes->computeFullSubgroups = VK_FALSE;
}

void get_queues(VkPhysicalDevice device, std::uint32_t* count, VkQueueFamilyProperties* families) {
  real<PFN_vkGetPhysicalDeviceQueueFamilyProperties>("vkGetPhysicalDeviceQueueFamilyProperties")(
      device, count, families);
  for (std::uint32_t i = 0; families != nullptr && is_modest() && i < *count; ++i)
    families[i].timestampValidBits = 0;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  return pass_on<PFN_vkAllocateMemory>("vkAllocateMemory", device, info, callbacks, memory);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  return pass_on<PFN_vkQueueSubmit>("vkQueueSubmit", queue, count, infos, fence);
}

// A barrier that fails is left out.
template <class... Arguments>
void barrier(Arguments... arguments) {
  if (find_hook("vkCmdPipelineBarrier")->failure != VK_SUCCESS) return;
  real<PFN_vkCmdPipelineBarrier>("vkCmdPipelineBarrier")(arguments...);
}

// As far as the host can tell, the device finishes only what is waited for.
std::atomic<std::uint64_t> awaited = 0;

VkResult await(VkDevice device, const VkSemaphoreWaitInfo* info, std::uint64_t timeout) {
  const VkResult result = pass_on<PFN_vkWaitSemaphores>("vkWaitSemaphores", device, info, timeout);
  std::uint64_t before = awaited;
  while (result == VK_SUCCESS && before < *info->pValues &&
         !awaited.compare_exchange_weak(before, *info->pValues)) {
  }
  return result;
}

VkResult poll(VkDevice /*device*/, VkSemaphore /*semaphore*/, std::uint64_t* value) {
  *value = awaited;
  return VK_SUCCESS;
}

// wgpu asks the device for its functions.
PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  const PFN_vkVoidFunction function = real<PFN_vkGetDeviceProcAddr>("vkGetDeviceProcAddr")(device, name);
  Hook* hook = find_hook(name);
  if (hook == nullptr) return function;
  hook->real = function;
  return hook->replacement;
}

Hook* find_hook(std::string_view name) {
  static auto* const hooks = [] {
    auto* all = new std::map<std::string_view, Hook>;
    const auto add = [&](std::string_view name, auto* function) {
      (*all)[name].replacement = reinterpret_cast<PFN_vkVoidFunction>(function);
    };
    add("vkGetPhysicalDeviceProperties", get_properties);
    add("vkGetPhysicalDeviceFeatures2", get_features);
    add("vkGetPhysicalDeviceQueueFamilyProperties", get_queues);
    add("vkGetDeviceProcAddr", device_function);
    add("vkAllocateMemory", allocate);
    add("vkCmdPipelineBarrier", PFN_vkCmdPipelineBarrier{barrier});
    add("vkQueueSubmit", submit);
    add("vkWaitSemaphores", await);
    add("vkGetSemaphoreCounterValue", poll);
    return all;
  }();
  const auto found = hooks->find(name);
  return found == hooks->end() ? nullptr : &found->second;
}

}  // namespace

extern "C" {

// NOLINTNEXTLINE(readability-identifier-naming): Vulkan names it.
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  static const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr"));
  Hook* hook = find_hook(name);
  if (hook == nullptr) return find(instance, name);
  hook->real = find(instance, name);
  return hook->replacement;
}

int stand_in_calls(const char* name) { return find_hook(name)->calls; }

/// Makes every later call of a function give `result`, or with 0 work again.
void stand_in_fail(const char* name, int result) { find_hook(name)->failure = static_cast<VkResult>(result); }
}
