#pragma once

#include <atomic>
#include <cstdint>

namespace frit::device {

/// The numbers behind `stats`. Back ends count compiled kernels and bytes; the runtime counts the rest.
struct Counters {
  std::atomic<std::int64_t> kernels_compiled, kernels_launched, bytes_live, bytes_peak, compile_nanoseconds;

  /// Records that `bytes` more, or if negative fewer, are in use.
  void add_bytes(std::int64_t bytes) noexcept;
};

Counters& counters() noexcept;

}  // namespace frit::device
