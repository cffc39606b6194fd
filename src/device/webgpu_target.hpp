#pragma once

#include "device/target.hpp"

namespace frit::device {

/// A small GPU with the limits that every WebGPU device has.
inline Target webgpu_target() {
  return {.family = Target::Family::gpu,
          .features = {.exact_fma = false},
          .max_buffers = 8,
          .vector_bytes = kernel::widest_access,
          .subgroup_size = 1,
          .max_workgroup = 256,
          .multiprocessors = 16,
          .shared_bytes = 16 << 10,
          .binding_bytes = 128 << 20};
}

}  // namespace frit::device
