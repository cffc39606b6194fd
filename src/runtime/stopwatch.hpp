#pragma once

#include <chrono>

namespace frit::runtime {

/// Runs from when it is made.
class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  /// How long after `earlier` it was made.
  double since(const Stopwatch& earlier) const {
    return std::chrono::duration<double>(start_ - earlier.start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace frit::runtime
