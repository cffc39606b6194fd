#pragma once

#include <map>
#include <string>
#include <type_traits>

#include "frit/detail/flat_call.hpp"

namespace frit {

/// The tensors of `tree` by their paths, such as `blocks.0.weight`, without empty handles.
template <class Tree>
std::map<std::string, Tensor> named_leaves(const Tree& tree) {
  std::map<std::string, Tensor> named;
  for_each_leaf(tree, [&](const TreePath& path, const Tensor& leaf) {
    if (leaf.defined()) named.emplace(path.str(), leaf);
  });
  return named;
}

/// `tree` with each tensor replaced by `function(tensor, others...)` or `function(path, tensor, others...)`.
/// The others are what each of `rest` has at that path, or empty handles.
template <class Function, class Tree, class... Rest>
Tree tree_map(const Function& function, Tree tree, const Rest&... rest) {
  const auto map_all = [&](auto... named) {
    for_each_leaf(tree, [&](const TreePath& place, Tensor& leaf) {
      if (!leaf.defined()) return;
      const std::string path = place.str();
      if constexpr (std::is_invocable_v<const Function&, const Tensor&,
                                        std::conditional_t<true, const Tensor&, Rest>...>) {
        leaf = function(std::as_const(leaf), named[path]...);
      } else {
        leaf = function(path, std::as_const(leaf), named[path]...);
      }
    });
  };
  map_all(named_leaves(rest)...);
  return tree;
}

}  // namespace frit
