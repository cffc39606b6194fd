#pragma once

#include <cstdint>
#include <optional>

#include "frit/detail/flat_call.hpp"

namespace frit {

/// The options of `scan`.
struct ScanOptions {
  /// The number of steps. It is needed only if `xs` holds no tensor.
  std::optional<std::int64_t> length = {};
  /// Whether to go from the last position to the first.
  bool reverse = false;
};

namespace detail {
/// `body` takes the carries and then a step's xs, and gives the carries and then a step's ys. So does this,
/// for all the steps.
Tensors scan_leaves(const FlatFunction& body, std::span<const Tensor> carries, std::span<const Tensor> xs,
                    const ScanOptions& options);
}  // namespace detail

/// A loop: for each position x along the first axis of the tree `xs`, `std::tie(carry, y) = body(carry, x)`.
/// It gives the last carry, and the ys stacked along a new first axis. `body` is traced once, as in
/// `compile`, however many steps there are, and so is its gradient. The carry keeps its shapes and dtypes.
/// What `body` captures is differentiated too.
template <class Body, class Carry, class Xs>
auto scan(const Body& body, const Carry& carry, const Xs& xs, const ScanOptions& options = {}) {
  using Y = std::decay_t<std::tuple_element_t<1, std::invoke_result_t<const Body&, const Carry&, const Xs&>>>;
  std::optional<std::pair<Carry, Y>> step;
  const detail::Tensors carries = tree_leaves(carry);
  const auto flat_body = [&](std::span<const Tensor> inputs) {
    const Tensor* next = inputs.data();
    const Carry current = detail::with_leaves(carry, next);
    const auto [after, y] = body(current, detail::with_leaves(xs, next));
    if (const std::size_t count = tree_leaves(step.emplace(after, y).first).size(); count != carries.size()) {
      detail::fail(ErrorKind::value, "scan: the body turns a carry of ", carries.size(), " tensors into ",
                   count);
    }
    return tree_leaves(*step);
  };
  const detail::Tensors outputs = detail::scan_leaves(flat_body, carries, tree_leaves(xs), options);
  return detail::with_leaves(*step, outputs);
}

}  // namespace frit
