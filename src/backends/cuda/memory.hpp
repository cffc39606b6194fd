#pragma once

#include "backends/common/memory_pool.hpp"
#include "backends/common/transfers.hpp"
#include "backends/cuda/driver.hpp"
#include "device/kernel_backend.hpp"

namespace frit::cuda {

inline Address address_of(const graph::Buffer& buffer) { return reinterpret_cast<Address>(buffer.address()); }

inline Address address_of(const device::BoundBuffer& bound) {
  return address_of(*bound.buffer) + bound.byte_offset;
}

/// Another library's memory. Its death waits for the stream of `context`, and then lets go of `owner`.
std::shared_ptr<graph::Buffer> borrow_memory(const Context& context, const void* address, std::size_t bytes,
                                             std::shared_ptr<const void> owner);

/// The memory of the GPU of `context`, which must outlive the result.
device::MemorySource memory_source(const Context& context);

/// Makes pinned memory for copies in the stream of `context`, likewise.
device::Transfers::MakeStaging staging_source(const Context& context);

}  // namespace frit::cuda
