#include <algorithm>
#include <functional>

#include "device/kernel_backend.hpp"
#include "frit/detail/message.hpp"
#include "frit/settings.hpp"
#include "runtime/evaluate.hpp"
#include "runtime/stopwatch.hpp"
#include "runtime/throughput/probes.hpp"
#include "runtime/throughput/programs.hpp"

namespace frit::runtime {
namespace {

using kernel::ParameterKind;

// A run is long beside a launch and short beside a time slice, so that some run has the cores to itself.
constexpr double run_seconds = 0.002;
constexpr double key_seconds = 0.08;
constexpr int least_runs = 2;
constexpr int launches_in_list = 64;

void check(Device device, const ThroughputKey& key) {
  if (key.has_bytes() && key.bytes <= 0) {
    detail::fail(ErrorKind::value, "device_throughput: ", key.kind,
                 " needs a working set of at least 1 byte, not ", key.bytes);
  }
  if (key.kind == ThroughputKind::arithmetic && (key.dtype.is_bool() || !device.supports(key.dtype))) {
    detail::fail(ErrorKind::type, "device_throughput: ", device, " has no arithmetic on ", key.dtype);
  }
  if (key.kind == ThroughputKind::matrix && !device.support(key.dtype).matmul_hardware) {
    detail::fail(ErrorKind::type, "device_throughput: ", device, " has no matrix hardware for ", key.dtype);
  }
}

// Keys that give the same one are measured once.
ThroughputKey essence(const ThroughputKey& key, bool takes_kernels) {
  if (key.kind == ThroughputKind::arithmetic)
    return {key.kind, takes_kernels ? arithmetic_type(key.dtype) : key.dtype.real()};
  return {key.kind, key.has_dtype() ? key.dtype : float32, key.has_bytes() ? key.bytes : 0};
}

/// Runs a number of rounds, waits for them, and gives the seconds.
using Rounds = std::function<double(std::int64_t)>;

// Raises the rounds until a run is long enough, and gives the fastest such run.
Throughput fastest(const ThroughputKey& key, std::int64_t count_in_round, const Rounds& run) {
  run(1);  // It pays for page faults and for loading code.
  const Stopwatch stopwatch;
  Throughput best{key, 0, 1};
  std::int64_t rounds = 1;
  for (int runs = 0; runs < least_runs || stopwatch.seconds() < key_seconds;) {
    const double seconds = run(rounds);
    if (seconds < run_seconds) {
      rounds *= seconds < run_seconds / 16 ? 8 : 2;
      continue;
    }
    const Throughput latest{key, rounds * count_in_round, seconds};
    if (latest.per_second() > best.per_second()) best = latest;
    ++runs;
  }
  return best;
}

class KernelMeter {
 public:
  KernelMeter(device::KernelBackend& backend, std::vector<ThroughputKey> keys)
      : backend_(backend), keys_(std::move(keys)) {
    std::int64_t result_bytes = 1;
    std::int64_t working_bytes = 1;
    // The last probe fills the working set. Pages that were never written would all be one page of zeros.
    for (const ThroughputKey& key : keys_) working_bytes = std::max(working_bytes, key.bytes);
    keys_.push_back({.kind = ThroughputKind::write, .bytes = working_bytes});
    std::vector<kernel::Kernel> kernels;
    for (const ThroughputKey& key : keys_) {
      const Probe& probe = probes_.emplace_back(make_probe(key, backend.target(), thread_count()));
      kernels.push_back(probe.kernel);
      result_bytes = std::max(result_bytes, probe.result_bytes);
      working_bytes = std::max(working_bytes, probe.working_bytes);
    }
    buffers_ = {backend.allocate(result_bytes), backend.allocate(working_bytes)};
    codes_ = backend.compile(kernels);
    time(commands(keys_.size() - 1, 1, 1), 1);
  }

  Throughput measure(std::size_t which) const {
    if (keys_[which].kind == ThroughputKind::launch) {
      const device::CommandList list = commands(which, 1, launches_in_list);
      return fastest(keys_[which], launches_in_list, [&](std::int64_t rounds) { return time(list, rounds); });
    }
    return fastest(keys_[which], probes_[which].count,
                   [&](std::int64_t rounds) { return time(commands(which, rounds, 1), 1); });
  }

 private:
  device::CommandList commands(std::size_t which, std::int64_t rounds, int launches) const {
    const Probe& probe = probes_[which];
    const std::array sizes = {rounds, probe.span};
    device::Launch launch{codes_[which], {}, probe.tasks};
    for (const auto& [kind, index, type] : probe.kernel.parameters) {
      launch.arguments.push_back({kind, kind == ParameterKind::size ? sizes.at(index) : index});
    }
    device::CommandList list{std::vector(launches, launch)};
    backend_.prepare(list);
    return list;
  }

  double time(const device::CommandList& list, std::int64_t runs) const {
    const std::array<device::BoundBuffer, 2> bound = {{{buffers_[0].get(), 0}, {buffers_[1].get(), 0}}};
    const Stopwatch stopwatch;
    for (std::int64_t i = 0; i < runs; ++i) backend_.run(list, {bound, {}});
    backend_.synchronize();
    return stopwatch.seconds();
  }

  device::KernelBackend& backend_;
  std::vector<ThroughputKey> keys_;
  std::vector<Probe> probes_;
  std::vector<std::shared_ptr<const device::CompiledKernel>> codes_;
  std::array<std::shared_ptr<device::Buffer>, 2> buffers_;
};

std::vector<Throughput> measure_kernels(device::KernelBackend& backend,
                                        const std::vector<ThroughputKey>& keys) {
  const KernelMeter meter(backend, keys);
  std::vector<Throughput> peaks;
  for (std::size_t i = 0; i < keys.size(); ++i) peaks.push_back(meter.measure(i));
  return peaks;
}

std::vector<Throughput> measure_programs(Device device, const std::vector<ThroughputKey>& keys) {
  std::vector<Throughput> peaks;
  for (const ThroughputKey& key : keys) {
    const ProgramProbe probe = make_program_probe(device, key);
    peaks.push_back(fastest(key, probe.count, [&](std::int64_t rounds) {
      const Stopwatch stopwatch;
      for (std::int64_t i = 0; i < rounds; ++i) evaluate(std::array{probe.record()});
      detail::backend_of(device).synchronize();
      return stopwatch.seconds();
    }));
  }
  return peaks;
}

}  // namespace
}  // namespace frit::runtime

std::vector<frit::Throughput> frit::device_throughput(Device device, const std::vector<ThroughputKey>& keys) {
  if (keys.empty()) return {};
  auto* backend = dynamic_cast<device::KernelBackend*>(&detail::backend_of(device));
  std::vector<ThroughputKey> distinct;
  std::vector<std::size_t> places;
  for (const ThroughputKey& key : keys) {
    runtime::check(device, key);
    const ThroughputKey measured = runtime::essence(key, backend != nullptr);
    places.push_back(std::ranges::find(distinct, measured) - distinct.begin());
    if (places.back() == distinct.size()) distinct.push_back(measured);
  }
  const std::vector<Throughput> peaks = backend != nullptr ? runtime::measure_kernels(*backend, distinct)
                                                           : runtime::measure_programs(device, distinct);
  std::vector<Throughput> results;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    results.push_back({keys[i], peaks[places[i]].count, peaks[places[i]].seconds});
  }
  return results;
}
