#pragma once

#include <cstdint>

#include "kernel/elements.hpp"

namespace frit::device {

/// All that scheduling and lowering need to know of a device.
struct Target {
  enum class Family : std::uint8_t { cpu, gpu };

  Family family = Family::cpu;
  kernel::Features features;
  int max_buffers = 64;  ///< In one launch.
  int vector_bytes = 16;
  int vector_registers = 16;
  std::int64_t l1_bytes = 32 << 10;   ///< Data cache of one core.
  std::int64_t l2_bytes = 512 << 10;  ///< Likewise.
};

/// This machine's processor.
const Target& host_target();

}  // namespace frit::device
