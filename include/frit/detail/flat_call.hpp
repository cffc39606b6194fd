#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "frit/tensor.hpp"
#include "frit/tree.hpp"

/// What turns a function of trees into a function of lists of tensors, which is what the transforms work on.
namespace frit::detail {

using Tensors = std::vector<Tensor>;
using FlatFunction = std::function<Tensors(std::span<const Tensor>)>;

struct FlatOutputs {
  Tensors tensors;
  /// Whatever the caller needs to rebuild a result from `tensors`.
  std::shared_ptr<const void> structure;
};
using TracedFunction = std::function<FlatOutputs(std::span<const Tensor>)>;

/// `tree` with its `tree_leaves` replaced by the tensors from `next` on.
template <class Tree>
Tree with_leaves(Tree tree, const Tensor*& next) {
  return map_leaves(std::move(tree), [&](const Tensor&) { return *next++; });
}

template <class Tree>
Tree with_leaves(Tree tree, std::span<const Tensor> tensors) {
  const Tensor* next = tensors.data();
  return with_leaves(std::move(tree), next);
}

/// Appends to `key` what tells `value` apart from other values of its type.
template <class T>
void append_to_key(std::string& key, const T& value) {
  if constexpr (std::same_as<T, std::string_view>) {
    append_to_key(key, value.size());
    key += value;
  } else if constexpr (std::is_scalar_v<T> || std::has_unique_object_representations_v<T>) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  } else {
    static_assert(std::is_empty_v<T>, "name the fields of this argument's type with FRIT_FIELDS");
  }
}

/// Appends to `key` all of `tree` but the values of its tensors.
template <class Tree>
void append_outline(std::string& key, const Tree& tree) {
  visit_tree(
      tree,
      [&](const TreePath&, const auto& leaf) {
        key += !leaf.defined() ? '-' : is_trainable(leaf) ? 'p' : 't';
      },
      [&](const TreePath&, const auto& value) { append_to_key(key, value); });
}

/// For each of `after`, its place in `before`; or -1 if it is not there, and then it is appended to
/// `outputs`.
std::vector<int> find_changes(std::span<const Tensor> before, std::span<const Tensor> after,
                              Tensors& outputs);

bool same_handles(std::span<const Tensor> a, std::span<const Tensor> b);

template <class T>
using CopyOf = std::conditional_t<std::is_const_v<T>, const std::decay_t<T>, std::decay_t<T>>;

/// Calls `function` on copies of `arguments`, by way of `run(inputs, traced function)`, which gives the
/// `FlatOutputs`. What the function changes in its arguments leaves as further outputs, and is written back:
/// all of a mutable argument, and the `State` of a const one.
template <class Run, class Function, class... Arguments>
auto call_flat(const Run& run, const Function& function, Arguments&... arguments) {
  using Returned = std::invoke_result_t<const Function&, Arguments&...>;
  using Result = std::conditional_t<std::is_void_v<Returned>, std::tuple<>, std::decay_t<Returned>>;
  using Copies = std::tuple<std::decay_t<Arguments>...>;
  struct Structure {
    Result result;
    Copies after;
    std::vector<int> sources;
  };
  const Tensors inputs = tree_leaves(arguments...);
  const FlatOutputs outputs = run(inputs, [&](std::span<const Tensor> traced) {
    Copies copies = with_leaves(Copies(arguments...), traced);
    const auto invoke = [&](auto&... copy) -> Result {
      if constexpr (std::is_void_v<Returned>) {
        return function(static_cast<CopyOf<Arguments>&>(copy)...), Result();
      } else {
        return function(static_cast<CopyOf<Arguments>&>(copy)...);
      }
    };
    Result result = std::apply(invoke, copies);
    Tensors tensors = tree_leaves(result);
    std::vector<int> sources = find_changes(traced, tree_leaves(copies), tensors);
    return FlatOutputs{std::move(tensors), std::make_shared<const Structure>(Structure{
                                               std::move(result), std::move(copies), std::move(sources)})};
  });

  const auto& structure = *static_cast<const Structure*>(outputs.structure.get());
  const Tensor* next = outputs.tensors.data();
  Result result = with_leaves(structure.result, next);
  auto source = structure.sources.begin();
  const auto next_leaf = [&](const Tensor&) -> const Tensor& {
    return *source++ < 0 ? *next++ : inputs[source[-1]];
  };
  [[maybe_unused]] const auto write_back = [&]<class Argument>(Argument& argument, const auto& after) {
    if constexpr (std::is_const_v<Argument>) {
      for_each_leaf(argument, [&]<class Leaf>(const TreePath&, const Leaf& leaf) {
        if (!leaf.defined()) return;
        [[maybe_unused]] const Tensor& value = next_leaf(leaf);
        if constexpr (std::derived_from<Leaf, State>) {
          if (source[-1] < 0) leaf.update(value);
        }
      });
    } else {
      // An argument that is unchanged is not written, since other threads may be reading it.
      std::string before, now;
      append_outline(before, argument);
      append_outline(now, after);
      auto updated = map_leaves(after, next_leaf);
      if (before != now || !same_handles(tree_leaves(argument), tree_leaves(updated)))
        argument = std::move(updated);
    }
  };
  std::apply([&](const auto&... after) { (write_back(arguments, after), ...); }, structure.after);
  if constexpr (!std::is_void_v<Returned>) return result;
}

/// An argument as `call_flat` should take it: mutable only if it is a variable that can be assigned to.
template <class T>
auto& as_argument(std::remove_reference_t<T>& argument) {
  if constexpr (std::is_lvalue_reference_v<T> && std::is_copy_assignable_v<std::remove_reference_t<T>>) {
    return argument;
  } else {
    return std::as_const(argument);
  }
}

}  // namespace frit::detail
