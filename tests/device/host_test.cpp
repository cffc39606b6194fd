// Devices by name, settings, memory and threads.

#include <gmock/gmock.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <latch>
#include <thread>

#include "device/block_pool.hpp"
#include "device/host_memory.hpp"
#include "device/resources.hpp"
#include "device/thread_pool.hpp"
#include "frit/device.hpp"
#include "frit/error.hpp"
#include "frit/stats.hpp"
#include "support/temporary_cache.hpp"

namespace frit::device {
namespace {

using ::testing::ExitedWithCode;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

auto fails_with(ErrorKind kind, const std::string& part) {
  using namespace ::testing;
  return AllOf(ThrowsMessage<Error>(HasSubstr(part)), Throws<Error>(Property(&Error::kind, kind)));
}

TEST(Devices, AreFoundByName) {
  EXPECT_EQ(Device("reference").name(), "reference");
  EXPECT_EQ(Device("reference:0"), Device("reference"));
  EXPECT_THAT(devices(), ::testing::Contains(Device("reference")));
  for (const MissingBackend& missing : missing_backends()) {
    EXPECT_THAT([&] { Device{missing.name}; }, fails_with(ErrorKind::device, missing.reason));
  }
}

TEST(Devices, ABadNameIsAnErrorThatSaysWhatIsValid) {
  for (const char* name : {"", "gpu", "cpu:", "cpu:-1", "cpu:1x", "../cpu"}) {
    EXPECT_THAT([&] { Device{name}; },
                fails_with(ErrorKind::value, "as a device; the names are cpu, reference"));
  }
  EXPECT_THAT([] { Device("reference:1"); }, fails_with(ErrorKind::device, "the last is reference:0"));
}

/// Prints what `read` gives or throws with `variable` set, and exits. Settings are read once for each
/// process.
[[noreturn]] void print_setting(const char* variable, const char* value, std::string (*read)()) {
  setenv(variable, value, 1);
  try {
    std::cerr << "value " << read();
  } catch (const Error& error) {
    std::cerr << error.what();
  }
  _exit(0);
}

TEST(Settings, ComeFromTheEnvironment) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto threads = [] { return std::to_string(thread_count()); };
  const auto fusion = [] { return std::string(fusion_enabled() ? "on" : "off"); };
  const auto device = [] { return Device().name(); };
  EXPECT_EXIT(print_setting("FRIT_THREADS", "37", threads), ExitedWithCode(0), "value 37");
  EXPECT_EXIT(print_setting("FRIT_THREADS", "2x", threads), ExitedWithCode(0),
              "FRIT_THREADS: expected .* got '2x'");
  EXPECT_EXIT(print_setting("FRIT_FUSION", "0", fusion), ExitedWithCode(0), "value off");
  EXPECT_EXIT(print_setting("FRIT_FUSION", "no", fusion), ExitedWithCode(0), "FRIT_FUSION: expected 0 or 1");
  EXPECT_EXIT(print_setting("FRIT_DEVICE", "reference", device), ExitedWithCode(0), "value reference");
  EXPECT_EXIT(print_setting("FRIT_DEVICE", "abacus", device), ExitedWithCode(0),
              "FRIT_DEVICE: cannot parse 'abacus'");
  EXPECT_EXIT(print_setting("FRIT_CACHE_DIR", "here", cache_dir), ExitedWithCode(0), "value here");
  EXPECT_THAT([] { set_thread_count(0); }, fails_with(ErrorKind::value, "got 0"));
}

GroupLimits limits_of(std::initializer_list<std::pair<const char*, const char*>> files) {
  const testing::TemporaryCache folder;
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories((folder.path() / name).parent_path());
    std::ofstream(folder.path() / name) << contents << '\n';
  }
  return read_group_limits(folder.path() / "memberships", folder.path());
}

TEST(ControlGroups, TheTightestAncestorSetsTheLimit) {
  const GroupLimits second = limits_of({{"memberships", "0::/a/b"},
                                        {"a/b/cpu.max", "max 100000"},
                                        {"a/cpu.max", "250000 100000"},
                                        {"a/b/memory.max", "5000"},
                                        {"a/memory.max", "7000"}});
  EXPECT_EQ(second.cores, 3);
  EXPECT_EQ(second.memory_bytes, 5000);

  const GroupLimits first = limits_of({{"memberships", "4:memory:/outside\n2:cpu,cpuacct:/a\n1:cpuset:/"},
                                       {"cpu/a/cpu.cfs_quota_us", "50000"},
                                       {"cpu/a/cpu.cfs_period_us", "100000"},
                                       {"cpu/cpu.cfs_quota_us", "-1"},
                                       {"cpu/cpu.cfs_period_us", "100000"},
                                       {"memory/memory.limit_in_bytes", "9000"}});
  EXPECT_EQ(first.cores, 1);
  EXPECT_EQ(first.memory_bytes, 9000);

  EXPECT_EQ(limits_of({{"memberships", "0::/"}, {"cpu.max", "max 100000"}}).cores, std::nullopt);
}

TEST(HostMemory, BuffersOfAnySizeAreAlignedDistinctAndCounted) {
  const std::int64_t before = stats().bytes_live;
  reset_peak_memory();
  std::vector<std::shared_ptr<graph::Buffer>> buffers;
  std::int64_t total = 0;
  for (const std::size_t bytes :
       {0, 1, 64, 65, 256, 257, 768, 769, 1024, 1025, 1280, 1281, 2047, 2049, 262145, 2097153}) {
    buffers.push_back(allocate_host(bytes));
    std::memset(buffers.back()->address(), static_cast<int>(buffers.size()), bytes);
    total += static_cast<std::int64_t>(bytes);
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const std::string_view bytes(static_cast<const char*>(buffers[i]->address()), buffers[i]->size());
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(bytes.data()) % cache_line, 0);
    EXPECT_EQ(bytes.find_first_not_of(static_cast<char>(i + 1)), std::string_view::npos) << bytes.size();
  }
  EXPECT_EQ(stats().bytes_live, before + total);
  buffers.clear();
  EXPECT_EQ(stats().bytes_live, before);
  EXPECT_EQ(stats().bytes_peak, before + total);
}

TEST(HostMemory, MoreThanTheMachineHasIsAnError) {
  for (const std::size_t bytes : {static_cast<std::size_t>(usable_memory()) + 1, SIZE_MAX}) {
    EXPECT_THAT([&] { allocate_host(bytes); },
                fails_with(ErrorKind::memory, std::to_string(bytes) + " bytes"));
  }
}

TEST(BlockPool, ReusesABlockOfTheSameClass) {
  BlockPool pool(1024 * mebibyte);
  auto* block = static_cast<char*>(pool.take(3 * mebibyte - 5));
  block[0] = 'x';
  pool.give_back(block, 3 * mebibyte - 5);
  auto* again = static_cast<char*>(pool.take(3 * mebibyte));
  ASSERT_EQ(again, block);
  EXPECT_EQ(again[0], 'x');
  again[3 * mebibyte - 1] = 'y';
  pool.give_back(again, 3 * mebibyte);
}

TEST(BlockPool, KeepsLittleMoreThanWasEverInUse) {
  BlockPool pool(8192 * mebibyte);
  for (std::size_t bytes = mebibyte; bytes <= 256 * mebibyte; bytes += mebibyte)
    pool.give_back(pool.take(bytes), bytes);
  EXPECT_GE(pool.idle_bytes(), 256 * mebibyte);
  EXPECT_LE(pool.idle_bytes(), 512 * mebibyte);
}

TEST(BlockPool, GivesIdleBlocksUpNearItsLimitAndRecoversFromReachingIt) {
  BlockPool pool(64 * mebibyte);
  pool.give_back(pool.take(8 * mebibyte), 8 * mebibyte);
  EXPECT_EQ(pool.idle_bytes(), 8 * mebibyte);
  void* large = pool.take(60 * mebibyte);
  EXPECT_EQ(pool.idle_bytes(), 0);
  EXPECT_THAT([&] { pool.take(8 * mebibyte); }, fails_with(ErrorKind::memory, "out of memory"));
  pool.give_back(large, 60 * mebibyte);
  pool.give_back(pool.take(8 * mebibyte), 8 * mebibyte);
}

TEST(BlockPool, FreesABlockThatALongRunOfOtherWorkHasNotNeeded) {
  BlockPool pool(1024 * mebibyte);
  pool.give_back(pool.take(100 * mebibyte), 100 * mebibyte);
  const auto work = [&](int steps) {
    for (int step = 0; step < steps; ++step) pool.give_back(pool.take(mebibyte), mebibyte);
  };
  work(10'000);
  EXPECT_EQ(pool.idle_bytes(), 101 * mebibyte);
  work(30'000);
  EXPECT_EQ(pool.idle_bytes(), mebibyte);
}

TEST(BlockPool, GivesUpThePagesOfAnEarlierUserBeforeItRefuses) {
  BlockPool pool(64 * mebibyte);
  auto* block = static_cast<char*>(pool.take(10 * mebibyte));
  std::memset(block, 'x', 10 * mebibyte);
  pool.give_back(block, 10 * mebibyte);
  ASSERT_EQ(pool.take(9 * mebibyte), block);
  EXPECT_EQ(pool.held_bytes(), 10 * mebibyte);
  void* rest = pool.take(55 * mebibyte);  // Its class has 56.
  EXPECT_EQ(pool.held_bytes(), 64 * mebibyte);
  EXPECT_EQ(block[9 * mebibyte - 1], 'x');
  pool.give_back(rest, 55 * mebibyte);
  pool.give_back(block, 9 * mebibyte);
  EXPECT_EQ(pool.held_bytes(), 9 * mebibyte);
}

/// Returns only if `threads` tasks run at once.
void meet(int threads) {
  std::latch all(threads);
  parallel_for(threads, threads, [&](std::int64_t, int) { all.arrive_and_wait(); });
}

TEST(ThreadPool, RunsEachTaskOnceAndGivesEachThreadItsOwnNumber) {
  for (int round = 0; round < 2000; ++round) {
    const int tasks = round % 23, threads = 1 + round % 5;
    std::vector<int> runs(tasks);
    std::vector<std::atomic<int>> users(std::min(tasks, threads));
    parallel_for(tasks, threads, [&](std::int64_t task, int thread) {
      EXPECT_EQ(++users.at(thread), 1);
      ++runs[task];
      --users[thread];
    });
    ASSERT_EQ(runs, std::vector<int>(tasks, 1));
  }
}

TEST(ThreadPool, WakesWorkersThatHaveFallenAsleep) {
  for (int pause = 0; pause < 1000; pause += 10) {
    meet(2 + pause % 3);
    std::this_thread::sleep_for(std::chrono::microseconds(pause));
  }
}

TEST(ThreadPool, WakesAllOfManyWorkers) {
  for (const int threads : {64, 5, 22, 64}) {
    meet(threads);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ThreadPool, ASecondCallerWorksAloneRatherThanWait) {
  std::vector<int> threads;
  parallel_for(2, 2, [&](std::int64_t task, int) {
    if (task != 0) return;
    std::thread([&] {
      parallel_for(3, 2, [&](std::int64_t, int thread) { threads.push_back(thread); });
    }).join();
  });
  EXPECT_THAT(threads, ::testing::ElementsAre(0, 0, 0));
}

TEST(ThreadPool, AForkedChildGetsWorkersOfItsOwn) {
  GTEST_FLAG_SET(death_test_style, "fast");
  meet(3);
  EXPECT_EXIT((alarm(60), meet(3), _exit(0)), ExitedWithCode(0), "");
}

}  // namespace
}  // namespace frit::device
