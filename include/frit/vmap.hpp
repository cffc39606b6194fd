#pragma once

#include <optional>

#include "frit/detail/flat_call.hpp"

namespace frit {

namespace detail {
/// `axes` has an entry for each input. Each output has the mapped axis first.
FlatOutputs vmap_leaves(std::span<const Tensor> inputs, std::span<const std::optional<int>> axes,
                        const TracedFunction& function);
/// `x` with its first axis moved to `axis`.
Tensor place_mapped_axis(const Tensor& x, int axis);
}  // namespace detail

/// The options of `vmap`.
struct VmapOptions {
  /// For each argument, the axis of its tensors to map over, or none to pass it whole. By default, every
  /// first axis.
  std::vector<std::optional<int>> in_axes = {};
  /// Where the mapped axis goes in every result.
  int out_axes = 0;
};

/// `function` applied to each position along an axis of its arguments, as one batched computation. It is
/// traced as in `compile`. Each position draws its own random numbers.
template <class Function>
auto vmap(Function function, VmapOptions options = {}) {
  return [function = std::move(function), options = std::move(options)](const auto&... arguments) {
    if (!options.in_axes.empty() && options.in_axes.size() != sizeof...(arguments)) {
      detail::fail(ErrorKind::value, "vmap: ", options.in_axes.size(), " axes for ", sizeof...(arguments),
                   " arguments");
    }
    std::vector<std::optional<int>> axes;
    std::size_t place = 0;
    (axes.insert(axes.end(), tree_leaves(arguments).size(),
                 options.in_axes.empty() ? 0 : options.in_axes[place++]),
     ...);
    const auto run = [&](std::span<const Tensor> inputs, const detail::TracedFunction& traced) {
      return detail::vmap_leaves(inputs, axes, traced);
    };
    return map_leaves(detail::call_flat(run, function, arguments...),
                      [&](const Tensor& leaf) { return detail::place_mapped_axis(leaf, options.out_axes); });
  };
}

}  // namespace frit
