#pragma once

#include <cstdint>

namespace frit::device {

inline constexpr int max_threads = 1024;

using TaskFunction = void (*)(const void* context, std::int64_t task, int thread) noexcept;

/// `parallel_for`, for at least two tasks and two threads.
void run_on_pool(std::int64_t tasks, int threads, TaskFunction function, const void* context) noexcept;

/// Calls `body(task, thread)` once for each task below `tasks`, on at most `threads` threads, and waits.
/// Tasks start in order. `thread` is below both counts, and no two running calls share it; the caller is 0.
/// While the pool serves one caller, any other does its tasks alone. `body` must not throw.
template <class Body>
void parallel_for(std::int64_t tasks, int threads, const Body& body) {
  if (tasks <= 1 || threads <= 1) {
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
    return;
  }
  const TaskFunction function = [](const void* context, std::int64_t task, int thread) noexcept {
    (*static_cast<const Body*>(context))(task, thread);
  };
  run_on_pool(tasks, threads, function, &body);
}

}  // namespace frit::device
