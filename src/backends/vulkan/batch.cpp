#include "backends/vulkan/batch.hpp"

#include <algorithm>
#include <array>

#include "dtype/sizes.hpp"

namespace frit::vulkan {
namespace {

constexpr std::uint32_t most_commands = 256;
constexpr std::uint32_t most_buffers = 8 * most_commands;
// No device needs more of a uniform buffer.
constexpr std::size_t staging_alignment = 256;

}  // namespace

Batch::Batch(const Adapter& adapter, VkDevice device, Heap& uploads)
    : device_(device), staging_(uploads.allocate(staging_bytes)) {
  command_pool_ = create(device, vk().CreateCommandPool, vk().DestroyCommandPool,
                         {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                          .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                          .queueFamilyIndex = adapter.queue_family},
                         "open the device");
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = command_pool_.get(),
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  check(vk().AllocateCommandBuffers(device, &info, &commands_), "open the device");
  const auto sizes = std::to_array<VkDescriptorPoolSize>({{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, most_commands},
                                                          {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, most_buffers}});
  descriptor_pool_ = create(device, vk().CreateDescriptorPool, vk().DestroyDescriptorPool,
                            {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                             .maxSets = most_commands,
                             .poolSizeCount = sizes.size(),
                             .pPoolSizes = sizes.data()},
                            "open the device");
}

void Batch::begin() {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vk().ResetCommandPool(device_, command_pool_.get(), 0), "record work");
  check(vk().ResetDescriptorPool(device_, descriptor_pool_.get(), 0), "record work");
  check(vk().BeginCommandBuffer(commands_, &info), "record work");
  command_count_ = buffer_count_ = staged_ = 0;
  pipelines_.clear();
}

bool Batch::has_room(std::size_t staged_bytes, std::size_t buffers) const {
  return command_count_ < most_commands && buffer_count_ + buffers <= most_buffers &&
         staged_ + staged_bytes <= staging_bytes;
}

void Batch::dispatch(const Dispatch& dispatch) {
  const Pipeline& pipeline = *pipelines_.emplace_back(dispatch.pipeline);
  VkDescriptorSetLayout layout = pipeline.set_layout.get();
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = descriptor_pool_.get(),
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set = nullptr;
  check(vk().AllocateDescriptorSets(device_, &info, &set), "launch a kernel");

  detail::SmallVector<VkDescriptorBufferInfo, 16> buffers = {
      stage(std::as_bytes(std::span(dispatch.arguments)))};
  for (const device::BufferRange& range : dispatch.ranges) {
    buffers.push_back({block_of(*range.buffer).buffer.get(), static_cast<VkDeviceSize>(range.offset),
                       static_cast<VkDeviceSize>(range.bytes)});
  }
  detail::SmallVector<VkWriteDescriptorSet, 16> writes;
  for (std::uint32_t number = 0; number < buffers.size(); ++number) {
    writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                      .dstSet = set,
                      .dstBinding = number,
                      .descriptorCount = 1,
                      .descriptorType = Pipeline::descriptor_type(number),
                      .pBufferInfo = &buffers[number]});
  }
  vk().UpdateDescriptorSets(device_, static_cast<std::uint32_t>(writes.size()), writes.data(), 0, nullptr);

  vk().CmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.handle.get());
  vk().CmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout.get(), 0, 1, &set, 0,
                             nullptr);
  vk().CmdDispatch(commands_, dispatch.grid[0], dispatch.grid[1], 1);
  buffer_count_ += dispatch.ranges.size();
  ++command_count_;
}

void Batch::upload(const Block& destination, std::size_t offset, std::span<const std::byte> bytes) {
  const VkBufferCopy region{stage(bytes).offset, offset, bytes.size()};
  vk().CmdCopyBuffer(commands_, staging_->buffer.get(), destination.buffer.get(), 1, &region);
  ++command_count_;
}

void Batch::download(const Block& source, std::size_t offset, const Block& destination, std::size_t size) {
  const VkBufferCopy region{offset, 0, size};
  vk().CmdCopyBuffer(commands_, source.buffer.get(), destination.buffer.get(), 1, &region);
  ++command_count_;
}

VkDescriptorBufferInfo Batch::stage(std::span<const std::byte> bytes) {
  const std::size_t offset = staged_;
  std::ranges::copy(bytes, staging_->address + offset);
  staged_ += align_up(bytes.size(), staging_alignment);
  return {staging_->buffer.get(), offset, bytes.size()};
}

}  // namespace frit::vulkan
