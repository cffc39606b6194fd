#include "frit/profile.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "frit/eval.hpp"
#include "frit/ops.hpp"
#include "runtime/profile/compile_log.hpp"
#include "runtime/throughput/probes.hpp"
#include "support/run_kernel.hpp"

namespace frit {
namespace {

TEST(Profiler, CountsTheCallsAndTheWorkOfAKernel) {
  const Tensor x = asarray<float>({1, 2, 3});
  Profiler profiler({.roofline = false});
  for (int call = 0; call < 5; ++call) eval(x * x);
  const Profile profile = profiler.stop();
  ASSERT_EQ(profile.kernels.size(), 1);
  EXPECT_EQ(profile.kernels[0].calls, 5);
  EXPECT_EQ(profile.kernels[0].flops, 5 * 3);
  EXPECT_EQ(profile.kernels[0].bytes, 5 * 2 * 3 * 4);
}

TEST(Profiler, SaysThatAKernelWhichIsCompiledTwiceWasEvicted) {
  const lower::Fusion fusion;
  Profiler profiler({.roofline = false});
  for (int time = 0; time < 2; ++time) {
    runtime::CompileLog log(detail::backend_of(Device()));
    log.add(fusion, "a variant of this test's");
    log.finish();
  }
  EXPECT_EQ(profiler.stop().compilations.at(1).kernels.at(0).reason, "evicted from the kernels in memory");
}

/// A memory probe that has made three rounds over the numbers 0, 1, 2...
struct ProbeRun {
  explicit ProbeRun(ThroughputKind kind)
      : probe(runtime::make_probe({.kind = kind, .bytes = 100'000}, device::host_target(), 3)),
        results(probe.result_bytes / 4),
        buffer(device::allocate_host(probe.working_bytes + 4)),
        memory(static_cast<std::uint32_t*>(buffer->address()), probe.working_bytes / 4 + 1) {
    std::iota(memory.begin(), memory.end(), 0);
    const auto sums = device::allocate_host(probe.result_bytes);
    std::ranges::fill_n(static_cast<std::uint32_t*>(sums->address()), std::ssize(results), 0);
    testing::run_kernel(probe.kernel, {{sums->address(), memory.data()}, {3, probe.span}, {}, probe.tasks});
    std::copy_n(static_cast<std::uint32_t*>(sums->address()), results.size(), results.begin());
  }

  runtime::Probe probe;
  std::vector<std::uint32_t> results;
  std::shared_ptr<device::Buffer> buffer;
  std::span<std::uint32_t> memory;  // With one element to spare.
};

TEST(ThroughputProbes, ReadEachByteThatTheyCountOnceARound) {
  const ProbeRun run(ThroughputKind::read);
  const std::int64_t count = run.probe.count / 4;
  EXPECT_NEAR(run.probe.count, 100'000, 1000);
  EXPECT_EQ(std::reduce(run.results.begin(), run.results.end()),
            static_cast<std::uint32_t>(3 * count * (count - 1) / 2));
}

TEST(ThroughputProbes, WriteEachByteThatTheyCountAndNoOther) {
  const ProbeRun run(ThroughputKind::write);
  EXPECT_EQ(std::ranges::count(run.memory, 3), run.probe.count / 4);
  EXPECT_EQ(run.memory.back(), run.memory.size() - 1);
}

TEST(ThroughputProbes, CopyOneHalfToTheOther) {
  const ProbeRun run(ThroughputKind::copy);
  const std::int64_t half = run.probe.count / 8;
  for (std::int64_t i = 0; i < 2 * half; ++i) ASSERT_EQ(run.memory[i], i % half);
}

}  // namespace
}  // namespace frit
