#include "device/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace frit::device {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to span the gaps between a model's kernels, since waking a thread takes tens of microseconds.
constexpr auto spin_time = std::chrono::microseconds(300);
constexpr int woken_by_each = 4;
constexpr const char* worker_name = "frit worker";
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
/// Each step is one addition, which cannot fail; many workers that compared and swapped would undo each
/// other.
class Gate {
 public:
  /// Starts a job for the workers whose numbers are below `threads`.
  void open(int threads) { word_ += one_job + threads * one_thread; }
  void close(int threads) { word_ -= threads * one_thread; }
  bool is_empty() const { return word_ % one_thread == 0; }

  /// Whether `thread` may enter a job other than `last_job`.
  bool is_open(int thread, std::uint64_t last_job) const { return admits(word_, thread, last_job); }

  bool try_enter(int thread, std::uint64_t& last_job) {
    if (!is_open(thread, last_job)) return false;
    const std::uint64_t word = word_++;
    if (!admits(word, thread, last_job)) {
      leave();
      return false;
    }
    last_job = word / one_job;
    return true;
  }
  void leave() { --word_; }

 private:
  static constexpr std::uint64_t one_thread = 1 << 16;
  static constexpr std::uint64_t one_job = one_thread << 16;

  static bool admits(std::uint64_t word, int thread, std::uint64_t last_job) {
    return word / one_job != last_job && std::cmp_less(thread, word % one_job / one_thread);
  }

  // From the top: the job's number, how many threads it takes (0 once closed), and how many are inside.
  std::atomic<std::uint64_t> word_ = 0;
};

struct alignas(apart) Worker {
  std::atomic<bool> asleep = false;
  std::mutex mutex;
  std::condition_variable woken;
};

class ThreadPool {
 public:
  /// Runs the tasks and gives how many ran, unless another caller is using the pool.
  std::optional<std::int64_t> try_run(std::int64_t tasks, int threads, StopCheck should_stop,
                                      TaskFunction function, const void* context) {
    if (busy_.exchange(true, std::memory_order_acquire)) return std::nullopt;
    threads = std::min(threads, grow(threads));
    tasks_ = tasks;
    function_ = function;
    context_ = context;
    next_task_.store(0, std::memory_order_relaxed);
    threads_ = threads;
    gate_.open(threads);
    const std::int64_t started = work(0, should_stop);
    gate_.close(threads);
    while (!spin([&] { return gate_.is_empty(); })) {
    }
    busy_.store(false, std::memory_order_release);
    return started;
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

  /// Gives the number of tasks that all threads together start.
  std::int64_t work(int thread, StopCheck should_stop) {
    // Waking a thread is a system call, so each thread wakes only a few, which wake the next.
    const int last_woken = std::min((thread + 1) * woken_by_each, threads_ - 1);
    for (int other = thread * woken_by_each + 1; other <= last_woken; ++other) wake(*workers_[other - 1]);

    const std::int64_t tasks = tasks_;
    const TaskFunction function = function_;
    const void* context = context_;
    for (std::int64_t task = next_task_++; task < tasks; task = next_task_++) {
      function(context, task, thread);
      if (should_stop != nullptr && should_stop()) return std::min(next_task_.exchange(tasks), tasks);
    }
    return tasks;
  }

  [[noreturn]] void serve(Worker& self, int thread) {
#if defined(__APPLE__)
    pthread_setname_np(worker_name);
#else
    pthread_setname_np(pthread_self(), worker_name);
#endif
    std::uint64_t last_job = 0;
    const auto try_enter = [&] { return gate_.try_enter(thread, last_job); };
    for (;;) {
      for (auto deadline = Clock::now() + spin_time; !spin(try_enter);) {
        if (Clock::now() < deadline) continue;
        sleep(self, thread, last_job);
        deadline = Clock::now() + spin_time;
      }
      work(thread, nullptr);
      gate_.leave();
    }
  }

  void sleep(Worker& self, int thread, std::uint64_t last_job) {
    std::unique_lock lock(self.mutex);
    // Its waker reads this flag after the gate has opened, so one side or the other sees the job.
    self.asleep = true;
    if (gate_.is_open(thread, last_job)) self.asleep = false;
    self.woken.wait(lock, [&] { return !self.asleep; });
  }

  std::atomic<bool> busy_ = false;
  // It grows only while no worker is inside the gate.
  alignas(apart) std::vector<std::unique_ptr<Worker>> workers_;

  // The job shares a cache line with the gate, so a worker gets both at once.
  alignas(apart) Gate gate_;
  int threads_ = 0;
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

std::int64_t run_on_pool(std::int64_t tasks, int threads, StopCheck should_stop, TaskFunction function,
                         const void* context) noexcept {
  threads = static_cast<int>(std::min<std::int64_t>({tasks, threads, max_threads}));
  if (threads > 1) {
    if (const auto started = process.pool.try_run(tasks, threads, should_stop, function, context))
      return *started;
  }
  for (std::int64_t task = 0; task < tasks; ++task) {
    function(context, task, 0);
    if (should_stop != nullptr && should_stop()) return task + 1;
  }
  return tasks;
}

}  // namespace frit::device
