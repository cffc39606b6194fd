#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cuda/driver.hpp"
#include "graph/storage.hpp"

namespace frit::cuda {

inline Address address_of(const graph::Buffer& buffer) { return reinterpret_cast<Address>(buffer.address()); }

/// A GPU's memory in size classes. All work is in one stream, so a block can be handed out again while work
/// that uses it is still waiting. The lowest free address of a class is taken first: a loop then sees the
/// same addresses each time round, and its graphs need no updates.
class MemoryPool {
 public:
  MemoryPool(const Context& context, std::string device_name)
      : context_(context), device_name_(std::move(device_name)) {}

  /// Throws an `Error` if the GPU has not that much. The pool must outlive the buffer.
  std::shared_ptr<graph::Buffer> allocate(std::size_t bytes);

 private:
  class Block;

  Address take(std::size_t capacity);
  Address take_new(std::size_t capacity);
  void give_back(Address address, std::size_t capacity) noexcept;
  void free_idle();

  const Context& context_;
  std::string device_name_;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<Address>> idle_;  // For each capacity, a heap.
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
};

}  // namespace frit::cuda
