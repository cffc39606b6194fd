#pragma once

#include <cstdint>

namespace frit::device {

inline constexpr int max_threads = 1024;

using TaskFunction = void (*)(const void* context, std::int64_t task, int thread) noexcept;

using StopCheck = bool (*)() noexcept;

/// `parallel_for_until`, for at least two tasks.
std::int64_t run_on_pool(std::int64_t tasks, int threads, StopCheck should_stop, TaskFunction function,
                         const void* context) noexcept;

/// `parallel_for`, in which the caller asks `should_stop`, unless that is null, between its tasks. Gives the
/// first task that has not run, or `tasks`; all before it have.
template <class Body>
std::int64_t parallel_for_until(std::int64_t tasks, int threads, StopCheck should_stop, const Body& body) {
  if (tasks <= 1) {
    if (tasks == 1) body(0, 0);
    return tasks;
  }
  const TaskFunction function = [](const void* context, std::int64_t task, int thread) noexcept {
    (*static_cast<const Body*>(context))(task, thread);
  };
  return run_on_pool(tasks, threads, should_stop, function, &body);
}

/// Calls `body(task, thread)` once for each task below `tasks`, on at most `threads` threads, and waits.
/// Tasks start in order. `thread` is below both counts, and no two running calls share it; the caller is 0.
/// While the pool serves one caller, any other does its tasks alone. `body` must not throw.
template <class Body>
void parallel_for(std::int64_t tasks, int threads, const Body& body) {
  parallel_for_until(tasks, threads, nullptr, body);
}

}  // namespace frit::device
