#include <algorithm>
#include <cmath>
#include <numbers>

#include "frit/optim.hpp"

namespace frit::optim {
namespace {

void check_steps(std::string_view name, std::int64_t steps) {
  if (steps < 1) detail::fail(ErrorKind::value, name, ": the number of steps must be positive, got ", steps);
}

double progress(std::int64_t step, std::int64_t steps) {
  return static_cast<double>(std::clamp<std::int64_t>(step, 0, steps)) / static_cast<double>(steps);
}

}  // namespace

Schedule cosine_decay(double first, std::int64_t steps, double last) {
  check_steps("cosine_decay", steps);
  return [=](std::int64_t step) {
    return std::lerp(last, first, (1 + std::cos(std::numbers::pi * progress(step, steps))) / 2);
  };
}

Schedule linear_schedule(double first, std::int64_t steps, double last) {
  check_steps("linear_schedule", steps);
  return [=](std::int64_t step) { return std::lerp(first, last, progress(step, steps)); };
}

Schedule step_decay(double first, std::int64_t interval, double factor) {
  check_steps("step_decay", interval);
  return [=](std::int64_t step) {
    const std::int64_t decays = step / interval;
    return first * std::pow(factor, decays);
  };
}

Schedule warmup(std::int64_t steps, Schedule then) {
  check_steps("warmup", steps);
  return [steps, then = std::move(then)](std::int64_t step) {
    return step < steps ? then(0) * progress(step + 1, steps) : then(step - steps);
  };
}

}  // namespace frit::optim
