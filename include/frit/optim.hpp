#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frit/distributed/group.hpp"
#include "frit/eval.hpp"
#include "frit/tree_map.hpp"

/// Optimizers with PyTorch's formulas and defaults. A step is one pass over each parameter, in place.
namespace frit::optim {

/// Other settings for the parameters that `pattern` names, such as `*.bias` or `blocks.0`, by the rule of
/// `nn::path_matches`. The first match counts.
struct ParameterGroup {
  std::string pattern;
  double lr_scale = 1;
  std::optional<double> weight_decay = {};
  FRIT_FIELDS(pattern, lr_scale, weight_decay)
};

/// What any optimizer can do around its own rule.
struct Options {
  std::vector<ParameterGroup> groups = {};
  /// Gradients are scaled down together so that their joint norm is at most this.
  std::optional<double> max_grad_norm = {};
  /// One update is made for this many calls of `step`, with the mean of their gradients.
  std::int64_t accumulate = 1;
  /// Whether a parameter that is narrower than f32 is updated through an f32 copy, which the optimizer keeps.
  bool master_weights = true;
  /// The first factor of `Optimizer::scaled`, for f16. An update whose gradients overflow is skipped and
  /// halves the factor; `growth_interval` good ones in a row double it.
  std::optional<double> loss_scale = {};
  std::int64_t growth_interval = 2000;
  FRIT_FIELDS(groups, max_grad_norm, accumulate, master_weights, loss_scale, growth_interval)
};

}  // namespace frit::optim

namespace frit::detail {

using NamedState = std::map<std::string, Tensor>;

/// An update rule and its settings.
struct UpdateRule {
  enum class Kind : std::uint8_t { sgd, adam, adamw, rmsprop, muon };

  Kind kind = Kind::sgd;
  double weight_decay = 0, momentum = 0, dampening = 0, square_decay = 0, eps = 0;
  bool nesterov = false, centered = false, amsgrad = false;
  std::int64_t orthogonalising_steps = 0;
  FRIT_FIELDS(kind, weight_decay, momentum, dampening, square_decay, eps, nesterov, centered, amsgrad,
              orthogonalising_steps)
};

/// The ranks that an optimizer works with, as `distributed::data_parallel` sets them.
struct Sharing {
  distributed::Group group = {};
  bool is_sharded = false;
  std::int64_t bucket_bytes = 0;
  FRIT_FIELDS(group, is_sharded, bucket_bytes)
};

/// The paths of a model's tensors in the model's own order, and of those that are `State`. Only a group of
/// several ranks needs them.
struct LeafOrder {
  std::vector<std::string> all = {}, state = {};
};

template <class Model>
LeafOrder leaf_order(const Model& model) {
  LeafOrder order;
  for_each_leaf(model, [&]<class Leaf>(const TreePath& path, const Leaf& leaf) {
    if (!leaf.defined()) return;
    order.all.push_back(path.str());
    if constexpr (std::derived_from<Leaf, State>) order.state.push_back(order.all.back());
  });
  return order;
}

/// Checks the settings, and gives the state before any step.
NamedState first_state(const UpdateRule& rule, const optim::Options& options, double lr);
/// Changes `state`, and gives the new values of those `parameters` that change.
NamedState take_step(const UpdateRule& rule, const optim::Options& options, const Sharing& sharing,
                     const NamedState& parameters, const LeafOrder& order, const NamedState& gradients,
                     NamedState& state);
Tensor learning_rate(double lr);
Tensor scaled_loss(const NamedState& state, const Tensor& loss);

/// What checkpoints and `data_parallel` need of an optimizer, and users do not.
struct OptimizerAccess {
  static auto& sharing(auto& optimizer) { return optimizer.sharing_; }
  static UpdateRule::Kind kind(const auto& optimizer) { return optimizer.rule_.kind; }
};

}  // namespace frit::detail

namespace frit::optim {

/// What the optimizers share. It is a tree, so it can be saved, and passed to a compiled step.
class Optimizer {
 public:
  /// Updates each leaf of `model` that has a gradient in `grads`, and starts that work.
  template <class Model>
  void step(Model& model, const Model& grads) {
    {
      const detail::LeafOrder order = group().size() > 1 ? detail::leaf_order(model) : detail::LeafOrder();
      const detail::NamedState updated = detail::take_step(rule_, options_, sharing_, named_leaves(model),
                                                           order, named_leaves(grads), state);
      for_each_leaf(model, [&](const TreePath& path, Tensor& leaf) {
        if (const auto found = updated.find(path.str()); found != updated.end()) leaf = found->second;
      });
    }
    submit(model, state);
  }

  /// Changes the learning rate. Nothing is compiled or traced again.
  void set_lr(double lr) { state["lr"] = detail::learning_rate(lr); }
  /// The learning rate.
  double lr() const { return state.at("lr").item().to<double>(); }
  /// The updates made so far.
  std::int64_t steps() const { return state.at("steps").item<std::int64_t>(); }
  /// `loss` times the factor of `Options::loss_scale`, which `step` divides out again.
  Tensor scaled(const Tensor& loss) const { return detail::scaled_loss(state, loss); }

  /// The ranks whose gradients it averages; see `distributed::data_parallel`.
  distributed::Group group() const noexcept { return sharing_.group; }

  /// Its counters, and for each parameter such tensors as `hidden.weight/exp_avg`.
  std::map<std::string, Tensor> state;

 protected:
  Optimizer(const detail::UpdateRule& rule, Options options, double lr)
      : state(detail::first_state(rule, options, lr)), rule_(rule), options_(std::move(options)) {}

 private:
  friend struct detail::OptimizerAccess;

  detail::UpdateRule rule_;
  Options options_;
  detail::Sharing sharing_;

 public:
  FRIT_FIELDS(rule_, options_, sharing_, state)
};

/// The options of `SGD`.
struct SGDOptions {
  double lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false;
};
/// Gradient descent, with momentum if asked.
struct SGD : Optimizer {
  explicit SGD(const SGDOptions& settings = {}, Options options = {});
};

/// The options of `Adam`.
struct AdamOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool amsgrad = false;
};
/// Adam, whose weight decay is added to the gradient.
struct Adam : Optimizer {
  explicit Adam(const AdamOptions& settings = {}, Options options = {});
};

/// The options of `AdamW`.
struct AdamWOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0.01;
  bool amsgrad = false;
};
/// Adam, with weight decay that shrinks the parameters directly.
struct AdamW : Optimizer {
  explicit AdamW(const AdamWOptions& settings = {}, Options options = {});
};

/// The options of `RMSprop`.
struct RMSpropOptions {
  double lr = 1e-2, alpha = 0.99, eps = 1e-8, weight_decay = 0, momentum = 0;
  bool centered = false;
};
/// Steps that are divided by the running root mean square of the gradient.
struct RMSprop : Optimizer {
  explicit RMSprop(const RMSpropOptions& settings = {}, Options options = {});
};

/// The options of `Muon`.
struct MuonOptions {
  double lr = 1e-3, weight_decay = 0.1, momentum = 0.95;
  bool nesterov = true;
  std::int64_t ns_steps = 5;
};
/// Momentum that is orthogonalised, for parameters with two axes or more. The others take AdamW's steps.
struct Muon : Optimizer {
  explicit Muon(const MuonOptions& settings = {}, Options options = {});
};

/// A learning rate for each step, counted from 0: `optimizer.set_lr(schedule(step))`.
using Schedule = std::function<double(std::int64_t)>;

/// Half a cosine wave from `first` down to `last` over `steps`, and `last` from then on.
Schedule cosine_decay(double first, std::int64_t steps, double last = 0);
/// A straight line from `first` to `last` over `steps`, and `last` from then on.
Schedule linear_schedule(double first, std::int64_t steps, double last = 0);
/// `first`, times `factor` after every `interval` steps.
Schedule step_decay(double first, std::int64_t interval, double factor = 0.1);
/// A straight rise over `steps` to where `then` starts, and then `then`.
Schedule warmup(std::int64_t steps, Schedule then);

/// The root of the sum of the squares of all elements, in f32 or wider.
Tensor global_norm(std::span<const Tensor> tensors);

}  // namespace frit::optim
