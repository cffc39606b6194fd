#pragma once

#include "backends/common/memory_pool.hpp"
#include "backends/webgpu/queue.hpp"

namespace frit::webgpu {

/// What a `Buffer`'s address points to.
struct Block {
  Handle<WGPUBuffer> buffer;
  std::uint64_t serial;  ///< No other block ever has the same.
};

inline const Block& block_of(const graph::Buffer& buffer) {
  return *static_cast<const Block*>(buffer.address());
}

/// The memory of a device. Both arguments must outlive the result.
device::MemorySource memory_source(const Context& context, Queue& queue);

}  // namespace frit::webgpu
