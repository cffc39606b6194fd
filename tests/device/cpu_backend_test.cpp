#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "frit/error.hpp"
#include "frit/stats.hpp"
#include "kernel/builder.hpp"
#include "shader/mlir.hpp"
#include "support/run_kernel.hpp"
#include "support/temporary_cache.hpp"

namespace frit::device {
namespace {

using kernel::Builder;
using kernel::Kernel;
using kernel::ParameterKind;
using testing::cpu_backend;
using testing::HostKernel;

/// Adds `amount` to the task's element of buffer 0.
Kernel adding(std::int64_t amount, bool is_routine = false) {
  Builder builder("add", is_routine);
  const kernel::Value x = builder.buffer(0, int64);
  store(x, builder.task_index(), load(x, builder.task_index()) + amount);
  return builder.finish();
}

/// The same, by `times` calls to a routine.
Kernel calling(std::int64_t amount, int times) {
  const auto routine = std::make_shared<const Kernel>(adding(amount, true));
  Builder builder("add");
  builder.loop(times, [&](kernel::Value) { builder.call(routine, {builder.buffer(0, int64)}); });
  return builder.finish();
}

std::int64_t result_of(const HostKernel& kernel) {
  std::array<std::int64_t, 4> x{};
  kernel({.buffers = {x.data()}, .tasks = x.size()});
  return x.back();
}
std::int64_t result_of(const Kernel& kernel) { return result_of(HostKernel(kernel)); }

class CpuBackend : public ::testing::Test {
 protected:
  std::int64_t compiled() const { return stats().kernels_compiled - compiled_before_; }

  testing::TemporaryCache cache;

 private:
  std::int64_t compiled_before_ = stats().kernels_compiled;
};

TEST_F(CpuBackend, SharesCodeWhileItHasAnOwnerAndNoLonger) {
  set_cache_dir("");
  auto code = cpu_backend().compile(std::array{adding(1), adding(2), adding(1)});
  EXPECT_EQ(code[0], code[2]);
  EXPECT_EQ(result_of(adding(2)), 2);
  EXPECT_EQ(compiled(), 2);
  code.clear();
  EXPECT_EQ(result_of(adding(2)), 2);
  EXPECT_EQ(compiled(), 3);
}

TEST_F(CpuBackend, CompilesARoutineOnceForAllItsCallersAndKeepsItForTheLast) {
  set_cache_dir("");
  std::optional<HostKernel> twice(calling(5, 2));
  const HostKernel thrice(calling(5, 3));
  EXPECT_EQ(compiled(), 3);
  EXPECT_EQ(result_of(*twice), 10);
  twice.reset();
  EXPECT_EQ(result_of(thrice), 15);
  EXPECT_EQ(result_of(calling(6, 3)), 18);
}

TEST_F(CpuBackend, ReadsCodeFromDiskAndReplacesWhatIsDamaged) {
  EXPECT_EQ(result_of(calling(7, 2)), 14);
  EXPECT_EQ(result_of(calling(7, 2)), 14);
  EXPECT_EQ(compiled(), 2);
  std::filesystem::resize_file(cache.files().at(0), 200);
  EXPECT_EQ(result_of(calling(7, 2)), 14);
  EXPECT_EQ(result_of(calling(7, 2)), 14);
  EXPECT_EQ(compiled(), 3);
}

TEST_F(CpuBackend, ServesManyThreadsAtOnce) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int times = 1; times < 10; ++times) EXPECT_EQ(result_of(calling(3, times)), 3 * times);
    });
  }
}

TEST_F(CpuBackend, WorksInAChildThatWasForkedWhileAnotherThreadCompiled) {
  ASSERT_EQ(result_of(adding(1)), 1);
  const std::jthread busy([](const std::stop_token& stop) {
    for (int amount = 100; !stop.stop_requested(); ++amount) EXPECT_EQ(result_of(adding(amount)), amount);
  });
  for (int amount = 2; amount < 12; ++amount) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(result_of(adding(amount)) == amount ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_F(CpuBackend, RunsCommandsInOrderOnOffsetBuffers) {
  constexpr std::int64_t count = 100'000;
  std::vector<std::int64_t> x(2 * count);
  std::iota(x.begin(), x.end(), 0);
  const auto buffer = borrow_host(x.data(), 16 * count, nullptr);
  const auto code = cpu_backend().compile(std::array{adding(10)})[0];
  const CommandList list{{Launch{code, {{ParameterKind::buffer, 0}}, count},
                          Launch{code, {{ParameterKind::buffer, 1}}, 2},
                          Launch{code, {{ParameterKind::buffer, 1}}, 0}}};
  cpu_backend().run(list, {std::array<BoundBuffer, 2>{{{buffer.get(), 0}, {buffer.get(), 8 * (count - 1)}}}});
  EXPECT_EQ(x[0], 10);
  EXPECT_EQ(x[count - 1], count + 19);
  EXPECT_EQ(x[count], count + 10);
  EXPECT_EQ(x[count + 1], count + 1);
  EXPECT_EQ(x.back(), 2 * count - 1);
}

TEST_F(CpuBackend, WritesNothingIfALaterLaunchCannotHaveItsScratch) {
  std::int64_t x = 0;
  const auto buffer = borrow_host(&x, sizeof(x), nullptr);
  const Launch first{cpu_backend().compile(std::array{adding(1)})[0], {{ParameterKind::buffer, 0}}};
  Launch second = first;
  second.scratch_bytes = std::int64_t{1} << 50;
  EXPECT_THROW(cpu_backend().run({{first, second}}, {std::array{BoundBuffer{buffer.get(), 0}}}), Error);
  EXPECT_EQ(x, 0);
}

TEST(Mlir, AWorkgroupInstructionIsAnError) {
  Builder builder("workgroup");
  builder.set_workgroup(32);
  builder.barrier();
  const std::array kernels = {builder.finish()};
  EXPECT_THAT([&] { shader::print_mlir(kernels); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("`barrier`")));
}

TEST(Mlir, AModuleGivesEachFunctionItsOwnSymbol) {
  EXPECT_THAT(shader::print_mlir(std::array{calling(1, 2), adding(2)}),
              ::testing::ContainsRegex("func @add\\(.*func @add.1\\(.*call @add\\(.*func @add.2\\("));
}

}  // namespace
}  // namespace frit::device
