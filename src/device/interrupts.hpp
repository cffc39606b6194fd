#pragma once

#include <cstdint>

#include "frit/detail/interrupts.hpp"

namespace frit::device {

struct Bindings;
struct CommandList;

/// Unwinds to the outermost `run_interruptibly`. It is no `Error`, so nothing on the way takes it for one.
struct Interrupted {};

/// Whether this thread is inside `run_interruptibly` and should stop. Once true, it stays so. It is cheap,
/// but now and then asks the host, so no lock may be held.
bool is_interrupted() noexcept;

void run_interruptibly(void (*work)(const void* context), const void* context, bool may_stop);

/// Calls `work` through the host, and again after each interrupt that the host's handler lets pass. Unless
/// `may_stop`, interrupts stay with the host.
template <class Work>
void run_interruptibly(const Work& work, bool may_stop = true) {
  run_interruptibly([](const void* context) { (*static_cast<const Work*>(context))(); }, &work, may_stop);
}

/// A back end that computes on the calling thread, and can leave off between two tasks.
class Resumable {
 public:
  /// The first task that has not run.
  struct Position {
    std::int64_t command = 0, task = 0;
  };

  /// Runs `commands` from `position`. Says whether it reached the end; if it was interrupted, moves
  /// `position`.
  virtual bool run_from(Position& position, const CommandList& commands, const Bindings& bindings) = 0;

 protected:
  ~Resumable() = default;
};

}  // namespace frit::device
