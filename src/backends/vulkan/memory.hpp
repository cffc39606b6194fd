#pragma once

#include <atomic>
#include <mutex>

#include "backends/vulkan/adapter.hpp"

namespace frit::vulkan {

/// One allocation from the driver. It is freed with the last block that lies in it.
struct Slab {
  Owned<VkDeviceMemory> memory;
  std::byte* address = nullptr;
};

/// A buffer with its memory, and what the queue knows of its use.
struct Block {
  std::shared_ptr<const Slab> slab;
  Owned<VkBuffer> buffer;
  std::byte* address = nullptr;  ///< Where the host sees it, if it does.

  /// The numbers of the last submissions that use it, and that write it.
  std::atomic<std::uint64_t> last_use = 0, last_write = 0;
  /// How many barriers had been recorded when it was last used, and last written.
  std::uint64_t barriers_at_use = 0, barriers_at_write = 0;
};

inline Block& block_of(const graph::Buffer& buffer) { return *static_cast<Block*>(buffer.address()); }

/// Makes blocks in one type of memory. A driver may allow as few as 4096 allocations, so small blocks share
/// slabs.
class Heap {
 public:
  enum class Purpose : std::uint8_t { tensors, uploads, downloads };

  Heap(const Adapter& adapter, VkDevice device, Purpose purpose);

  /// Null if there is no room.
  std::unique_ptr<Block> try_allocate(std::size_t bytes);
  /// Throws an `Error` if there is no room.
  std::unique_ptr<Block> allocate(std::size_t bytes);

  /// Whether the host reads its blocks as fast as its own memory.
  bool is_cached() const { return is_mapped_ && (flags_ & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0; }
  std::size_t size() const { return size_; }

 private:
  Owned<VkBuffer> create_buffer(std::size_t bytes) const;
  std::shared_ptr<const Slab> allocate_slab(std::size_t bytes) const;

  VkDevice device_;
  std::uint32_t type_ = 0;
  VkMemoryPropertyFlags flags_ = 0;
  bool is_mapped_ = false;
  std::size_t size_ = 0;

  std::mutex mutex_;
  std::weak_ptr<const Slab> open_slab_;
  std::size_t open_slab_used_ = 0;
};

}  // namespace frit::vulkan
