#pragma once

#include "backends/common/memory_pool.hpp"
#include "backends/common/transfers.hpp"
#include "backends/opencl/context.hpp"

namespace frit::opencl {

inline cl_mem handle_of(const graph::Buffer& buffer) { return static_cast<cl_mem>(buffer.address()); }

/// The memory of the device of `context`, which must outlive the result.
device::MemorySource memory_source(const Context& context);

/// Makes pinned memory for copies in the queue of `context`, likewise.
device::Transfers::MakeStaging staging_source(const Context& context);

}  // namespace frit::opencl
