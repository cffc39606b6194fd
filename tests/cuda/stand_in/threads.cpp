// Its check would take a jump to another fiber's stack for a jump to a dead frame.
#undef _FORTIFY_SOURCE

#include "threads.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <span>

namespace stand_in {
namespace {

constexpr std::size_t stack_bytes = 256 << 10;
constexpr unsigned char poison = 0xFF;  // A NaN in every float type.

enum class Stop : std::uint8_t { exchange, barrier, finished, failed };

// Fibers switch by `_longjmp`, since `swapcontext` makes a system call each time.
struct Fiber {
  std::unique_ptr<std::array<char, stack_bytes>> stack =
      std::make_unique_for_overwrite<std::array<char, stack_bytes>>();
  std::jmp_buf place;
  bool started = false;
  Stop stop = Stop::finished;
  unsigned exchanges = 0;
};

struct Running {
  std::deque<Fiber> fibers;
  std::jmp_buf scheduler;
  Machine machine;
  const KernelEntry* kernel;
  void** arguments;
  const char* broken_rule;
  // A thread may give to the next exchange before the others have read the last.
  std::array<std::array<Parcel, warp_size>, 2> parcels;
};

Running& running() {
  static auto* const state = new Running;
  return *state;
}

// NOLINTBEGIN(cert-err52-cpp): no frame that is jumped over has a destructor.
void yield(Stop stop) {
  Fiber& fiber = running().fibers[running().machine.thread];
  fiber.stop = stop;
  if (_setjmp(fiber.place) == 0) _longjmp(running().scheduler, 1);
}

void fiber_main() {
  for (;;) {
    running().kernel->run(&running().machine, running().arguments);
    yield(Stop::finished);
  }
}

Stop resume(unsigned thread) {
  Fiber& fiber = running().fibers[thread];
  running().machine.thread = thread;
  if (_setjmp(running().scheduler) != 0) return running().fibers[running().machine.thread].stop;
  if (fiber.started) _longjmp(fiber.place, 1);
  fiber.started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack->data(), .ss_flags = 0, .ss_size = stack_bytes};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
  return Stop::failed;
}
// NOLINTEND(cert-err52-cpp)

const Parcel* exchange(const void* bytes, int size) {
  const unsigned thread = running().machine.thread;
  auto& parcels = running().parcels[running().fibers[thread].exchanges++ % 2];
  std::memcpy(parcels[thread % warp_size].bytes, bytes, size);
  yield(Stop::exchange);
  return parcels.data();
}

void fail(const char* rule) {
  running().broken_rule = rule;
  yield(Stop::failed);
}

Stop broken(const char* rule) {
  running().broken_rule = rule;
  return Stop::failed;
}

// Runs a warp up to its next barrier or its end.
Stop run_warp(unsigned first) {
  Stop stop = Stop::exchange;
  while (stop == Stop::exchange) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      const Stop own = resume(first + lane);
      if (own == Stop::failed) return own;
      if (lane > 0 && own != stop) return broken("the threads of a warp part ways at a shuffle or a barrier");
      stop = own;
    }
  }
  return stop;
}

Stop run_block(unsigned warps, bool backwards) {
  Stop stop = Stop::barrier;
  for (; stop == Stop::barrier; backwards = !backwards) {
    for (unsigned i = 0; i < warps; ++i) {
      const Stop own = run_warp((backwards ? warps - 1 - i : i) * warp_size);
      if (own == Stop::failed) return own;
      if (i > 0 && own != stop) return broken("a barrier is not reached by every thread");
      stop = own;
    }
  }
  return stop;
}

}  // namespace

std::string run_grid(const KernelEntry& kernel, const Grid& grid, void** arguments) {
  Running& state = running();
  if (grid.threads % warp_size != 0) return "only whole warps are modelled";
  if (state.fibers.size() < grid.threads) state.fibers.resize(grid.threads);
  state.machine = {0, 0, [] { yield(Stop::barrier); }, exchange, fail};
  state.kernel = &kernel;
  state.arguments = arguments;
  const std::span shared(kernel.shared_memory, grid.shared_bytes + 1024);
  for (unsigned i = 0; i < grid.blocks; ++i) {
    state.machine.block = i % 2 == 0 ? grid.blocks - 1 - i / 2 : i / 2;
    std::ranges::fill(shared, poison);
    if (run_block(grid.threads / warp_size, i % 2 != 0) == Stop::failed) {
      state.fibers.clear();
      return state.broken_rule;
    }
    if (std::ranges::any_of(shared.subspan(grid.shared_bytes),
                            [](unsigned char byte) { return byte != poison; })) {
      return "it writes past its shared memory";
    }
  }
  return {};
}

}  // namespace stand_in
