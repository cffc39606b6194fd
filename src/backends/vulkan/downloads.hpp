#pragma once

#include <map>

#include "backends/vulkan/queue.hpp"

namespace frit::vulkan {

/// Copies from the device through pooled memory that the host can read.
class Downloads {
 public:
  Downloads(const Adapter& adapter, VkDevice device, Queue& queue)
      : heap_(adapter, device, Heap::Purpose::downloads), queue_(queue) {}

  std::unique_ptr<device::Download> start(Block& source, std::size_t offset, std::size_t size);
  /// Waits for `bytes`. The device copies each piece while the host takes the one before.
  void read(Block& source, std::size_t offset, std::span<std::byte> bytes);

 private:
  class Piece;

  Heap heap_;
  Queue& queue_;
  std::mutex mutex_;
  std::multimap<std::size_t, std::unique_ptr<Block>> idle_;  // By capacity.
};

}  // namespace frit::vulkan
