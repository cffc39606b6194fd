#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "graph/storage.hpp"

namespace frit::device {

/// How a `MemoryPool` reaches a driver. A block is an address or a handle, and is what `Buffer::address`
/// gives. The functions are called one at a time, under the pool's lock, so they must not drop a `Buffer`.
struct MemorySource {
  /// A new block, or null if the device has no room for it.
  std::function<void*(std::size_t bytes)> allocate;
  /// Gives blocks back to the driver. Work that uses them may not have run yet.
  std::function<void(std::span<void* const> blocks)> free;
  /// If given, what the driver says of its memory, for the error when there is no room.
  std::function<std::string()> describe;
  std::size_t largest_block = std::numeric_limits<std::size_t>::max();
  /// The most that all blocks may hold together, for a driver that promises more than it has.
  std::size_t total_bytes = std::numeric_limits<std::size_t>::max();
  /// Whether the driver runs on the CPU, so that its blocks count against `memory_limit`.
  bool is_host_memory = false;
};

/// A GPU's memory in size classes, each a multiple of 512 bytes. All work must be in one queue, because a
/// block is handed out again while work that uses it is still waiting. The lowest free block of a class is
/// taken first: a loop then sees the same blocks each time round, and what it has recorded needs no updates.
class MemoryPool {
 public:
  MemoryPool(std::string device_name, MemorySource source)
      : device_name_(std::move(device_name)), source_(std::move(source)) {}

  /// Throws an `Error` if the device has not that much. The pool must outlive the buffer.
  std::shared_ptr<graph::Buffer> allocate(std::size_t bytes);

 private:
  class Block;

  std::size_t capacity_for(std::size_t bytes) const;
  void* take(std::size_t capacity);
  void* take_new(std::size_t capacity);
  void* ask_source(std::size_t capacity) const;
  void give_back(void* block, std::size_t capacity) noexcept;
  void free_idle();

  std::string device_name_;
  MemorySource source_;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<void*>> idle_;  // For each capacity, a heap.
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

}  // namespace frit::device
