#pragma once

#include "frit/optim.hpp"

namespace frit::train {

/// One rank's side of training that a group shares. In a group of one, everything passes through unchanged.
/// A sharded optimizer sees a parameter as one flat run, padded with zeros and cut evenly among the ranks.
class Replica {
 public:
  using NamedState = detail::NamedState;

  explicit Replica(const detail::Sharing& sharing) : sharing_(sharing) {}

  bool is_sharded() const { return sharing_.is_sharded && sharing_.group.size() > 1; }

  /// This rank's part of a tensor with a parameter's shape.
  Tensor own(const Tensor& whole) const;
  /// The tensor of `shape` of which each rank has a `part`.
  Tensor whole(const std::string& path, const Tensor& part, const Shape& shape) const;

  /// Replaces each gradient with this rank's part of the ranks' mean.
  void average(NamedState& gradients, const detail::LeafOrder& order) const;
  /// The joint norm of the averaged gradients.
  Tensor norm(const NamedState& gradients) const;
  /// Replaces each part in `updated` with the whole parameter, and adds rank 0's values of the model's state.
  void spread(NamedState& updated, const NamedState& model, const detail::LeafOrder& order) const;

 private:
  Tensor padded(const Tensor& whole) const;
  /// Replaces those of `tensors` that `order` names.
  void exchange(detail::TreeCollective collective, NamedState& tensors,
                std::span<const std::string> order) const;

  const detail::Sharing& sharing_;
};

}  // namespace frit::train
