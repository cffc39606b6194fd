#include <cstring>
#include <memory>

#include "frit/detail/message.hpp"
#include "frit/ops/elementwise.hpp"
#include "frit/ops/manipulation.hpp"
#include "frit/ops/quantization.hpp"
#include "module.hpp"
#include "operators.hpp"

namespace frit::python {
namespace {

using detail::fail;

nb::handle tensor_class;

HostBuffer to_host(const Tensor& tensor) { return without_gil(&Tensor::to_host, tensor); }

nb::object item(const Tensor& tensor) {
  return to_python(without_gil([](const Tensor& x) { return x.item(); }, tensor));
}

nb::object to_list(const HostBuffer& buffer, std::size_t axis, const std::byte*& next) {
  if (axis == buffer.shape().size()) {
    return to_python(
        Scalar::load(std::exchange(next, next + buffer.dtype().size_in_bytes()), buffer.dtype()));
  }
  nb::object list = checked(PyList_New(buffer.shape()[axis]));
  for (Py_ssize_t i = 0; i < buffer.shape()[axis]; ++i) {
    PyList_SET_ITEM(list.ptr(), i, to_list(buffer, axis + 1, next).release().ptr());
  }
  return list;
}

nb::object to_numpy(const Tensor& tensor, const Argument& dtype, std::optional<bool> copy) {
  const DType type = tensor.dtype();
  // NumPy lacks bf16 and the f8 types, and f32 holds each of their values.
  const bool widen = type.is_float() && type < DType::flex32 && type != float16;
  if (widen && copy == false) fail(ErrorKind::value, "__array__: NumPy has no ", type, ", and copy=False");
  const HostView view = without_gil(&Tensor::host_view, widen ? astype(tensor, float32) : tensor);

  const int size = view.dtype.size_in_bytes();
  Strides strides = view.strides.empty() ? row_major_strides(view.shape) : view.strides;
  for (std::int64_t& stride : strides) stride *= size;
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = to_python(view.shape);
  interface["strides"] = to_python(strides);
  interface["typestr"] = to_python(detail::text('<', "buiVfc"[static_cast<int>(type.kind())], size));
  // NumPy takes no null address, even for no elements.
  const void* data = view.data != nullptr ? view.data : tensor_class.ptr();
  interface["data"] = nb::make_tuple(reinterpret_cast<std::uintptr_t>(data), /*read-only*/ true);
  const nb::capsule owner(new HostView(view),
                          [](void* kept) noexcept { delete static_cast<HostView*>(kept); });
  const nb::object holder = nb::module_::import_("types").attr("SimpleNamespace")(
      nb::arg("__array_interface__") = interface, nb::arg("owner") = owner);

  const nb::module_ numpy = nb::module_::import_("numpy");
  if (!copy) return numpy.attr("asarray")(holder, dtype.object);
  return numpy.attr("array")(holder, dtype.object, nb::arg("copy") = *copy);
}

std::int64_t length(const Tensor& tensor) {
  if (tensor.ndim() == 0)
    fail(ErrorKind::type, "a tensor without axes has no length, and cannot be iterated");
  return tensor.shape(0);
}

nb::object array_namespace(const Tensor&, std::optional<std::string_view> version) {
  if (version && version != "2024.12" && version != "2023.12" && version != "2022.12" &&
      version != "2021.12") {
    fail(ErrorKind::value, "__array_namespace__: frit follows version 2024.12 of the standard, not '",
         *version, "'");
  }
  return nb::module_::import_("frit");
}

void bind_numbers(nb::handle type) {
  define(type, "item(self, /)", "The only element, as a Python number.", item);
  define(type, "tolist(self, /)", "The elements, as nested lists.", [](const Tensor& self) {
    const HostBuffer buffer = to_host(self);
    const std::byte* next = buffer.bytes().data();
    return to_list(buffer, 0, next);
  });
  define(type, "__bool__(self, /)", "",
         [](const Tensor& self) { return PyObject_IsTrue(item(self).ptr()) == 1; });
  define(type, "__int__(self, /)", "",
         [](const Tensor& self) { return checked(PyNumber_Long(item(self).ptr())); });
  define(type, "__float__(self, /)", "",
         [](const Tensor& self) { return checked(PyNumber_Float(item(self).ptr())); });
  define(type, "__complex__(self, /)", "", [](const Tensor& self) {
    return nb::handle(reinterpret_cast<PyObject*>(&PyComplex_Type))(item(self));
  });
  define(type, "__index__(self, /)", "", [](const Tensor& self) {
    if (!self.dtype().is_int() || self.ndim() != 0) {
      fail(ErrorKind::type, "a tensor of ", self.dtype(), " with shape ", self.shape(), " is not an integer");
    }
    return item(self);
  });
}

void bind_text(nb::handle type) {
  define(type, "__str__(self, /)", "",
         [](const Tensor& self) { return without_gil([](const Tensor& x) { return to_string(x); }, self); });
  define(type, "__repr__(self, /)", "", [](const Tensor& self) { return without_gil(repr, self); });
  define(type, "__format__(self, format, /)", "", [](const Argument& self, const Argument& format) {
    const bool plain = nb::len(format.object) == 0;
    const nb::object value = plain ? nb::str(self.object) : item(read(self, As<Tensor>{}));
    return checked(PyObject_Format(value.ptr(), format.object.ptr()));
  });
}

void bind_copying(nb::module_& module, nb::handle type) {
  define(type, "__copy__(self, /)", "", [](const Tensor& self) { return self; });
  define(type, "__deepcopy__(self, memo, /)", "", [](const Tensor& self, const Argument&) { return self; });
  define(type, "__reduce__(self, /)", "", [](const Tensor& self) -> nb::object {
    if (self.dtype().is_quantized()) {
      const int axis = quantized_axis(self);
      return nb::make_tuple(
          nb::module_::import_("frit").attr("_unpickle_quantized"),
          nb::make_tuple(to_python(quantized_bytes(self)), to_python(self.dtype()), self.shape(axis), axis));
    }
    const HostBuffer buffer = to_host(self);
    const nb::bytes bytes(buffer.bytes().data(), buffer.bytes().size());
    return nb::make_tuple(nb::module_::import_("frit").attr("_unpickle"),
                          nb::make_tuple(bytes, to_python(buffer.dtype()), to_python(buffer.shape()),
                                         to_python(self.device())));
  });
  define(module, "_unpickle_quantized(bytes, dtype, length, axis, /)", "",
         [](const Tensor& bytes, DType dtype, std::int64_t length, int axis) {
           return moveaxis(from_quantized_bytes(bytes, dtype, length), -1, axis);
         });
  define(module, "_unpickle(bytes, dtype, shape, device, /)", "",
         [](const Argument& argument, DType dtype, const Shape& shape, Device device) {
           HostBuffer buffer(dtype, shape);
           const std::size_t size = buffer.bytes().size();
           if (!nb::isinstance<nb::bytes>(argument.object) || nb::len(argument.object) != size) {
             argument.reject(detail::text(size, " bytes"));
           }
           if (size != 0)
             std::memcpy(buffer.bytes().data(), nb::borrow<nb::bytes>(argument.object).data(), size);
           return Tensor(std::move(buffer), device);
         });
}

Tensor to_device(const Tensor& tensor, Device device) { return without_gil(&Tensor::to, tensor, device); }

/// The usual lookup, with an error that says what to write. A `__getattr__` would slow those that succeed.
PyObject* get_attribute(PyObject* self, PyObject* name) {
  PyObject* found = PyObject_GenericGetAttr(self, name);
  if (found != nullptr || PyErr_ExceptionMatches(PyExc_AttributeError) == 0) return found;
  // Other libraries try special names all the time.
  if (PyUnicode_GET_LENGTH(name) == 0 || PyUnicode_READ_CHAR(name, 0) == '_') return nullptr;
  PyErr_Clear();
  return guarded([&] {
    return nb::module_::import_("frit._hints").attr("reject")("'frit.Tensor' object", nb::handle(name));
  });
}

}  // namespace

Tensor* find_tensor(nb::handle object) {
  return object.type().is(tensor_class) && nb::inst_ready(object) ? nb::inst_ptr<Tensor>(object) : nullptr;
}

nb::object to_python(Tensor tensor) {
  nb::object object = nb::inst_alloc(tensor_class);
  std::construct_at(nb::inst_ptr<Tensor>(object), std::move(tensor));
  nb::inst_mark_ready(object);
  return object;
}

nb::handle bind_tensor(nb::module_& module) {
  std::vector<PyType_Slot> slots = operator_slots();
  slots.insert(slots.begin(), {Py_tp_getattro, reinterpret_cast<void*>(get_attribute)});
  nb::class_<Tensor> type(module, "Tensor", nb::is_final(), nb::type_slots(slots.data()),
                          "An array on a device. Operations are recorded, and run when a value is read.");
  tensor_class = type.inc_ref();
  type.attr("__module__") = "frit";
  type.attr("__array_priority__") = 100;  // NumPy then leaves `array + tensor` to the tensor.

  type.def_prop_ro(
      "dtype", [](const Tensor& self) { return to_python(self.dtype()); }, "The type of its elements.");
  type.def_prop_ro(
      "shape", [](const Tensor& self) { return to_python(self.shape()); }, "The size of each axis.");
  type.def_prop_ro("device", [](const Tensor& self) { return to_python(self.device()); }, "Where it lives.");
  type.def_prop_ro("T", [](const Tensor& self) { return to_python(self.T()); }, "The transpose of a matrix.");
  type.def_prop_ro(
      "mT", [](const Tensor& self) { return to_python(self.mT()); }, "The last two axes swapped.");
  type.def_prop_ro("ndim", &Tensor::ndim, "The number of axes.");
  type.def_prop_ro("size", &Tensor::size, "The number of elements.");

  define(type, "to(self, device, /)", "The same values on another device.", to_device);
  define(type, "to_device(self, device, /, *, stream=None)", "The standard's name for `to`.",
         [](const Tensor& self, Device device, const Argument& stream) {
           if (!stream.object.is_none()) stream.reject("None");
           return to_device(self, device);
         });
  define(type, "__len__(self, /)", "", length);
  define(type, "__iter__(self, /)", "", [](const Tensor& self) {
    const nb::module_ builtins = nb::module_::import_("builtins");
    return builtins.attr("map")(to_python(self).attr("__getitem__"), builtins.attr("range")(length(self)));
  });
  define(type, "__array__(self, /, dtype=None, copy=None)", "A read-only NumPy view of the elements.",
         to_numpy);
  define(type, "__array_namespace__(self, /, *, api_version=None)", "The module `frit`.", array_namespace);
  bind_numbers(type);
  bind_text(type);
  bind_copying(module, type);
  return tensor_class;
}

}  // namespace frit::python
