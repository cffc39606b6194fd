#pragma once

#include "backends/common/memory_pool.hpp"
#include "backends/common/transfers.hpp"
#include "backends/cuda/driver.hpp"

namespace frit::cuda {

inline Address address_of(const graph::Buffer& buffer) { return reinterpret_cast<Address>(buffer.address()); }

/// The memory of the GPU of `context`, which must outlive the result.
device::MemorySource memory_source(const Context& context);

/// Makes pinned memory for copies in the stream of `context`, likewise.
device::Transfers::MakeStaging staging_source(const Context& context);

}  // namespace frit::cuda
