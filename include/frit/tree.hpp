#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "frit/detail/message.hpp"
#include "frit/tensor.hpp"

/// Names the fields that make a struct a tree. Trees are tensors, such structs, and vectors, arrays, maps,
/// tuples, pairs and optionals of trees. Any other value may sit in a tree too, and is left as it is.
#define FRIT_FIELDS(...)                                                        \
  static constexpr std::string_view frit_field_names() { return #__VA_ARGS__; } \
  auto frit_fields() { return std::tie(__VA_ARGS__); }                          \
  auto frit_fields() const { return std::tie(__VA_ARGS__); }

namespace frit {

/// A leaf that is trained unless it is frozen. A plain floating-point `Tensor` in a tree is trained too.
class Parameter : public Tensor {
 public:
  Parameter() = default;
  Parameter(Tensor value) noexcept : Tensor(std::move(value)) {}
  /// Rebinds it, and leaves `frozen` as it is.
  Parameter& operator=(const Tensor& value) & {
    Tensor::operator=(value);
    return *this;
  }

  bool frozen = false;
};

/// A leaf that is not trained, and that a const model may change as it runs, such as a running mean. A change
/// that is made inside a transform reaches the caller's tree. A call that changes it needs that tree to
/// itself.
class State : public Tensor {
 public:
  State() = default;
  State(Tensor value) noexcept : Tensor(std::move(value)) {}

  /// Rebinds it to `value`, through which no gradient then flows. Inside `compile` it must belong to an
  /// argument.
  void update(const Tensor& value) const;
};

/// Whether a leaf gets a gradient: it holds real or complex floats, and is neither frozen nor state.
template <std::derived_from<Tensor> Leaf>
bool is_trainable(const Leaf& leaf) {
  if constexpr (std::derived_from<Leaf, Parameter>) {
    if (leaf.frozen) return false;
  }
  return !std::derived_from<Leaf, State> && leaf.defined() && leaf.dtype().kind() >= DTypeKind::floating;
}

/// Where a value sits in a tree. It is valid during the visit that gives it.
class TreePath {
 public:
  /// The root.
  TreePath() = default;
  /// Element `position` of `parent`, or with `fields` the field at that place in a comma-separated list.
  /// For frit's own use.
  TreePath(const TreePath& parent, std::size_t position, std::string_view fields = {}) noexcept
      : parent_(&parent), text_(fields), position_(position) {}
  /// The entry of `parent` under `key`. For frit's own use.
  TreePath(const TreePath& parent, std::string_view key) noexcept : parent_(&parent), text_(key) {}

  /// The steps from the root, with dots between them: `blocks.0.weight`.
  std::string str() const;

 private:
  const TreePath* parent_ = nullptr;
  std::string_view text_;
  std::optional<std::size_t> position_;
};

namespace detail {

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <class Tree, class OnLeaf, class OnOther>
void walk_tree(Tree& tree, const TreePath& path, OnLeaf& on_leaf, OnOther& on_other) {
  using Plain = std::remove_const_t<Tree>;
  [[maybe_unused]] const auto walk_tuple = [&](auto&& tuple, std::string_view names) {
    [[maybe_unused]] std::size_t position = 0;
    std::apply([&](auto&... parts) { (walk_tree(parts, {path, position++, names}, on_leaf, on_other), ...); },
               tuple);
  };
  if constexpr (std::derived_from<Plain, Tensor>) {
    on_leaf(path, tree);
  } else if constexpr (requires { Plain::frit_field_names(); }) {
    walk_tuple(tree.frit_fields(), Plain::frit_field_names());
  } else if constexpr (is_optional<Plain>) {
    on_other(path, tree.has_value());
    if (tree) walk_tree(*tree, path, on_leaf, on_other);
  } else if constexpr (std::convertible_to<const Plain&, std::string_view>) {
    on_other(path, std::string_view(tree));
  } else if constexpr (requires { typename Plain::mapped_type; }) {
    on_other(path, tree.size());
    for (auto& [key, part] : tree) {
      const std::string name = text(key);
      on_other(path, std::string_view(name));
      walk_tree(part, {path, name}, on_leaf, on_other);
    }
  } else if constexpr (requires { std::begin(tree), std::size(tree); }) {
    on_other(path, std::size(tree));
    std::size_t position = 0;
    for (auto&& part : tree) walk_tree(part, {path, position++}, on_leaf, on_other);
  } else if constexpr (requires { std::tuple_size<Plain>::value; }) {
    walk_tuple(tree, {});
  } else {
    on_other(path, static_cast<const Plain&>(tree));
  }
}

}  // namespace detail

/// Calls `on_leaf(path, tensor)` for each tensor in `tree`, empty handles too, and `on_other(path, value)`
/// for all else that tells two trees of one type apart: other fields (strings as `std::string_view`), the
/// sizes of containers, the keys of maps, and whether each optional holds a value. Tensors are mutable if
/// `tree` is, and keep their own type, which may derive from `Tensor`.
template <class Tree, class OnLeaf, class OnOther>
void visit_tree(Tree& tree, OnLeaf&& on_leaf, OnOther&& on_other) {
  detail::walk_tree(tree, TreePath(), on_leaf, on_other);
}

/// Calls `visit(path, tensor)` for each tensor in `tree`, empty handles too.
template <class Tree, class Visit>
void for_each_leaf(Tree& tree, Visit&& visit) {
  visit_tree(tree, visit, [](const TreePath&, const auto&) {});
}

/// The tensors in `trees`, in order, without empty handles.
template <class... Trees>
std::vector<Tensor> tree_leaves(const Trees&... trees) {
  std::vector<Tensor> result;
  [[maybe_unused]] const auto collect = [&](const TreePath&, const Tensor& leaf) {
    if (leaf.defined()) result.push_back(leaf);
  };
  (for_each_leaf(trees, collect), ...);
  return result;
}

/// `tree` with each of its `tree_leaves` replaced by `function(leaf)`.
template <class Tree, class Function>
Tree map_leaves(Tree tree, Function&& function) {
  for_each_leaf(tree, [&](const TreePath&, Tensor& leaf) {
    if (leaf.defined()) leaf = function(static_cast<const Tensor&>(leaf));
  });
  return tree;
}

}  // namespace frit
