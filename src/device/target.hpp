#pragma once

#include <cstdint>
#include <limits>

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

  // Of a GPU.
  int subgroup_size = 0;  ///< 1 if threads cannot exchange values but through shared memory.
  int max_workgroup = 1024;
  int multiprocessors = 0;
  std::int64_t shared_bytes = 0;  ///< The most that one workgroup may have.
  int compute_capability = 0;     ///< Of an NVIDIA GPU: 90 for 9.0.
  /// The most bytes of a buffer that one binding reaches. A larger one takes several of `max_buffers`.
  std::int64_t binding_bytes = std::numeric_limits<std::int64_t>::max();
  /// The most steps that all of one thread's loops may take together.
  std::int64_t max_loop_steps = std::numeric_limits<std::int64_t>::max();
  /// Whether a processor's cores stand in for it, so that threads and barriers are dear and loops cheap.
  bool is_software = false;
  /// If present, the back end takes plain matmuls as calls to a library, and this says whether that is
  /// installed.
  bool (*has_matmul_library)() = nullptr;
};

/// This machine's processor.
const Target& host_target();

/// An NVIDIA GPU. The defaults are an H100's.
Target cuda_target(int compute_capability = 90, int multiprocessors = 132,
                   std::int64_t shared_bytes = 227 << 10);

}  // namespace frit::device
