#include "runtime/tuning/search.hpp"

#include <optional>
#include <set>

#include "frit/detail/interrupts.hpp"
#include "frit/error.hpp"

namespace frit::runtime::tuning {
namespace {

// Of two that are equally fast, one wins 10 of 11 rounds once in 170 times.
constexpr int rounds = 11;
constexpr int rounds_to_lose = 2;
constexpr double least_gain = 1.02;
constexpr double good_share_of_peak = 0.92;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

class Search {
 public:
  Search(Subject& subject, double least_seconds, Clock::time_point deadline)
      : subject_(subject),
        least_seconds_(least_seconds),
        deadline_(deadline),
        default_timer_(subject.prepare({})),
        best_(default_timer_) {
    tried_.insert(subject.outline({}).launches);
    result_.default_seconds = median({best_(), best_(), best_()});
    result_.tuned_seconds = result_.default_seconds;
  }

  TunedKernel run(const Answers& first_guess) {
    attempt(first_guess);
    while (sweep()) {
    }
    result_.near_peak = is_near_peak();
    return result_;
  }

 private:
  bool is_near_peak() const { return least_seconds_ >= good_share_of_peak * result_.tuned_seconds; }

  /// Tries each other value of each decision, and says whether any helped.
  bool sweep() {
    bool improved = false;
    for (const Question& question : subject_.outline(result_.choices).questions) {
      for (const std::int64_t value : question.alternatives) {
        if (Clock::now() >= deadline_ || is_near_peak()) return false;
        Answers answers = result_.choices;
        answers[question.name] = value;
        if (value == question.preferred) answers.erase(question.name);
        improved |= attempt(answers);
      }
    }
    return improved;
  }

  bool attempt(const Answers& answers) {
    detail::allow_interrupt();
    const Subject::Timer timer = prepare_if_new(answers);
    if (!timer) return false;
    const std::optional<double> gain = gain_over(best_, timer);
    if (!gain) return false;
    // Gains over earlier winners need not add up, so the defaults must lose too.
    const std::optional<double> total = result_.choices.empty() ? gain : gain_over(default_timer_, timer);
    if (!total) return false;
    best_ = timer;
    result_.choices = answers;
    result_.tuned_seconds = result_.default_seconds / *total;
    return true;
  }

  Subject::Timer prepare_if_new(const Answers& answers) {
    Subject::Timer timer;
    try {
      if (!tried_.insert(subject_.outline(answers).launches).second) return timer;
      timer = subject_.prepare(answers);
    } catch (const Error&) {
      timer = nullptr;  // One that the device cannot compile or hold must not end the search.
    }
    ++result_.candidates;
    if (!timer) ++result_.rejected;
    return timer;
  }

  /// How many times faster `challenger` is, if that is beyond noise. The two take turns, so that a change in
  /// the machine's load or clock meets both.
  std::optional<double> gain_over(const Subject::Timer& holder, const Subject::Timer& challenger) const {
    std::vector<double> gains;
    for (int round = 0, lost = 0; round < rounds; ++round) {
      if (Clock::now() >= deadline_) return std::nullopt;
      const bool holder_first = round % 2 == 0;
      const double first = holder_first ? holder() : challenger();
      const double second = holder_first ? challenger() : holder();
      gains.push_back(holder_first ? first / second : second / first);
      if (gains.back() <= 1 && ++lost == rounds_to_lose) return std::nullopt;
    }
    const double gain = median(gains);
    return gain >= least_gain ? std::optional(gain) : std::nullopt;
  }

  Subject& subject_;
  double least_seconds_;
  Clock::time_point deadline_;
  Subject::Timer default_timer_, best_;
  std::set<std::string> tried_;
  TunedKernel result_;
};

}  // namespace

TunedKernel search(Subject& subject, const Answers& first_guess, double least_seconds,
                   Clock::time_point deadline) {
  return Search(subject, least_seconds, deadline).run(first_guess);
}

}  // namespace frit::runtime::tuning
