#include "runtime/profile/roofline.hpp"

#include <algorithm>
#include <map>

namespace frit::runtime {
namespace {

// The largest of a few working sets that is no larger than `bytes`. A smaller one is never slower, so the
// bound holds even for a kernel that finds all its data in the caches.
std::int64_t working_set(double bytes) {
  std::int64_t size = std::int64_t{32} << 10;
  while (size < (std::int64_t{128} << 20) && 4 * static_cast<double>(size) <= bytes) size *= 4;
  return size;
}

// The arithmetic, then the two kinds of traffic, of which the faster counts.
std::array<ThroughputKey, 3> keys_of(Device device, const Work& work) {
  const DType dtype = work.call.dtype.is_bool() ? uint8 : work.call.dtype;
  const std::int64_t bytes = working_set(work.call.bytes);
  return {work.is_product ? matmul_key(device, dtype) : ThroughputKey{ThroughputKind::arithmetic, dtype},
          {.kind = ThroughputKind::read, .bytes = bytes},
          {.kind = ThroughputKind::copy, .bytes = bytes}};
}

}  // namespace

void add_rooflines(Profile& profile, std::span<const Work> work) {
  std::map<std::string, std::vector<std::size_t>> rows_of_device;
  for (std::size_t row = 0; row < work.size(); ++row) {
    if (work[row].call.bytes > 0) rows_of_device[work[row].call.device].push_back(row);
  }
  for (const auto& [name, rows] : rows_of_device) {
    const Device device(name);
    std::vector<ThroughputKey> keys;
    for (const std::size_t row : rows) {
      for (const ThroughputKey& key : keys_of(device, work[row])) {
        if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
      }
    }
    std::ranges::sort(keys, {},
                      [](const ThroughputKey& key) { return std::tuple(key.bytes, key.kind, key.dtype); });
    const std::vector<Throughput> peaks = device_throughput(device, keys);
    const auto rate = [&](const ThroughputKey& key) {
      return std::ranges::find(peaks, key, &Throughput::key)->per_second();
    };
    for (const std::size_t row : rows) {
      const auto [arithmetic, read, copy] = keys_of(device, work[row]);
      KernelProfile& kernel = profile.kernels[row];
      kernel.arithmetic_seconds = kernel.flops / rate(arithmetic);
      kernel.memory_seconds = kernel.bytes / std::max(rate(read), rate(copy));
    }
    for (const Throughput& peak : peaks) profile.peaks.push_back({name, peak});
  }
}

}  // namespace frit::runtime

double frit::KernelProfile::roofline_share() const {
  return seconds > 0 ? std::max(arithmetic_seconds, memory_seconds) / seconds : 0;
}
