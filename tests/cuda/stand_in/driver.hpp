#pragma once

#include "gpu.hpp"

namespace stand_in {

/// Runs `call` on the thread's current GPU, under the driver's lock, and counts it under `name`.
Status in_context(const char* name, const std::function<Status(Gpu&)>& call);
/// The same, for a call with a stream or another handle, which must be of that GPU.
Status in_stream(const char* name, const Gpu* stream, const std::function<Status(Gpu&)>& call);

/// The most shared memory that a block can be given.
int shared_limit();

}  // namespace stand_in
