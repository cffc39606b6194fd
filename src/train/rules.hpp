#pragma once

#include "frit/optim.hpp"
#include "train/replica.hpp"

namespace frit::train {

/// One parameter's part in a step. Its tensors are the replica's own parts, in the type that the update is
/// computed in.
class Update {
 public:
  /// `rate` and `step`, which counts from 1, are 0-d f64. `written` gets the new values of the parameter's
  /// slots.
  Update(const std::string& path, const Shape& shape, const Replica& replica, const detail::NamedState& state,
         detail::NamedState& written, Tensor rate, Tensor step)
      : path_(path),
        shape_(shape),
        replica_(replica),
        state_(state),
        written_(written),
        rate_(std::move(rate)),
        step_(std::move(step)) {}

  /// The new value of `weight`.
  Tensor apply(const detail::UpdateRule& rule, const Tensor& weight, const Tensor& gradient);

 private:
  Tensor sgd(const detail::UpdateRule& rule, const Tensor& weight, Tensor gradient);
  Tensor adam(const detail::UpdateRule& rule, Tensor weight, Tensor gradient);
  Tensor rmsprop(const detail::UpdateRule& rule, const Tensor& weight, Tensor gradient);
  Tensor muon(const detail::UpdateRule& rule, const Tensor& weight, const Tensor& gradient);

  /// Replaces a slot, which starts as zeros like `like`, with `change` of it.
  Tensor advance(const char* slot, const Tensor& like, const std::function<Tensor(const Tensor&)>& change);
  /// Moves a slot towards `value`, keeping the fraction `decay` of it.
  Tensor average(const char* slot, const Tensor& value, double decay);

  const std::string& path_;
  const Shape& shape_;  // Of the whole parameter.
  const Replica& replica_;
  const detail::NamedState& state_;
  detail::NamedState& written_;
  Tensor rate_, step_;
};

}  // namespace frit::train
