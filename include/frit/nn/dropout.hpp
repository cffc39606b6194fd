#pragma once

#include "frit/nn/mode.hpp"
#include "frit/tree.hpp"

namespace frit::nn {

/// `x` with each element zeroed with probability `p`, and the others divided by `1 - p`. Without a `key`,
/// each call draws a new mask, inside `compile` too.
Tensor dropout(const Tensor& x, double p = 0.5, const Tensor& key = {});

/// `dropout` in `Mode::train`, and nothing in `Mode::eval`.
struct Dropout {
  Dropout() = default;
  explicit Dropout(double probability);

  /// `x`, in training with elements dropped.
  Tensor operator()(const Tensor& x) const;

  double p = 0.5;
  Mode mode = Mode::train;
  FRIT_FIELDS(p, mode)
};

}  // namespace frit::nn
