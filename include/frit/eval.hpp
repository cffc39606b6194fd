#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

namespace frit {

namespace detail {
void eval_leaves(std::span<const Tensor> tensors);
void submit_leaves(std::span<const Tensor> tensors);
std::string explain_leaves(std::span<const Tensor> tensors, std::string_view target);
}  // namespace detail

/// Computes every tensor in `trees`, together, and waits.
template <class... Trees>
void eval(const Trees&... trees) {
  detail::eval_leaves(tree_leaves(trees...));
}

/// Starts to compute every tensor in `trees`, together, and does not wait for a device that runs beside the
/// host. Inside `compile` it does nothing.
template <class... Trees>
void submit(const Trees&... trees) {
  detail::submit_leaves(tree_leaves(trees...));
}

/// The kernels that `eval(tree)` would run, as text. With a `target` such as `mlir` it gives their source.
template <class Tree>
std::string explain(const Tree& tree, std::string_view target = {}) {
  return detail::explain_leaves(tree_leaves(tree), target);
}

}  // namespace frit
