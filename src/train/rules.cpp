#include "train/rules.hpp"

#include <algorithm>
#include <cmath>

#include "frit/ops.hpp"

namespace frit::train {
namespace {

using detail::UpdateRule;

// A 0-d factor in the type of what it multiplies.
Tensor like(const Tensor& factor, const Tensor& x) { return astype(factor, x.dtype().real()); }

// 1 - decay^step, which cancels nothing even where the device has only f32.
Tensor bias(double decay, const Tensor& step) { return -expm1(step * std::log(decay)); }

Tensor squared_magnitude(const Tensor& x) { return x.dtype().is_complex() ? square(abs(x)) : square(x); }

// The quintic Newton-Schulz iteration, which brings every singular value near 1.
Tensor orthogonalised(Tensor x, std::int64_t steps) {
  const bool is_tall = x.shape(0) > x.shape(1);
  if (is_tall) x = x.T();
  x = x / maximum(sqrt(sum(square(x))), 1e-7);
  for (std::int64_t i = 0; i < steps; ++i) {
    const Tensor gram = matmul(x, x.T());
    x = matmul(matmul(gram, gram) * 2.0315 - gram * 4.775, x) + x * 3.4445;
  }
  return is_tall ? x.T() : x;
}

}  // namespace

Tensor Update::advance(const char* slot, const Tensor& like,
                       const std::function<Tensor(const Tensor&)>& change) {
  const std::string name = path_ + '/' + slot;
  const auto found = state_.find(name);
  if (found != state_.end() && found->second.shape() != like.shape()) {
    detail::fail(ErrorKind::value, "step: the optimizer's state for ", path_, " has shape ",
                 found->second.shape(), ", but the parameter has ", like.shape());
  }
  // The zero is 0-d, since a compiled first step would keep a whole one as a constant for as long as it
  // lives.
  return written_[name] =
             change(found == state_.end() ? zeros({}, like.dtype(), like.device()) : found->second);
}

Tensor Update::average(const char* slot, const Tensor& value, double decay) {
  return advance(slot, value, [&](const Tensor& old) { return old * decay + value * (1 - decay); });
}

Tensor Update::apply(const UpdateRule& rule, const Tensor& weight, const Tensor& gradient) {
  switch (rule.kind) {
    case UpdateRule::Kind::sgd: return sgd(rule, weight, gradient);
    case UpdateRule::Kind::rmsprop: return rmsprop(rule, weight, gradient);
    case UpdateRule::Kind::muon: return muon(rule, weight, gradient);
    default: return adam(rule, weight, gradient);
  }
}

Tensor Update::sgd(const UpdateRule& rule, const Tensor& weight, Tensor gradient) {
  if (rule.weight_decay != 0) gradient = gradient + weight * rule.weight_decay;
  if (rule.momentum != 0) {
    const Tensor velocity = advance("momentum_buffer", gradient, [&](const Tensor& old) {
      // The first gradient is not damped.
      return old * rule.momentum +
             (rule.dampening == 0
                  ? gradient
                  : gradient * like(1 - rule.dampening * astype(step_ > 1, step_.dtype()), gradient));
    });
    gradient = rule.nesterov ? gradient + velocity * rule.momentum : velocity;
  }
  return weight - like(rate_, weight) * gradient;
}

Tensor Update::adam(const UpdateRule& rule, Tensor weight, Tensor gradient) {
  if (rule.weight_decay != 0 && rule.kind == UpdateRule::Kind::adam)
    gradient = gradient + weight * rule.weight_decay;
  if (rule.weight_decay != 0 && rule.kind != UpdateRule::Kind::adam)
    weight = weight * like(1 - rate_ * rule.weight_decay, weight);
  const Tensor mean = average("exp_avg", gradient, rule.momentum);
  Tensor variance = average("exp_avg_sq", squared_magnitude(gradient), rule.square_decay);
  if (rule.amsgrad)
    variance = advance("max_exp_avg_sq", variance, [&](const Tensor& old) { return maximum(old, variance); });
  const Tensor step_size = rate_ / bias(rule.momentum, step_);
  const Tensor correction = rsqrt(bias(rule.square_decay, step_));
  return weight - like(step_size, weight) * mean / (sqrt(variance) * like(correction, weight) + rule.eps);
}

Tensor Update::rmsprop(const UpdateRule& rule, const Tensor& weight, Tensor gradient) {
  if (rule.weight_decay != 0) gradient = gradient + weight * rule.weight_decay;
  Tensor variance = average("square_avg", squared_magnitude(gradient), rule.square_decay);
  if (rule.centered)
    variance = variance - squared_magnitude(average("grad_avg", gradient, rule.square_decay));
  Tensor direction = gradient / (sqrt(variance) + rule.eps);
  if (rule.momentum != 0) {
    direction = advance("momentum_buffer", direction,
                        [&](const Tensor& old) { return old * rule.momentum + direction; });
  }
  return weight - like(rate_, weight) * direction;
}

Tensor Update::muon(const UpdateRule& rule, const Tensor& weight, const Tensor& gradient) {
  if (shape_.size() < 2 || weight.size() == 0) {
    const optim::AdamWOptions usual;
    return adam({.kind = UpdateRule::Kind::adamw,
                 .weight_decay = rule.weight_decay,
                 .momentum = usual.beta1,
                 .square_decay = usual.beta2,
                 .eps = usual.eps},
                weight, gradient);
  }
  const Tensor velocity = average("momentum_buffer", gradient, rule.momentum);
  const Tensor part = rule.nesterov ? gradient * (1 - rule.momentum) + velocity * rule.momentum : velocity;
  const Tensor direction = reshape(replica_.whole(path_, part, shape_), {shape_[0], -1});
  const double aspect =
      std::max(1.0, static_cast<double>(direction.shape(0)) / static_cast<double>(direction.shape(1)));
  return weight * like(1 - rate_ * rule.weight_decay, weight) -
         like(rate_ * std::sqrt(aspect), weight) *
             replica_.own(reshape(orthogonalised(direction, rule.orthogonalising_steps), shape_));
}

}  // namespace frit::train
