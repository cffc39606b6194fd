#include "backends/vulkan/memory.hpp"
#include "dtype/sizes.hpp"

namespace frit::vulkan {
namespace {

constexpr std::size_t slab_bytes = std::size_t{16} << 20;
constexpr std::size_t largest_in_slab = slab_bytes / 4;

constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mapped =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// The properties to look for, best first. Vulkan promises a type for the last of each list. What the host
// sees of a discrete GPU's memory is often small, and always slow to read.
std::vector<VkMemoryPropertyFlags> wishes(const Adapter& adapter, Heap::Purpose purpose) {
  if (purpose == Heap::Purpose::uploads) return {mapped};
  if (purpose == Heap::Purpose::downloads) return {cached, mapped};
  if (adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU) return {local};
  return {local | cached, local | mapped, local};
}

VkMemoryRequirements requirements(VkDevice device, VkBuffer buffer) {
  VkMemoryRequirements result;
  vk().GetBufferMemoryRequirements(device, buffer, &result);
  return result;
}

}  // namespace

Heap::Heap(const Adapter& adapter, VkDevice device, Purpose purpose) : device_(device) {
  // All buffers of one usage allow the same types.
  const std::uint32_t allowed = requirements(device, create_buffer(1).get()).memoryTypeBits;
  for (const VkMemoryPropertyFlags wish : wishes(adapter, purpose)) {
    for (type_ = 0; type_ < adapter.memory.memoryTypeCount; ++type_) {
      const VkMemoryType& type = adapter.memory.memoryTypes[type_];
      if ((allowed >> type_ & 1) == 0 || (type.propertyFlags & wish) != wish) continue;
      flags_ = type.propertyFlags;
      is_mapped_ = (wish & mapped) != 0;
      size_ = adapter.memory.memoryHeaps[type.heapIndex].size;
      return;
    }
  }
  check(VK_ERROR_FEATURE_NOT_PRESENT, "find a type of memory for buffers");
}

std::unique_ptr<Block> Heap::try_allocate(std::size_t bytes) {
  auto block = std::make_unique<Block>();
  block->buffer = create_buffer(bytes);
  const auto [size, alignment, types] = requirements(device_, block->buffer.get());
  std::size_t offset = 0;
  if (size > largest_in_slab) {
    block->slab = allocate_slab(size);
  } else {
    const std::lock_guard lock(mutex_);
    block->slab = open_slab_.lock();
    offset = align_up(open_slab_used_, alignment);
    if (!block->slab || offset + size > slab_bytes) {
      open_slab_ = block->slab = allocate_slab(slab_bytes);
      offset = 0;
    }
    open_slab_used_ = offset + size;
  }
  if (!block->slab) return nullptr;
  check(vk().BindBufferMemory(device_, block->buffer.get(), block->slab->memory.get(), offset),
        "allocate memory");
  if (is_mapped_) block->address = block->slab->address + offset;
  return block;
}

std::unique_ptr<Block> Heap::allocate(std::size_t bytes) {
  std::unique_ptr<Block> block = try_allocate(bytes);
  if (!block) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate memory for transfers");
  return block;
}

Owned<VkBuffer> Heap::create_buffer(std::size_t bytes) const {
  return create(device_, vk().CreateBuffer, vk().DestroyBuffer,
                {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                 .size = bytes,
                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                          VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT},
                "create a buffer");
}

std::shared_ptr<const Slab> Heap::allocate_slab(std::size_t bytes) const {
  const VkMemoryAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = bytes, .memoryTypeIndex = type_};
  VkDeviceMemory memory = nullptr;
  const VkResult result = vk().AllocateMemory(device_, &info, nullptr, &memory);
  if (is_out_of_memory(result)) return nullptr;
  check(result, "allocate memory");
  Slab slab{{memory, {device_, vk().FreeMemory}}};
  void* address = nullptr;
  if (is_mapped_) check(vk().MapMemory(device_, memory, 0, VK_WHOLE_SIZE, 0, &address), "map memory");
  slab.address = static_cast<std::byte*>(address);
  return std::make_shared<Slab>(std::move(slab));
}

}  // namespace frit::vulkan
