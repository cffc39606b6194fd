#pragma once

#include "frit/detail/collective.hpp"
#include "frit/detail/flat_call.hpp"

namespace frit {

namespace detail {

/// The traces of one function. Copies share them, and any thread may call it.
class TraceCache {
 public:
  TraceCache();

  /// What `function(inputs)` gives. It is run only for a new `key`, or new shapes, dtypes or devices.
  FlatOutputs call(std::string key, std::span<const Tensor> inputs, const TracedFunction& function) const;

 private:
  struct Traces;
  std::shared_ptr<Traces> traces_;
};

/// A host number as an input of a compiled function: a 0-d tensor that promotes as the number would.
Tensor runtime_number(double number, Device device);

}  // namespace detail

/// A function that `compile` has wrapped.
template <class Function>
class Compiled {
 public:
  explicit Compiled(Function function) : function_(std::move(function)) {}

  /// Replays the trace that fits `arguments`, and traces the function first if there is none.
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    if constexpr (std::invocable<const Function&, Arguments&...>) {
      return call(detail::as_argument<Arguments>(arguments)...);
    } else {
      const std::vector<Tensor> tensors = tree_leaves(arguments...);
      const Device device = tensors.empty() ? Device() : tensors[0].device();
      const auto as_input = [&]<class T>(T& argument) -> decltype(auto) {
        if constexpr (std::floating_point<std::remove_const_t<T>>) {
          return detail::runtime_number(argument, device);
        } else {
          return argument;
        }
      };
      return [&]<class... Inputs>(Inputs&&... inputs) {
        return call(detail::as_argument<Inputs>(inputs)...);
      }(as_input(detail::as_argument<Arguments>(arguments))...);
    }
  }

 private:
  template <class... Arguments>
  auto call(Arguments&... arguments) const {
    static const char signature = 0;  // Its address stands for these types.
    std::string key;
    detail::append_to_key(key, &signature);
    (detail::append_outline(key, arguments), ...);
    const auto run = [&](std::span<const Tensor> inputs, const detail::TracedFunction& traced) {
      return traces_.call(std::move(key), inputs, traced);
    };
    // Collectives run once the arguments have let go of their old values, which can then be overwritten.
    if constexpr (std::is_void_v<std::invoke_result_t<const Function&, Arguments&...>>) {
      detail::call_flat(run, function_, arguments...);
      detail::run_collectives();
    } else {
      auto result = detail::call_flat(run, function_, arguments...);
      detail::run_collectives();
      return result;
    }
  }

  Function function_;
  detail::TraceCache traces_;
};

/// `function`, traced once for each set of shapes, dtypes and non-tensor arguments, so that later calls skip
/// building its graph. Arguments and result are trees, and a call's results are evaluated together. What it
/// changes in an argument, such as a model that it trains, changes at each call. Tensors that it captures are
/// constants. A floating-point number that is passed for a `Tensor` parameter is an input, and may change
/// freely.
template <class Function>
Compiled<Function> compile(Function function) {
  return Compiled<Function>(std::move(function));
}

}  // namespace frit
