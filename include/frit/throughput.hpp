#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frit/device.hpp"

namespace frit {

/// What a peak is the peak of.
enum class ThroughputKind : std::uint8_t {
  arithmetic,  ///< Multiplications and additions on a dtype, each counted once, on values in registers.
  matrix,      ///< The same on matrix hardware.
  read,        ///< Bytes read.
  write,       ///< Bytes written.
  copy,        ///< Bytes read plus bytes written, from one half of the working set to the other.
  launch,      ///< Launches of a kernel that gives every core next to nothing to do.
};

/// Its name, as it is spelled above.
std::string to_string(ThroughputKind kind);
/// The kind with this name.
ThroughputKind throughput_kind(std::string_view name);

/// One peak to measure.
struct ThroughputKey {
  ThroughputKind kind = ThroughputKind::arithmetic;
  DType dtype = float32;   ///< Of `arithmetic` and `matrix`.
  std::int64_t bytes = 0;  ///< The working set of `read`, `write` and `copy`, over all cores.

  /// Whether `dtype` applies.
  bool has_dtype() const { return kind == ThroughputKind::arithmetic || kind == ThroughputKind::matrix; }
  /// Whether `bytes` applies.
  bool has_bytes() const { return !has_dtype() && kind != ThroughputKind::launch; }

  friend bool operator==(const ThroughputKey&, const ThroughputKey&) = default;
};

/// Such as `arithmetic f32` or `read 64 KiB`.
std::string to_string(const ThroughputKey& key);

/// A measured peak: the fastest of several runs did `count` operations, bytes or launches in `seconds`.
struct Throughput {
  ThroughputKey key;
  std::int64_t count = 0;
  double seconds = 0;

  /// The rate.
  double per_second() const { return static_cast<double>(count) / seconds; }
};

/// The rate with its unit, such as `180.2 GFLOP/s`; for launches, the time of one.
std::string to_string(const Throughput& throughput);

/// The keys that `frit throughput` measures: all the dtypes and matrix hardware of `device`, working sets
/// from the first cache to main memory, and launches.
std::vector<ThroughputKey> throughput_keys(Device device);

/// The key whose peak bounds a matmul on `dtype`: `matrix` if `device` has the hardware, else `arithmetic`.
ThroughputKey matmul_key(Device device, DType dtype);

/// Measures each key on `device`, on the CPU with `thread_count` threads. A key takes about 0.1 s.
std::vector<Throughput> device_throughput(Device device, const std::vector<ThroughputKey>& keys);

}  // namespace frit
