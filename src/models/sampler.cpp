#include "models/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "frit/detail/message.hpp"

namespace frit::models {
namespace {

/// The first of the largest.
Token likeliest(std::span<const float> logits) {
  std::size_t best = 0;
  bool any_nan = false;
  for (std::size_t token = 0; token < logits.size(); ++token) {
    any_nan |= std::isnan(logits[token]);
    if (logits[token] > logits[best]) best = token;
  }
  if (any_nan || !std::isfinite(logits[best])) {
    detail::fail(
        ErrorKind::value,
        "generate: the model's logits are not finite: its weights are damaged, or it needs a wider dtype");
  }
  return static_cast<Token>(best);
}

}  // namespace

Sampler::Sampler(const GenerateOptions& options)
    : temperature_(options.temperature),
      top_k_(options.top_k),
      top_p_(options.top_p),
      random_(options.seed ? *options.seed : std::random_device()()) {
  if (!std::isfinite(temperature_) || temperature_ < 0) {
    detail::fail(ErrorKind::value, "generate: temperature must be finite and not negative, but is ",
                 temperature_);
  }
  if (top_k_ < 0) detail::fail(ErrorKind::value, "generate: top_k must not be negative, but is ", top_k_);
  if (!(top_p_ > 0 && top_p_ <= 1)) {
    detail::fail(ErrorKind::value, "generate: top_p must be above 0 and at most 1, but is ", top_p_);
  }
}

Token Sampler::choose(std::span<const float> logits) {
  const Token best = likeliest(logits);
  if (temperature_ == 0) return best;

  candidates_.clear();
  for (Token token = 0; token < std::ssize(logits); ++token) {
    const double weight = std::exp((static_cast<double>(logits[token]) - logits[best]) / temperature_);
    if (weight > 0) candidates_.push_back({weight, token});
  }
  if (top_k_ > 0 && top_k_ < std::ssize(candidates_)) keep_top_k();
  if (top_p_ < 1) keep_top_p();
  return draw();
}

void Sampler::keep_top_k() {
  std::partial_sort(candidates_.begin(), candidates_.begin() + top_k_, candidates_.end());
  candidates_.resize(top_k_);
}

void Sampler::keep_top_p() {
  const double total = total_weight();
  // Those under this bound weigh too little to be needed even all together, so they need no sorting.
  const double bound = std::min((1 - top_p_) * total / static_cast<double>(candidates_.size()), 1.0);
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < bound; });
  std::sort(candidates_.begin(), candidates_.end());

  std::size_t kept = 0;
  for (double sum = 0; kept < candidates_.size() && sum < top_p_ * total; ++kept)
    sum += candidates_[kept].weight;
  candidates_.resize(kept);
}

double Sampler::total_weight() const {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.weight;
  return total;
}

Token Sampler::draw() {
  // The standard fixes the generator's bits, but not what its distributions make of them.
  double rest = static_cast<double>(random_() >> 11) * 0x1p-53 * total_weight();
  for (const Candidate& candidate : candidates_) {
    rest -= candidate.weight;
    if (rest < 0) return candidate.token;
  }
  return candidates_.back().token;
}

}  // namespace frit::models
