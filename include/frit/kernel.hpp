#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "frit/detail/message.hpp"
#include "frit/kernel/arrays.hpp"
#include "frit/kernel/math.hpp"
#include "frit/kernel/threads.hpp"
#include "frit/kernel/value.hpp"
#include "frit/tensor.hpp"

/// Kernels of your own. A kernel is a C++ function that says what one thread does, and it runs on every
/// device that generates code.
namespace frit::kernels {

/// How a kernel is launched.
struct LaunchOptions {
  /// For errors, `explain` and the profiler: letters, digits and underscores.
  std::string name = "kernel";
  /// How many workgroups run, along one axis or several. They run in any order.
  Shape workgroups = {1};
  /// The threads in each.
  int threads = 1;
  /// With it, an access out of range touches nothing, and reading any output throws. Without it such an
  /// access is undefined behaviour.
  bool check_bounds = true;
  /// Where a kernel that is given no tensor runs, if not on the default device.
  std::optional<Device> device = {};
};

/// The shape of an output whose elements are unspecified until the kernel writes them. It saves a pass.
struct Uninitialized {
  Shape shape;
};

/// `count` over `size`, rounded up: the workgroups that it takes to cover `count` things.
constexpr std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

namespace recorder {

/// While it lives, its thread records one launch.
class Recording {
 public:
  explicit Recording(const LaunchOptions& options);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  Handle input(DType dtype, const Tensor& tensor);
  Handle output(DType dtype, const std::variant<Shape, Uninitialized, Tensor>& start);
  Handle scalar(DType dtype, const Operand& number);
  std::vector<Tensor> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// How a kernel's parameter of each type takes its argument.
template <class Parameter>
struct Binding {
  static constexpr int outputs = 0;
  static Parameter bind(Recording& /*recording*/, const Parameter& argument) { return argument; }
};
template <class T>
struct Binding<Input<T>> {
  static constexpr int outputs = 0;
  static Input<T> bind(Recording& recording, const Tensor& tensor) {
    return Input<T>(recording.input(dtype_of<T>, tensor));
  }
};
template <class T>
struct Binding<Output<T>> {
  static constexpr int outputs = 1;
  static Output<T> bind(Recording& recording, const std::variant<Shape, Uninitialized, Tensor>& start) {
    return Output<T>(recording.output(dtype_of<T>, start));
  }
};
template <class T>
struct Binding<Value<T>> {
  static constexpr int outputs = 0;
  static Value<T> bind(Recording& recording, const Operand& number) {
    return Value<T>(recording.scalar(dtype_of<T>, number));
  }
};

template <class... Parameters, class... Arguments>
auto record(const LaunchOptions& options, const std::function<void(Parameters...)>& kernel,
            const Arguments&... arguments) {
  static_assert(sizeof...(Parameters) == sizeof...(Arguments), "give one argument for each parameter");
  constexpr int outputs = (0 + ... + Binding<std::decay_t<Parameters>>::outputs);
  static_assert(outputs > 0, "a kernel needs an Output");
  Recording recording(options);
  // Braces bind the arguments in order.
  std::tuple<std::decay_t<Parameters>...> bound{
      Binding<std::decay_t<Parameters>>::bind(recording, arguments)...};
  std::apply(kernel, bound);
  const std::vector<Tensor> tensors = recording.finish();
  if constexpr (outputs == 1) {
    return tensors[0];
  } else {
    std::array<Tensor, outputs> results;
    std::ranges::copy(tensors, results.begin());
    return results;
  }
}

template <class Function, class T>
concept TakesElement = requires(const Function& function) { function.template operator()<T>(); };

template <class Function, class T, class... Rest>
auto dispatch(DType dtype, const Function& function) {
  if constexpr (TakesElement<Function, T>) {
    if (dtype == dtype_of<T>) return function.template operator()<T>();
  }
  if constexpr ((TakesElement<Function, Rest> || ...)) {
    return dispatch<Function, Rest...>(dtype, function);
  } else {
    detail::fail(ErrorKind::type, "with_element: the function does not take ", dtype);
  }
}

}  // namespace recorder

/// Records a launch of `kernel`, and gives its output, or a `std::array` of its outputs. They are computed
/// when they are read, like any tensor. Each parameter of `kernel` takes one argument:
///
/// - `Input<T>`: a tensor of `T`, in any layout.
/// - `Output<T>`: a `Shape`, to start as zeros; a tensor of `T`, to start as a copy; or `Uninitialized`.
/// - `Value<T>`: a host number or a 0-d tensor. A new number compiles nothing.
/// - Any other type: what converts to it. It is a compile-time parameter.
template <class Kernel, class... Arguments>
auto launch(const LaunchOptions& options, const Kernel& kernel, const Arguments&... arguments) {
  return recorder::record(options, std::function(kernel), arguments...);
}

/// Calls a lambda such as `[&]<FloatElement T>() { ... }` with the host type of `dtype`. It throws if the
/// lambda's concept does not take that type.
template <class Function>
auto with_element(DType dtype, const Function& function) {
  return recorder::dispatch<Function, bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                            std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, f8e4m3, f8e5m2, f16,
                            bf16, flex32, float, double>(dtype, function);
}

}  // namespace frit::kernels
