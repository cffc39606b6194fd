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

namespace frit {

namespace detail {

/// The traces of one function, over flat lists of tensors. Copies share them, and any thread may call it.
class TraceCache {
 public:
  struct Outputs {
    std::vector<Tensor> tensors;
    /// Whatever the caller needs to rebuild a result from `tensors`. It is kept with the trace.
    std::shared_ptr<const void> structure;
  };
  using Function = std::function<Outputs(std::span<const Tensor>)>;

  TraceCache();

  /// What `function(inputs)` gives. It is run only for a new `key`, or new shapes, dtypes or devices.
  Outputs call(std::string key, std::span<const Tensor> inputs, const Function& function) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A host number as an input of a compiled function: a 0-d tensor that promotes as the number would.
Tensor runtime_number(double number, Device device);

/// Appends to `key` what tells `value` apart from other values of its type.
template <class T>
void append_to_key(std::string& key, const T& value) {
  if constexpr (std::same_as<T, std::string_view>) {
    append_to_key(key, value.size());
    key += value;
  } else if constexpr (std::is_scalar_v<T> || std::has_unique_object_representations_v<T>) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  } else {
    static_assert(std::is_empty_v<T>, "compile: name the fields of this argument's type with FRIT_FIELDS");
  }
}

}  // namespace detail

/// A function that `compile` has wrapped.
template <class Function>
class Compiled {
 public:
  explicit Compiled(Function function) : function_(std::move(function)) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    if constexpr (std::invocable<const Function&, const Arguments&...>) {
      return call(arguments...);
    } else {
      const std::vector<Tensor> tensors = leaves(arguments...);
      const Device device = tensors.empty() ? Device() : tensors[0].device();
      const auto as_input = [&]<class T>(const T& argument) -> decltype(auto) {
        if constexpr (std::floating_point<T>) {
          return detail::runtime_number(argument, device);
        } else {
          return argument;
        }
      };
      return call(as_input(arguments)...);
    }
  }

 private:
  template <class... Arguments>
  auto call(const Arguments&... arguments) const {
    using Result = std::decay_t<std::invoke_result_t<const Function&, const Arguments&...>>;
    static const char signature = 0;  // Its address stands for these types.
    std::string key;
    detail::append_to_key(key, &signature);
    std::vector<Tensor> inputs;
    const auto on_leaf = [&](const TreePath&, const Tensor& leaf) {
      key += leaf.defined() ? 't' : '-';
      if (leaf.defined()) inputs.push_back(leaf);
    };
    const auto on_other = [&](const TreePath&, const auto& value) { detail::append_to_key(key, value); };
    (visit_tree(arguments, on_leaf, on_other), ...);

    const auto outputs = traces_.call(std::move(key), inputs, [&](std::span<const Tensor> traced) {
      auto copies = map_leaves(std::tuple<std::decay_t<const Arguments>...>(arguments...),
                               [next = traced.begin()](const Tensor&) mutable { return *next++; });
      auto result = std::make_shared<const Result>(std::apply(function_, std::as_const(copies)));
      return detail::TraceCache::Outputs{leaves(*result), result};
    });
    return map_leaves(*static_cast<const Result*>(outputs.structure.get()),
                      [next = outputs.tensors.begin()](const Tensor&) mutable { return *next++; });
  }

  Function function_;
  detail::TraceCache traces_;
};

/// `function`, traced once for each set of shapes, dtypes and non-tensor arguments, so that later calls skip
/// building its graph. Arguments and result are trees, and a call's results are evaluated together. Tensors
/// that it captures are constants. A floating-point number that is passed for a `Tensor` parameter is an
/// input, and may change freely.
template <class Function>
Compiled<Function> compile(Function function) {
  return Compiled<Function>(std::move(function));
}

}  // namespace frit
