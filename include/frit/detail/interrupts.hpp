#pragma once

namespace frit::detail {

/// What a program that hosts frit, such as an interpreter, does about long work.
struct WorkHost {
  /// Calls `work(context)`, which compiles, computes or waits, having let go of what other threads need.
  void (*run)(void (*work)(const void* context), const void* context);
  /// Whether the calling thread should stop. It is asked about ten times a second in the midst of work, so it
  /// must not use tensors.
  bool (*take_interrupt)() noexcept;
  /// Called once for each interrupt, when the work has stopped and tensors may be used. What it throws
  /// reaches the caller of the work; if it returns, the work goes on.
  void (*handle_interrupt)();
};

/// Sets the host of the process, which must outlive all work. Null means none.
void set_work_host(const WorkHost* host) noexcept;

/// A place in a long loop at which it may be left by an exception, if the host has an interrupt.
void allow_interrupt();

}  // namespace frit::detail
