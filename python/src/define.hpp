#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "annotations.hpp"
#include "convert.hpp"

/// Python functions from a signature in Python's own syntax. Beside nanobind's `def`, this gives a real
/// `inspect.signature`, errors that name the argument at fault, and a fraction of the compile time.
namespace frit::python {

/// A C++ function without its type, and what calls it with an argument for each of its parameters.
struct Callee {
  void (*function)();
  nb::object (*call)(void (*function)(), const Argument* arguments);
  std::size_t parameter_count;
  std::vector<std::string> (*annotations)();  ///< Of each parameter, and then of the result.
};

void define_callee(nb::handle scope, std::string_view signature, std::string_view doc, const Callee& callee);

template <class Result, class... Parameters>
Callee to_callee(Result (*function)(Parameters...)) {
  const auto call = [](void (*erased)(), [[maybe_unused]] const Argument* arguments) -> nb::object {
    const auto invoke = [&]<std::size_t... I>(std::index_sequence<I...>) {
      const auto typed = reinterpret_cast<Result (*)(Parameters...)>(erased);
      return typed(read(arguments[I], As<std::remove_cvref_t<Parameters>>{})...);
    };
    if constexpr (std::is_void_v<Result>) {
      invoke(std::index_sequence_for<Parameters...>{});
      return nb::none();
    } else {
      return to_python(invoke(std::index_sequence_for<Parameters...>{}));
    }
  };
  const auto annotations = [] {
    return std::vector<std::string>{annotation(As<std::remove_cvref_t<Parameters>>{}, false)...,
                                    annotation(As<std::remove_cvref_t<Result>>{}, true)};
  };
  return {reinterpret_cast<void (*)()>(function), call, sizeof...(Parameters), annotations};
}

/// Adds a function to a module, or a method to a class:
///
///     define(module, "flip(x, /, *, axis=None)", "Reverses axes.", flip);
///
/// `function` is a function or a lambda without captures. It has a parameter for each name in the signature,
/// in order, of a type that `read` gives; one of type `Argument` takes anything. `*name` arrives as a tuple.
template <class Function>
void define(nb::handle scope, std::string_view signature, std::string_view doc, Function function) {
  define_callee(scope, signature, doc, to_callee(+function));
}

/// Adds a named tuple type to `module`, and gives it. `fields` are as in `bits: int, dtype: DType`.
nb::handle define_record(nb::handle module, const char* name, const char* fields, const char* doc);

/// The `Callee::annotations` of a function that `define` made.
std::vector<std::string> annotations_of(const Argument& function);

}  // namespace frit::python
