#include "device/interrupts.hpp"

#include <atomic>
#include <ctime>
#include <exception>
#include <utility>

namespace frit {
namespace {

constexpr std::int64_t nanoseconds_between_polls = 100'000'000;
// A small operation would notice even a read of the clock. Larger work polls for itself.
constexpr unsigned attempts_between_polls = 16;

std::atomic<const detail::WorkHost*> current_host;

struct ThreadState {
  const detail::WorkHost* host = nullptr;  // Set while the thread is inside `run_interruptibly`.
  bool may_stop = false;
  bool is_interrupted = false;
  unsigned attempts = 0;
  std::int64_t next_poll = 0;
};
thread_local constinit ThreadState thread_state;

// Good to a few milliseconds, and several times quicker to read than the steady clock.
std::int64_t rough_nanoseconds() noexcept {
  timespec now{};
#if defined(__APPLE__)
  clock_gettime(CLOCK_MONOTONIC_RAW_APPROX, &now);
#else
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#endif
  return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

bool poll(ThreadState& state) noexcept {
  if (!state.may_stop) return false;
  if (!state.is_interrupted && rough_nanoseconds() >= state.next_poll) {
    state.is_interrupted = state.host->take_interrupt();
    state.next_poll = rough_nanoseconds() + nanoseconds_between_polls;
  }
  return state.is_interrupted;
}

struct Attempt {
  ThreadState& state;
  const detail::WorkHost& host;
  void (*work)(const void*);
  const void* context;
  bool may_stop;

  void run() const {
    struct Leave {
      ThreadState& state;
      ~Leave() {
        state.host = nullptr;
        state.may_stop = false;
      }
    } const leave{state};
    state.host = &host;
    state.may_stop = may_stop;
    if (++state.attempts % attempts_between_polls == 0 && poll(state)) throw device::Interrupted();
    work(context);
  }
};

}  // namespace

bool device::is_interrupted() noexcept { return poll(thread_state); }

void device::run_interruptibly(void (*work)(const void*), const void* context, bool may_stop) {
  const detail::WorkHost* host = current_host.load(std::memory_order_acquire);
  if (host == nullptr) return work(context);
  ThreadState& state = thread_state;
  if (state.host != nullptr) {
    if (may_stop && poll(state)) throw Interrupted();
    struct Restore {
      bool& may_stop;
      bool before;
      ~Restore() { may_stop = before; }
    } const restore{state.may_stop, std::exchange(state.may_stop, state.may_stop && may_stop)};
    return work(context);
  }
  const Attempt attempt{state, *host, work, context, may_stop};
  const auto handle = [&] {
    if (std::exchange(state.is_interrupted, false)) host->handle_interrupt();
  };
  for (bool is_done = false; !is_done; handle()) {
    try {
      host->run([](const void* one) { static_cast<const Attempt*>(one)->run(); }, &attempt);
      is_done = true;
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the loop handles it.
    } catch (const std::exception&) {
      handle();
      throw;
    }
  }
}

void detail::set_work_host(const WorkHost* host) noexcept {
  current_host.store(host, std::memory_order_release);
}

void detail::allow_interrupt() {
  device::run_interruptibly([] {
    if (device::is_interrupted()) throw device::Interrupted();
  });
}

}  // namespace frit
