#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "frit/tuning.hpp"
#include "runtime/tuning/answers.hpp"

namespace frit::runtime::tuning {

using Clock = std::chrono::steady_clock;

/// One computation that can be run with any answers.
class Subject {
 public:
  /// What lowering made of some answers.
  struct Outline {
    std::string launches;  ///< Equal only for answers that run alike.
    std::vector<Question> questions;
  };
  /// Runs it, and gives the seconds that one run takes.
  using Timer = std::function<double()>;

  virtual ~Subject() = default;
  virtual Outline outline(const Answers& answers) = 0;
  /// Compiles and runs it. Gives none if the result is not that of the defaults, which are prepared first.
  virtual Timer prepare(const Answers& answers) = 0;
};

/// Tries `first_guess`, and then changes one decision at a time for as long as that helps. It stops near
/// `least_seconds`, the time that the device's peak allows.
TunedKernel search(Subject& subject, const Answers& first_guess, double least_seconds,
                   Clock::time_point deadline);

}  // namespace frit::runtime::tuning
