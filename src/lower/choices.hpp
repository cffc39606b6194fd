#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lower/fusion.hpp"

namespace frit::lower {

/// Answers the questions that a template asks while it is lowered: which tile, which algorithm.
class Choices {
 public:
  virtual ~Choices() = default;
  /// Gives `preferred` or one of `others`.
  virtual std::int64_t choose(std::string_view name, std::int64_t preferred,
                              const std::vector<std::int64_t>& others) = 0;
};

/// One decision that tuning may change. Each of `others` must be right for this fusion, and `preferred`
/// stands when nothing was tuned.
inline std::int64_t choose(const Fusion& fusion, std::string_view name, std::int64_t preferred,
                           const std::vector<std::int64_t>& others) {
  return fusion.choices == nullptr ? preferred : fusion.choices->choose(name, preferred, others);
}

}  // namespace frit::lower
