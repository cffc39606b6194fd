#include "device/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace frit::device {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to span the gaps between a model's kernels, since waking a thread takes tens of microseconds.
constexpr auto spin_time = std::chrono::microseconds(300);
// Processors fetch cache lines in pairs.
constexpr std::size_t apart = 128;

/// Polls `done` for a few microseconds, then lets any other thread that waits for this core run.
template <class Done>
bool spin(const Done& done) {
  for (int attempt = 0; attempt < 256; ++attempt) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

/// Admits workers to a job. The caller closes it when the tasks run out, and waits only for those inside, so
/// a worker that is slow to wake delays nobody.
struct alignas(8) Gate {
  std::uint32_t job = 0;
  std::uint16_t threads = 0;  // Workers with a lower number may enter; 0 when closed.
  std::uint16_t inside = 0;

  bool admits(int thread, std::uint32_t last_job) const { return job != last_job && thread < threads; }
};
static_assert(std::atomic<Gate>::is_always_lock_free);

struct alignas(apart) Worker {
  std::atomic<bool> asleep = false;
  std::mutex mutex;
  std::condition_variable woken;
};

class ThreadPool {
 public:
  /// Runs the tasks, unless another caller is using the pool.
  bool try_run(std::int64_t tasks, int threads, TaskFunction function, const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    threads = std::min(threads, grow(threads));
    tasks_ = tasks;
    function_ = function;
    context_ = context;
    next_task_.store(0, std::memory_order_relaxed);
    gate_.store({.job = ++jobs_, .threads = static_cast<std::uint16_t>(threads)});
    for (int thread = 1; thread < threads; ++thread) wake(*workers_[thread - 1]);

    work(0);
    change_gate([](Gate& gate) { gate.threads = 0; });
    while (!spin([&] { return gate_.load(std::memory_order_acquire).inside == 0; })) {
    }
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  /// Starts workers until there are `threads` with the caller, if the system allows. Gives how many there
  /// are.
  int grow(int threads) {
    const auto count = [&] { return static_cast<int>(workers_.size()) + 1; };
    try {
      if (count() < threads) workers_.reserve(threads);
      while (count() < threads) {
        auto worker = std::make_unique<Worker>();
        std::thread(&ThreadPool::serve, this, std::ref(*worker), count()).detach();
        workers_.push_back(std::move(worker));
      }
    } catch (const std::exception&) {
      return count();
    }
    return count();
  }

  static void wake(Worker& worker) {
    if (!worker.asleep.load()) return;
    {
      const std::lock_guard lock(worker.mutex);
      worker.asleep = false;
    }
    worker.woken.notify_one();
  }

  template <class Change>
  void change_gate(const Change& change) {
    Gate before = gate_.load(std::memory_order_relaxed);
    Gate after;
    do {
      after = before;
      change(after);
    } while (!gate_.compare_exchange_weak(before, after));
  }

  void work(int thread) {
    const std::int64_t tasks = tasks_;
    const TaskFunction function = function_;
    const void* context = context_;
    for (std::int64_t task = next_task_++; task < tasks; task = next_task_++) function(context, task, thread);
  }

  [[noreturn]] void serve(Worker& self, int thread) {
    pthread_setname_np(pthread_self(), "frit worker");
    std::uint32_t last_job = 0;
    const auto try_enter = [&] {
      for (Gate gate = gate_.load(); gate.admits(thread, last_job);) {
        Gate entered = gate;
        ++entered.inside;
        if (!gate_.compare_exchange_weak(gate, entered)) continue;
        last_job = gate.job;
        return true;
      }
      return false;
    };
    for (;;) {
      for (auto deadline = Clock::now() + spin_time; !spin(try_enter);) {
        if (Clock::now() < deadline) continue;
        sleep(self, thread, last_job);
        deadline = Clock::now() + spin_time;
      }
      work(thread);
      change_gate([](Gate& gate) { --gate.inside; });
    }
  }

  void sleep(Worker& self, int thread, std::uint32_t last_job) {
    std::unique_lock lock(self.mutex);
    // The caller opens the gate and then reads this flag, so one side or the other sees the job.
    self.asleep = true;
    if (gate_.load().admits(thread, last_job)) self.asleep = false;
    self.woken.wait(lock, [&] { return !self.asleep; });
  }

  // For the caller that holds `busy_`.
  std::atomic<bool> busy_ = false;
  std::uint32_t jobs_ = 0;
  std::vector<std::unique_ptr<Worker>> workers_;

  // The job shares a cache line with the gate, so a worker gets both at once.
  alignas(apart) std::atomic<Gate> gate_;
  std::int64_t tasks_ = 0;
  TaskFunction function_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<std::int64_t> next_task_ = 0;
};

// Workers run until the process ends, so the pool is never destroyed.
union ProcessPool {
  constexpr ProcessPool() : pool() {}
  ~ProcessPool() {}
  ThreadPool pool;
};
constinit ProcessPool process;

// A forked child has none of the workers, so it starts afresh.
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&process.pool); });

}  // namespace

void run_on_pool(std::int64_t tasks, int threads, TaskFunction function, const void* context) noexcept {
  threads = static_cast<int>(std::min<std::int64_t>({tasks, threads, max_threads}));
  if (process.pool.try_run(tasks, threads, function, context)) return;
  for (std::int64_t task = 0; task < tasks; ++task) function(context, task, 0);
}

}  // namespace frit::device
