#pragma once

#include <cstdint>

namespace frit {

/// Counters for the whole process, over all devices.
struct Stats {
  std::int64_t kernels_compiled = 0;  ///< Kernels compiled; those read from the disk cache do not count.
  std::int64_t kernels_launched = 0;
  std::int64_t bytes_live = 0;  ///< Bytes in buffers that frit allocated and that are in use.
  std::int64_t bytes_peak = 0;  ///< The highest `bytes_live` since the start or `reset_peak_memory`.
  double compile_seconds = 0;   ///< Time that callers waited for kernels to be compiled or loaded.
};

/// The counters as they are now.
Stats stats();

/// Lowers `bytes_peak` to `bytes_live`.
void reset_peak_memory();

}  // namespace frit
