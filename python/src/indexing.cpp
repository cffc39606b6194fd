#include "frit/ops/indexing.hpp"

#include <algorithm>

#include "arrays.hpp"
#include "frit/detail/message.hpp"
#include "module.hpp"
#include "operators.hpp"

namespace frit::python {
namespace {

/// A bound of a slice. One that is too large for 64 bits is clamped, as Python's own are.
std::optional<std::int64_t> read_bound(PyObject* bound) {
  if (bound == Py_None) return std::nullopt;
  const Py_ssize_t value = PyNumber_AsSsize_t(bound, nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(value, -PY_SSIZE_T_MAX);
}

Slice read_slice(const Argument& argument) {
  if (!PySlice_Check(argument.object.ptr())) argument.reject("a slice");
  const auto* range = reinterpret_cast<const PySliceObject*>(argument.object.ptr());
  return {read_bound(range->start), read_bound(range->stop), read_bound(range->step).value_or(1)};
}

Index read_index(const Argument& argument, Device device) {
  PyObject* object = argument.object.ptr();
  if (PySlice_Check(object)) return read_slice(argument);
  if (object == Py_None) return newaxis;
  if (object == Py_Ellipsis) return ellipsis;
  if (const Tensor* tensor = find_tensor(object)) return *tensor;
  if (is_list(object) && nb::len(object) == 0) return to_tensor(argument, device.defaults().integer, device);
  const bool is_integer =
      PyIndex_Check(object) != 0 && !PyBool_Check(object) && PySequence_Check(object) == 0;
  if (is_integer) {
    const Py_ssize_t position = PyNumber_AsSsize_t(object, PyExc_IndexError);
    if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
    return position;
  }
  if (!PyBool_Check(object) && !is_list(object) && !PyRange_Check(object) &&
      PyObject_CheckBuffer(object) == 0) {
    detail::fail(ErrorKind::index,
                 "an index is an integer, a slice, ..., None, or an array of integers or bools, not ",
                 nb::inst_name(object).c_str());
  }
  return to_tensor(argument, {}, device);
}

std::vector<Index> read_key(nb::handle key, Device device) {
  const Argument argument{key, "index", "an index"};
  if (!nb::isinstance<nb::tuple>(key)) return {read_index(argument, device)};
  std::vector<Index> indices;
  for (const nb::handle item : nb::borrow<nb::tuple>(key))
    indices.push_back(read_index(argument.with(item), device));
  return indices;
}

/// Whether selecting has to evaluate a mask to know its shape.
bool has_mask(const std::vector<Index>& indices) {
  return std::ranges::any_of(indices, [](const Index& index) {
    const Tensor* tensor = std::get_if<Tensor>(&index.choice());
    return tensor != nullptr && tensor->dtype().is_bool();
  });
}

}  // namespace

PyObject* get_item(PyObject* self, PyObject* key) {
  return guarded([&] {
    const Tensor& tensor = read({self, "index", "self"}, As<Tensor>{});
    const std::vector<Index> indices = read_key(key, tensor.device());
    const auto select = [&](const Tensor& x) { return x.get(indices); };
    return to_python(has_mask(indices) ? without_gil(select, tensor) : select(tensor));
  });
}

int set_item(PyObject* self, PyObject* key, PyObject* value) {
  const nb::object done = nb::steal(guarded([&] {
    if (value == nullptr) detail::fail(ErrorKind::type, "cannot delete elements of a tensor");
    Tensor& tensor = read({self, "assignment", "self"}, As<Tensor>{});
    const std::vector<Index> indices = read_key(key, tensor.device());
    const Argument argument{value, "assignment", "the value"};
    if (const Tensor* source = find_tensor(value)) {
      tensor.set(indices, Tensor(*source));
    } else if (const std::optional<Scalar> number = find_number(argument, tensor.dtype())) {
      tensor.set(indices, *number);
    } else {
      tensor.set(indices, to_tensor(argument, tensor.dtype(), tensor.device()));
    }
    return nb::none();
  }));
  return done.is_valid() ? 0 : -1;
}

void bind_indexing(nb::module_& module) {
  define(module, "slice(x, /, axis, range)", "`x[..., range, ...]` along one axis.",
         [](const Tensor& x, int axis, const Argument& range) { return slice(x, axis, read_slice(range)); });
  define(module, "update_slice(base, patch, /, axis, offset)",
         "`base` with `patch` written along `axis` from `offset` on.", update_slice);
  define(module, "take(x, indices, /, *, axis=None)", "The given positions along an axis.", take);
  define(module, "take_along_axis(x, indices, /, *, axis=-1)",
         "`x[i, indices[i, j, k], k]` for axis 1. The other axes broadcast.", take_along_axis);
  define(module, "gather(x, indices, /, axis=-1)",
         "`x[i, indices[i, j, k], k]` for axis 1, in the shape of `indices`.", gather);
  define(module, "scatter(x, indices, updates, /, axis=-1)",
         "`x` with `updates` written where `take_along_axis` reads. The last of repeated indices wins.",
         scatter);
  define(module, "scatter_add(x, indices, updates, /, axis=-1)", "`scatter` that adds.", scatter_add);
  define(module, "scatter_multiply(x, indices, updates, /, axis=-1)", "`scatter` that multiplies.",
         scatter_multiply);
  define(module, "scatter_max(x, indices, updates, /, axis=-1)", "`scatter` that keeps the larger.",
         scatter_max);
  define(module, "scatter_min(x, indices, updates, /, axis=-1)", "`scatter` that keeps the smaller.",
         scatter_min);
  define(module, "index_add(x, indices, updates, /, axis=0)", "`x` with `updates` added where `take` reads.",
         index_add);
}

}  // namespace frit::python
