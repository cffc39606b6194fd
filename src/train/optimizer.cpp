// What surrounds an update rule: accumulation, loss scaling, clipping, groups and master weights.

#include <cmath>
#include <limits>

#include "frit/detail/precise_float.hpp"
#include "frit/nn/parameters.hpp"
#include "frit/ops.hpp"
#include "train/replica.hpp"
#include "train/rules.hpp"

namespace frit {
namespace detail {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

void check_setting(std::string_view name, double value, double limit = unbounded) {
  if (value >= 0 && value < limit) return;
  fail(ErrorKind::value, "optimizer: ", name, " must be at least 0", limit == unbounded ? "" : " and below 1",
       ", got ", Scalar(value));
}

Tensor widened(const Tensor& x) { return astype(x, x.dtype().accumulator()); }

// Adds to the sums so far. Gives whether an update is due, and then leaves their mean in `gradients`. The
// count is the length of a tensor, so that it is saved with the rest and a compiled step is traced once for
// each value.
bool accumulate(std::int64_t period, NamedState& gradients, NamedState& state) {
  const std::int64_t count = state.at("accumulated").size() + 1;
  state["accumulated"] = zeros({count < period ? count : 0}, uint8, state.at("steps").device());
  for (auto& [path, gradient] : gradients) {
    const auto earlier = state.extract(path + "/sum");
    if (earlier) gradient = earlier.mapped() + gradient;
    count < period ? state[path + "/sum"] = gradient : gradient = gradient / period;
  }
  return count >= period;
}

// Divides the loss scale out, and adapts it. Gives whether the gradients are finite.
Tensor unscale(const optim::Options& options, const train::Replica& replica, NamedState& gradients,
               NamedState& state) {
  const Tensor scale = state.at("loss_scale");
  for (auto& [path, gradient] : gradients) gradient = gradient / scale;
  Tensor is_finite = isfinite(replica.norm(gradients));
  const Tensor run = where(is_finite, state.at("good_steps") + 1, 0);
  const Tensor grows = (run >= options.growth_interval) & isfinite(scale * 2);
  state["loss_scale"] = where(is_finite, where(grows, scale * 2, scale), scale / 2);
  state["good_steps"] = where(grows, 0, run);
  return is_finite;
}

// Whether the update rule has kept anything under a name that starts with `prefix`.
bool has_slots(const NamedState& state, const std::string& prefix) {
  for (auto entry = state.lower_bound(prefix); entry != state.end() && entry->first.starts_with(prefix);
       ++entry) {
    if (entry->first.find('/') != std::string::npos && !entry->first.ends_with("/sum")) return true;
  }
  return false;
}

const optim::ParameterGroup* group_of(const optim::Options& options, const std::string& path) {
  for (const optim::ParameterGroup& group : options.groups) {
    if (nn::path_matches(group.pattern, path)) return &group;
  }
  return nullptr;
}

void check_groups(const optim::Options& options, const NamedState& parameters) {
  for (const optim::ParameterGroup& group : options.groups) {
    const auto matches = [&](const auto& entry) { return nn::path_matches(group.pattern, entry.first); };
    if (std::ranges::none_of(parameters, matches))
      fail(ErrorKind::value, "step: the group '", group.pattern, "' matches no parameter");
  }
}

}  // namespace

Tensor learning_rate(double lr) {
  check_setting("lr", lr);
  return asarray(lr, detail::precise_float(Device()));
}

NamedState first_state(const UpdateRule& rule, const optim::Options& options, double lr) {
  check_setting("weight_decay", rule.weight_decay);
  check_setting("eps", rule.eps);
  check_setting("momentum (beta1)", rule.momentum, 1);
  check_setting("alpha (beta2)", rule.square_decay, 1);
  check_setting("max_grad_norm", options.max_grad_norm.value_or(0));
  if (rule.kind == UpdateRule::Kind::sgd && rule.nesterov && (rule.momentum == 0 || rule.dampening != 0)) {
    fail(ErrorKind::value, "SGD: nesterov needs momentum and no dampening");
  }
  if (options.accumulate < 1 || options.growth_interval < 1 || !(options.loss_scale.value_or(1) > 0)) {
    fail(ErrorKind::value, "optimizer: accumulate, growth_interval and loss_scale must be positive");
  }
  NamedState state = {{"lr", learning_rate(lr)}, {"steps", zeros({}, int64)}};
  if (options.accumulate > 1) state["accumulated"] = zeros({0}, uint8);
  if (options.loss_scale)
    state.insert({{"loss_scale", asarray(*options.loss_scale, float32)}, {"good_steps", zeros({}, int64)}});
  return state;
}

Tensor scaled_loss(const NamedState& state, const Tensor& loss) {
  const auto found = state.find("loss_scale");
  return found == state.end() ? loss : loss * found->second.to(loss.device());
}

NamedState take_step(const UpdateRule& rule, const optim::Options& options, const Sharing& sharing,
                     const NamedState& parameters, const LeafOrder& order, const NamedState& given,
                     NamedState& old_state) {
  NamedState gradients;
  for (const auto& [path, gradient] : given) {
    const auto found = parameters.find(path);
    if (found == parameters.end())
      fail(ErrorKind::value, "step: a gradient for ", path, ", which the model lacks");
    if (found->second.shape() != gradient.shape()) {
      fail(ErrorKind::value, "step: a gradient of shape ", gradient.shape(), " for ", path, " of shape ",
           found->second.shape());
    }
    gradients[path] = astype(gradient, found->second.dtype().accumulator());
  }
  if (gradients.empty()) return {};
  check_groups(options, parameters);
  NamedState state = old_state;  // So that an error changes nothing.
  const Device device = gradients.begin()->second.device();
  const DType precise = detail::precise_float(device);
  if (precise != float64) state.at("lr") = astype(state.at("lr"), precise);
  for (auto& [name, tensor] : state) tensor = tensor.to(device);
  const train::Replica replica(sharing);
  NamedState updated;
  if (options.accumulate == 1 || accumulate(options.accumulate, gradients, state)) {
    replica.average(gradients, order);
    const Tensor is_good = options.loss_scale ? unscale(options, replica, gradients, state) : Tensor();
    if (options.max_grad_norm) {
      const Tensor factor = minimum(*options.max_grad_norm / (replica.norm(gradients) + 1e-6), 1);
      for (auto& [path, gradient] : gradients) gradient = gradient * astype(factor, gradient.dtype().real());
    }
    NamedState written = {{"steps", state.at("steps") + 1}};
    const Tensor step = astype(written["steps"], precise);
    const bool has_begun = has_slots(old_state, "");
    for (const auto& [path, gradient] : gradients) {
      const Tensor parameter = replica.own(parameters.at(path));
      const optim::ParameterGroup* group = group_of(options, path);
      UpdateRule own = rule;
      if (group != nullptr) own.weight_decay = group->weight_decay.value_or(rule.weight_decay);
      const bool has_master = options.master_weights && parameter.dtype().size_in_bytes() < 4;
      Tensor start = widened(parameter);
      if (has_master) {
        // A parameter that no longer is its master's rounding has been set from outside, and that holds.
        const Tensor master = state.try_emplace(path + "/master", start).first->second;
        start = where(astype(master, parameter.dtype()) == parameter, master, start);
      }
      // A parameter that joins late counts its own steps.
      if (has_begun && !has_slots(old_state, path + '/')) state[path + "/steps_before"] = state.at("steps");
      const auto late = state.find(path + "/steps_before");
      const Tensor rate = group != nullptr ? state.at("lr") * group->lr_scale : state.at("lr");
      const Tensor weight = train::Update(path, parameters.at(path).shape(), replica, state, written, rate,
                                          late == state.end() ? step : step - late->second)
                                .apply(own, start, gradient);
      if (has_master) written[path + "/master"] = weight;
      const Tensor rounded = astype(weight, parameter.dtype());
      updated[path] = is_good.defined() ? where(is_good, rounded, parameter) : rounded;
    }
    for (auto& [name, tensor] : written) {
      Tensor& slot = state[name];
      slot = is_good.defined() ? where(is_good, tensor, slot.defined() ? slot : zeros_like(tensor)) : tensor;
    }
  }
  replica.spread(updated, parameters, order);
  old_state = std::move(state);
  return updated;
}

}  // namespace detail

namespace optim {

using Kind = detail::UpdateRule::Kind;

SGD::SGD(const SGDOptions& settings, Options options)
    : Optimizer({.kind = Kind::sgd,
                 .weight_decay = settings.weight_decay,
                 .momentum = settings.momentum,
                 .dampening = settings.dampening,
                 .nesterov = settings.nesterov},
                std::move(options), settings.lr) {}

template <class Settings>
static detail::UpdateRule adam_rule(Kind kind, const Settings& settings) {
  return {.kind = kind,
          .weight_decay = settings.weight_decay,
          .momentum = settings.beta1,
          .square_decay = settings.beta2,
          .eps = settings.eps,
          .amsgrad = settings.amsgrad};
}

Adam::Adam(const AdamOptions& settings, Options options)
    : Optimizer(adam_rule(Kind::adam, settings), std::move(options), settings.lr) {}

AdamW::AdamW(const AdamWOptions& settings, Options options)
    : Optimizer(adam_rule(Kind::adamw, settings), std::move(options), settings.lr) {}

RMSprop::RMSprop(const RMSpropOptions& settings, Options options)
    : Optimizer({.kind = Kind::rmsprop,
                 .weight_decay = settings.weight_decay,
                 .momentum = settings.momentum,
                 .square_decay = settings.alpha,
                 .eps = settings.eps,
                 .centered = settings.centered},
                std::move(options), settings.lr) {}

Muon::Muon(const MuonOptions& settings, Options options)
    : Optimizer({.kind = Kind::muon,
                 .weight_decay = settings.weight_decay,
                 .momentum = settings.momentum,
                 .nesterov = settings.nesterov,
                 .orthogonalising_steps = settings.ns_steps},
                std::move(options), settings.lr) {}

Tensor global_norm(std::span<const Tensor> tensors) {
  Tensor total;
  for (const Tensor& tensor : tensors) {
    const Tensor part = sum(square(abs(detail::widened(tensor))));
    total = total.defined() ? total + part : part;
  }
  return total.defined() ? sqrt(total) : zeros({});
}

}  // namespace optim
}  // namespace frit
