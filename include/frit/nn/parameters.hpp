#pragma once

#include <cstdint>
#include <string_view>

#include "frit/tree.hpp"

namespace frit::nn {

/// Whether `pattern` names `path` or one of its parents, in whole steps. `*` stands for any run of
/// characters, dots too: `blocks.0` and `*.bias` both match `blocks.0.norm.bias`.
bool path_matches(std::string_view pattern, std::string_view path);

}  // namespace frit::nn

namespace frit::detail {

/// Sets `frozen` in each `Parameter` of `model` whose path matches. It is an error if none does.
template <class Tree>
void set_frozen(Tree& model, std::string_view pattern, bool frozen) {
  bool found = false;
  for_each_leaf(model, [&]<class Leaf>(const TreePath& path, Leaf& leaf) {
    if constexpr (std::derived_from<Leaf, Parameter>) {
      if (!leaf.defined() || !nn::path_matches(pattern, path.str())) return;
      leaf.frozen = frozen;
      found = true;
    }
  });
  if (!found)
    fail(ErrorKind::value, frozen ? "freeze" : "unfreeze", ": no parameter matches '", pattern, "'");
}

}  // namespace frit::detail

namespace frit::nn {

/// Stops training the parameters that match, by default all. They get no gradient. It is an error if none
/// matches.
template <class Tree>
void freeze(Tree& model, std::string_view pattern = "*") {
  detail::set_frozen(model, pattern, true);
}

/// Trains the parameters that match again.
template <class Tree>
void unfreeze(Tree& model, std::string_view pattern = "*") {
  detail::set_frozen(model, pattern, false);
}

/// How many numbers in `model` are trained.
template <class Tree>
std::int64_t count_trainable(const Tree& model) {
  std::int64_t count = 0;
  for_each_leaf(model, [&](const TreePath&, const auto& leaf) {
    if (is_trainable(leaf)) count += leaf.size();
  });
  return count;
}

}  // namespace frit::nn
