#include <array>

#include "device/kernel_backend.hpp"
#include "frit/detail/message.hpp"
#include "frit/throughput.hpp"
#include "runtime/number_text.hpp"

namespace frit {
namespace {

constexpr std::array<std::string_view, 6> kind_names = {"arithmetic", "matrix", "read",
                                                        "write",      "copy",   "launch"};

std::string size_text(std::int64_t bytes) {
  constexpr std::array units = {" B", " KiB", " MiB", " GiB"};
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && bytes != 0 && bytes % 1024 == 0; ++unit) bytes /= 1024;
  return detail::text(bytes, units[unit]);
}

}  // namespace

std::string to_string(ThroughputKind kind) {
  return std::string(kind_names.at(static_cast<std::size_t>(kind)));
}

ThroughputKind throughput_kind(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < kind_names.size(); ++i) {
    if (kind_names[i] == name) return static_cast<ThroughputKind>(i);
    known += detail::text(i == 0 ? "" : ", ", kind_names[i]);
  }
  detail::fail(ErrorKind::value, "device_throughput: unknown kind '", name, "'; the kinds are ", known);
}

std::string to_string(const ThroughputKey& key) {
  if (key.has_dtype()) return detail::text(key.kind, ' ', key.dtype);
  return key.has_bytes() ? detail::text(key.kind, ' ', size_text(key.bytes)) : to_string(key.kind);
}

std::string to_string(const Throughput& throughput) {
  const ThroughputKey& key = throughput.key;
  if (key.kind == ThroughputKind::launch) return runtime::duration_text(1 / throughput.per_second());
  const char* unit = key.has_bytes() ? " GB/s" : key.dtype.is_int() ? " GOP/s" : " GFLOP/s";
  return runtime::fixed(throughput.per_second() / 1e9, 1) + unit;
}

std::vector<ThroughputKey> throughput_keys(Device device) {
  std::vector<ThroughputKey> keys;
  for (const DType dtype : DType::all()) {
    if (device.supports(dtype) && !dtype.is_bool()) keys.push_back({ThroughputKind::arithmetic, dtype});
  }
  for (const DType dtype : DType::all()) {
    if (device.support(dtype).matmul_hardware) keys.push_back({ThroughputKind::matrix, dtype});
  }
  std::vector<std::int64_t> sizes = {32 << 10, 512 << 10, 8 << 20};
  // Plain loops would take many seconds over a working set that no cache holds.
  if (dynamic_cast<device::KernelBackend*>(&detail::backend_of(device)) != nullptr)
    sizes.push_back(256 << 20);
  for (const ThroughputKind kind : {ThroughputKind::read, ThroughputKind::write, ThroughputKind::copy}) {
    for (const std::int64_t bytes : sizes) keys.push_back({.kind = kind, .bytes = bytes});
  }
  keys.push_back({ThroughputKind::launch});
  return keys;
}

ThroughputKey matmul_key(Device device, DType dtype) {
  return {device.support(dtype).matmul_hardware ? ThroughputKind::matrix : ThroughputKind::arithmetic, dtype};
}

}  // namespace frit
