#include "device/counters.hpp"

#include "frit/stats.hpp"

namespace frit {
namespace device {

void Counters::add_bytes(std::int64_t bytes) noexcept {
  const std::int64_t live = bytes_live.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  std::int64_t peak = bytes_peak.load(std::memory_order_relaxed);
  while (live > peak && !bytes_peak.compare_exchange_weak(peak, live, std::memory_order_relaxed)) {
  }
}

Counters& counters() noexcept {
  static constinit Counters instance{};
  return instance;
}

}  // namespace device

Stats stats() {
  const device::Counters& counters = device::counters();
  return {.kernels_compiled = counters.kernels_compiled,
          .kernels_launched = counters.kernels_launched,
          .bytes_live = counters.bytes_live,
          .bytes_peak = counters.bytes_peak,
          .compile_seconds = static_cast<double>(counters.compile_nanoseconds) * 1e-9};
}

void reset_peak_memory() { device::counters().bytes_peak = device::counters().bytes_live.load(); }

}  // namespace frit
