#pragma once

#include "backends/vulkan/code.hpp"
#include "backends/vulkan/memory.hpp"

namespace frit::vulkan {

/// The commands of one submission, with the descriptors, arguments and staged bytes that they read. All its
/// memory is allocated at the start, so recording cannot run out.
class Batch {
 public:
  /// The most that one upload may stage.
  static constexpr std::size_t staging_bytes = std::size_t{2} << 20;

  Batch(const Adapter& adapter, VkDevice device, Heap& uploads);

  /// Forgets the last submission, which must have finished.
  void begin();
  VkCommandBuffer commands() const { return commands_; }

  bool has_room(std::size_t staged_bytes, std::size_t buffers) const;
  void dispatch(const Dispatch& dispatch);
  void upload(const Block& destination, std::size_t offset, std::span<const std::byte> bytes);
  void download(const Block& source, std::size_t offset, const Block& destination, std::size_t size);

 private:
  VkDescriptorBufferInfo stage(std::span<const std::byte> bytes);

  VkDevice device_;
  Owned<VkCommandPool> command_pool_;
  VkCommandBuffer commands_ = nullptr;
  Owned<VkDescriptorPool> descriptor_pool_;
  std::unique_ptr<Block> staging_;

  std::size_t command_count_ = 0;
  std::size_t buffer_count_ = 0;
  std::size_t staged_ = 0;
  std::vector<std::shared_ptr<const Pipeline>> pipelines_;  // They must outlive the commands.
};

}  // namespace frit::vulkan
