#pragma once

#include "frit/detail/flat_call.hpp"

/// Derivatives. They nest in any order, and with `compile`, `vmap` and `scan`. The gradient of a tree is a
/// tree of its type, with an empty handle for each leaf that is not trainable. Only the calling thread's
/// operations are followed.
namespace frit {

namespace detail {

/// From cotangents of a function's outputs, some of which may be empty, to those of its inputs.
using Pullback = FlatFunction;

std::pair<Tensors, Pullback> vjp_leaves(const FlatFunction& function, std::span<const Tensor> primals);
/// The outputs, then the gradients of the first. They are evaluated together.
std::pair<Tensors, Tensors> value_and_grad_leaves(const FlatFunction& function,
                                                  std::span<const Tensor> primals);
/// The outputs, then their tangents.
std::pair<Tensors, Tensors> jvp_leaves(const FlatFunction& function, std::span<const Tensor> primals,
                                       std::span<const Tensor> tangents);

/// From (inputs, outputs, their cotangents) to a cotangent for each input, which may be empty.
using Backward =
    std::function<Tensors(std::span<const Tensor>, std::span<const Tensor>, std::span<const Tensor>)>;
/// `forward(inputs)`, with the gradient that `make_backward()` then gives.
Tensors custom_gradient_leaves(const FlatFunction& forward, std::span<const Tensor> inputs,
                               const std::function<Backward()>& make_backward);
FlatOutputs recompute_leaves(std::span<const Tensor> inputs, const TracedFunction& function);

template <class Tree>
Tensors trainable_leaves(const Tree& tree) {
  Tensors found;
  for_each_leaf(tree, [&](const TreePath&, const auto& leaf) {
    if (is_trainable(leaf)) found.push_back(leaf);
  });
  return found;
}

/// `tree` with `tensors` for its trainable leaves. The others stay, or become empty handles.
template <class Tree>
Tree with_trainable(Tree tree, std::span<const Tensor> tensors, bool keep_others) {
  for_each_leaf(tree, [&, next = tensors.begin()](const TreePath&, auto& leaf) mutable {
    if (is_trainable(leaf)) {
      static_cast<Tensor&>(leaf) = *next++;
    } else if (!keep_others) {
      static_cast<Tensor&>(leaf) = Tensor();
    }
  });
  return tree;
}

/// Every leaf of `tree`, empty ones too, whose place in `like` holds one that `wanted` accepts.
template <class Like, class Tree, class Wanted>
Tensors leaves_at(std::string_view name, const Like& like, const Tree& tree, Wanted wanted) {
  Tensors all, found;
  std::size_t count = 0;
  for_each_leaf(tree, [&](const TreePath&, const Tensor& leaf) { all.push_back(leaf); });
  for_each_leaf(like, [&](const TreePath&, const auto& leaf) {
    if (count++ < all.size() && wanted(leaf)) found.push_back(all[count - 1]);
  });
  if (count != all.size())
    fail(ErrorKind::value, name, ": expected a tree of ", count, " tensors, got ", all.size());
  return found;
}

template <class... Trees>
std::vector<const State*> states(const Trees&... trees) {
  std::vector<const State*> found;
  [[maybe_unused]] const auto collect = [&]<class Leaf>(const TreePath&, const Leaf& leaf) {
    if constexpr (std::derived_from<Leaf, State>) {
      if (leaf.defined()) found.push_back(&leaf);
    }
  };
  (for_each_leaf(trees, collect), ...);
  return found;
}

/// A function of a tree's trainable leaves, whose changes to state follow its result.
template <class Function, class Primal, class... Rest>
class Differentiable {
 public:
  using Result = std::decay_t<std::invoke_result_t<const Function&, const Primal&, const Rest&...>>;

  Differentiable(const Function& function, const Primal& primal, const Rest&... rest)
      : call_([&, this](std::span<const Tensor> watched) {
          const Primal copy = with_trainable(primal, watched, true);
          const std::vector<const State*> originals = states(primal, rest...), used = states(copy, rest...);
          Tensors before;
          for (const State* state : originals) before.push_back(*state);
          Tensors outputs = tree_leaves(result_.emplace(function(copy, rest...)));
          for (std::size_t i = 0; i < used.size(); ++i) {
            if (detail::node_of(*used[i]).get() == detail::node_of(before[i]).get()) continue;
            changed_.push_back(originals[i]);
            outputs.push_back(*used[i]);
          }
          return outputs;
        }) {}

  const FlatFunction& flat() const { return call_; }

  /// The result, from what a transform made of the outputs.
  Result finish(std::span<const Tensor> outputs) const {
    const Tensor* next = outputs.data();
    Result result = with_leaves(*result_, next);
    for (const State* state : changed_) state->update(*next++);
    return result;
  }

 private:
  FlatFunction call_;
  mutable std::optional<Result> result_;
  mutable std::vector<const State*> changed_;
};

}  // namespace detail

/// `x`, through which no gradient flows.
Tensor stop_gradient(const Tensor& x);

/// A function that gives the pair of `function`'s result and the gradient in its first argument; a tuple
/// there stands for several. The result is one real number, or a tree that starts with one and goes on with
/// auxiliary outputs. Result and gradient are evaluated together.
template <class Function>
auto value_and_grad(Function function) {
  return [function = std::move(function)](const auto& primal, const auto&... rest) {
    const detail::Differentiable call(function, primal, rest...);
    const auto [outputs, gradients] =
        detail::value_and_grad_leaves(call.flat(), detail::trainable_leaves(primal));
    return std::pair(call.finish(outputs), detail::with_trainable(primal, gradients, false));
  };
}

/// A function that gives the gradient alone.
template <class Function>
auto grad(Function function) {
  return [both = value_and_grad(std::move(function))](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// `function(primal)`, and a function from a cotangent of that result to one of `primal`.
template <class Function, class Primal>
auto vjp(const Function& function, const Primal& primal) {
  const detail::Differentiable call(function, primal);
  auto [outputs, pullback] = detail::vjp_leaves(call.flat(), detail::trainable_leaves(primal));
  auto result = call.finish(outputs);
  auto pull = [pullback = std::move(pullback), primal, result,
               count = outputs.size()](const decltype(result)& cotangent) {
    detail::Tensors flat =
        detail::leaves_at("vjp", result, cotangent, [](const Tensor& leaf) { return leaf.defined(); });
    flat.resize(count);
    return detail::with_trainable(primal, pullback(flat), false);
  };
  return std::pair(std::move(result), std::move(pull));
}

/// `function(primal)`, and its derivative in the direction of `tangent`.
template <class Function, class Primal>
auto jvp(const Function& function, const Primal& primal, const std::type_identity_t<Primal>& tangent) {
  const detail::Differentiable call(function, primal);
  const auto [outputs, tangents] = detail::jvp_leaves(
      call.flat(), detail::trainable_leaves(primal),
      detail::leaves_at("jvp", primal, tangent, [](const auto& leaf) { return is_trainable(leaf); }));
  const auto result = call.finish(outputs);
  return std::pair(result, detail::with_leaves(result, tangents));
}

/// `forward`, with a gradient of your own. `backward(cotangent, result, arguments...)` gives a tuple of the
/// arguments' cotangents, or the only one's; an empty handle stands for zeros. It is differentiated in turn
/// for higher orders. What is differentiated must be passed as an argument, and not captured.
template <class Forward, class Backward>
auto custom_gradient(Forward forward, Backward backward) {
  return [forward = std::move(forward),
          backward = std::move(backward)]<class... Arguments>(const Arguments&... arguments) {
    using Result = std::decay_t<std::invoke_result_t<const Forward&, const Arguments&...>>;
    const std::tuple<Arguments...> given(arguments...);
    std::optional<Result> result;
    const auto flat_forward = [&](std::span<const Tensor> inputs) {
      return tree_leaves(result.emplace(std::apply(forward, detail::with_leaves(given, inputs))));
    };
    const auto make_backward = [&]() -> detail::Backward {
      return [backward, given, outline = *result](auto inputs, auto outputs, auto cotangents) {
        const auto pull = [&](const auto&... values) {
          return backward(detail::with_leaves(outline, cotangents), detail::with_leaves(outline, outputs),
                          values...);
        };
        return detail::leaves_at("custom_gradient", given,
                                 std::apply(pull, detail::with_leaves(given, inputs)),
                                 [](const Tensor& leaf) { return leaf.defined(); });
      };
    };
    const detail::Tensors outputs =
        detail::custom_gradient_leaves(flat_forward, tree_leaves(given), make_backward);
    return detail::with_leaves(*result, outputs);
  };
}

/// `function`, whose intermediate values are computed again in the backward pass and so need not be kept. It
/// is traced as in `compile`, but what it captures is differentiated too.
template <class Function>
auto recompute(Function function) {
  return [function = std::move(function)](const auto&... arguments) {
    return detail::call_flat(detail::recompute_leaves, function, arguments...);
  };
}

}  // namespace frit
