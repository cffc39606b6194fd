#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/tensor.hpp"
#include "interpreter.hpp"

/// Python objects to frit's types, and back.
namespace frit::python {

/// An object that was passed to a function, with the names that an error about it needs.
struct Argument {
  nb::handle object;
  const char* function;
  const char* name;

  /// Another object under the same names, such as an item of this one.
  Argument with(nb::handle other) const { return {other, function, name}; }
  /// Throws an error which says that it must be `expected`.
  [[noreturn]] void reject(std::string_view expected) const;
};

/// Whether `object` is a list or a tuple.
inline bool is_list(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

/// The tensor that `object` holds, or null if it is something else.
Tensor* find_tensor(nb::handle object);

/// The value of a number of Python or NumPy. An integer of more than 64 bits throws, unless it is meant for a
/// `target` that is floating or complex.
std::optional<Scalar> find_number(const Argument& argument, std::optional<DType> target = {});

/// Selects the overload of `read` that gives a `T`, or throws an error that names the argument.
template <class T>
struct As {};

inline Argument read(const Argument& argument, As<Argument>) { return argument; }
Tensor& read(const Argument& argument, As<Tensor>);
Operand read(const Argument& argument, As<Operand>);
Scalar read(const Argument& argument, As<Scalar>);
/// Both of these also take a name.
DType read(const Argument& argument, As<DType>);
Device read(const Argument& argument, As<Device>);
/// Both of these also take a single integer, and `Axes` takes None for all axes.
Shape read(const Argument& argument, As<Shape>);
Axes read(const Argument& argument, As<Axes>);
bool read(const Argument& argument, As<bool>);
int read(const Argument& argument, As<int>);
std::int64_t read(const Argument& argument, As<std::int64_t>);
double read(const Argument& argument, As<double>);
std::string_view read(const Argument& argument, As<std::string_view>);

template <class T>
std::optional<T> read(const Argument& argument, As<std::optional<T>>) {
  if (argument.object.is_none()) return std::nullopt;
  return read(argument, As<T>{});
}

template <class T>
std::vector<T> read(const Argument& argument, As<std::vector<T>>) {
  if (!is_list(argument.object)) argument.reject("a list or tuple");
  std::vector<T> items;
  for (const nb::handle item : argument.object) items.push_back(read(argument.with(item), As<T>{}));
  return items;
}

/// A path, from a string or an `os.PathLike`.
std::string read_path(const Argument& argument);

inline nb::object to_python(nb::object object) { return object; }
nb::object to_python(Tensor tensor);
nb::object to_python(const Scalar& number);
nb::object to_python(DType dtype);
nb::object to_python(Device device);
nb::object to_python(const Shape& shape);
nb::object to_python(const std::string& text);

template <class T>
  requires std::is_arithmetic_v<T>
nb::object to_python(T number) {
  return nb::cast(number);
}

template <class T>
nb::object to_python(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(to_python(item));
  return list;
}

}  // namespace frit::python
