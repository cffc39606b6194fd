#pragma once

#include <concepts>
#include <string>

#include "convert.hpp"

/// The Python types of what `read` takes and `to_python` gives, from which `scripts/api` writes the stubs.
namespace frit::python {

/// `object` where the C++ type does not tell. The aliases are those of `frit/_types.pyi`.
template <class T>
std::string annotation(As<T>, [[maybe_unused]] bool is_result) {
  if constexpr (std::is_void_v<T>) return "None";
  if constexpr (std::is_integral_v<T>) return std::same_as<T, bool> ? "bool" : "int";
  if constexpr (std::is_floating_point_v<T>) return "float";
  if constexpr (std::same_as<T, std::string> || std::same_as<T, std::string_view>) return "str";
  if constexpr (std::same_as<T, Tensor>) return "Tensor";
  if constexpr (std::same_as<T, Operand>) return "Operand";
  if constexpr (std::same_as<T, Scalar>) return "Scalar";
  if constexpr (std::same_as<T, Axes>) return "Axes";
  if constexpr (std::same_as<T, DType>) return is_result ? "DType" : "DTypeLike";
  if constexpr (std::same_as<T, Device>) return is_result ? "Device" : "DeviceLike";
  if constexpr (std::same_as<T, Shape>) return is_result ? "tuple[int, ...]" : "ShapeLike";
  return "object";
}

template <class T>
std::string annotation(As<std::optional<T>>, bool is_result) {
  return annotation(As<T>{}, is_result).append(" | None");
}

template <class T>
std::string annotation(As<std::vector<T>>, bool is_result) {
  return std::string(is_result ? "list[" : "Sequence[").append(annotation(As<T>{}, is_result)).append("]");
}

}  // namespace frit::python
