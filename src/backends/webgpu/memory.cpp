#include "backends/webgpu/memory.hpp"

#include <algorithm>

namespace frit::webgpu {

device::MemorySource memory_source(const Context& context, Queue& queue) {
  device::MemorySource source;
  source.allocate = [&context, serial = std::uint64_t{0}](std::size_t bytes) mutable -> void* {
    Handle<WGPUBuffer> buffer = context.try_buffer(
        bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst);
    return buffer ? new Block{std::move(buffer), serial++} : nullptr;
  };
  source.free = [&queue](std::span<void* const> blocks) {
    queue.finish();
    for (void* address : blocks) {
      const std::unique_ptr<Block> block(static_cast<Block*>(address));
      wgpu().BufferDestroy(block->buffer.get());  // Or else cached bind groups would keep its memory.
    }
  };
  // Kernels count a buffer's bytes in an i32.
  source.largest_block = std::min(context.adapter().limits.maxBufferSize, std::uint64_t{1} << 31);
  source.is_host_memory = context.adapter().type == WGPUAdapterType_CPU;
  return source;
}

}  // namespace frit::webgpu
