#include "arrays.hpp"

#include <algorithm>
#include <vector>

#include "frit/detail/message.hpp"
#include "frit/device_view.hpp"
#include "frit/ops/creation.hpp"
#include "frit/ops/manipulation.hpp"

namespace frit::python {
namespace {

using detail::fail;

bool is_nested(nb::handle object) { return is_list(object) || PyRange_Check(object.ptr()); }

/// The leaves of nested sequences, in row-major order.
class Nest {
 public:
  explicit Nest(const Argument& argument) : argument_(argument) {
    for (nb::object level = nb::borrow(argument.object); is_nested(level); level = level[0]) {
      if (shape.size() == max_rank)
        fail(ErrorKind::value, argument.function, ": more than ", max_rank, " axes");
      shape.push_back(static_cast<std::int64_t>(nb::len(level)));
      if (shape.back() == 0) break;
    }
    collect(argument.object, 0);
  }

  Shape shape;
  std::vector<nb::object> leaves;

 private:
  void collect(nb::handle object, std::size_t axis) {
    if (axis == shape.size() && !is_nested(object)) return leaves.push_back(nb::borrow(object));
    // An array that stands beside lists counts as the list of its rows.
    if (axis == shape.size() || !nb::hasattr(object, "__len__") ||
        !std::cmp_equal(nb::len(object), shape[axis])) {
      fail(ErrorKind::value, argument_.function, ": the sequences are ragged: the first ones have shape ",
           shape, ", and another differs along axis ", axis);
    }
    for (const nb::handle item : object) collect(item, axis + 1);
  }

  Argument argument_;
};

DType default_dtype(const std::vector<Scalar>& numbers, Device device) {
  DTypeKind kind = numbers.empty() ? DTypeKind::floating : DTypeKind::boolean;
  for (const Scalar& number : numbers) kind = std::max(kind, number.kind());
  if (kind == DTypeKind::boolean) return bool_;
  if (kind < DTypeKind::floating) return device.defaults().integer;
  return kind == DTypeKind::floating ? device.defaults().floating
                                     : promote(device.defaults().floating, complex64);
}

Tensor from_numbers(const char* function, const std::vector<Scalar>& numbers, const Shape& shape,
                    std::optional<DType> requested, Device device) {
  const DType dtype = requested ? *requested : default_dtype(numbers, device);
  HostBuffer buffer(dtype, shape);
  std::byte* next = buffer.bytes().data();
  for (const Scalar& number : numbers) {
    if (!number.fits(dtype)) fail(ErrorKind::overflow, function, ": ", number, " does not fit ", dtype);
    if (number.kind() == DTypeKind::complex && !dtype.is_complex() && !dtype.is_bool()) {
      fail(ErrorKind::type, function, ": cannot convert the complex number ", number, " to ", dtype);
    }
    number.store(next, dtype);
    next += dtype.size_in_bytes();
  }
  return Tensor(std::move(buffer), device);
}

/// Nested sequences of tensors or arrays, with perhaps some numbers among them.
Tensor from_arrays(const Argument& argument, const Nest& nest, std::optional<DType> dtype,
                   std::optional<Device> device) {
  for (const nb::object& leaf : nest.leaves) {
    if (const Tensor* tensor = find_tensor(leaf); tensor != nullptr && !device) device = tensor->device();
  }
  std::vector<Tensor> parts;
  parts.reserve(nest.leaves.size());
  for (const nb::object& leaf : nest.leaves) parts.push_back(to_tensor(argument.with(leaf), dtype, device));
  Shape shape = nest.shape;
  for (const std::int64_t size : parts.front().shape()) shape.push_back(size);
  return reshape(stack(parts), shape);
}

Tensor from_python_values(const Argument& argument, std::optional<DType> dtype,
                          std::optional<Device> device) {
  const Nest nest(argument);
  const bool any_float =
      std::ranges::any_of(nest.leaves, [](nb::handle leaf) { return PyFloat_Check(leaf.ptr()); });
  const std::optional<DType> target = !dtype && any_float ? float64 : dtype;
  std::vector<Scalar> numbers;
  numbers.reserve(nest.leaves.size());
  for (const nb::object& leaf : nest.leaves) {
    const std::optional<Scalar> number = find_number(argument.with(leaf), target);
    if (!number) return from_arrays(argument, nest, dtype, device);
    numbers.push_back(*number);
  }
  return from_numbers(argument.function, numbers, nest.shape, dtype, device ? *device : Device());
}

/// The dtype for a format of the `struct` module.
DType buffer_dtype(const Argument& argument, const Py_buffer& buffer) {
  std::string_view format = buffer.format;
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  const auto among = [&](std::string_view codes) {
    return format.size() == 1 && codes.find(format) != codes.npos;
  };
  const char* prefix = among("bhilqn") ? "i" : among("BHILQN") ? "u" : among("efd") ? "f" : nullptr;
  if (format == "Zf" || format == "Zd") prefix = "c";
  if (prefix != nullptr) return DType::parse(detail::text(prefix, 8 * buffer.itemsize));
  if (format == "?") return bool_;
  fail(ErrorKind::type, argument.function, ": no dtype has the buffer format '", buffer.format, "'");
}

/// The dtype of a NumPy array whose elements, like ml_dtypes' bfloat16, the buffer protocol cannot describe.
std::optional<DType> extension_dtype(nb::handle array) {
  if (!nb::hasattr(array, "dtype") || !nb::hasattr(array, "view")) return std::nullopt;
  const nb::object scalar_type = nb::getattr(array.attr("dtype"), "type", nb::none());
  const nb::str name(nb::getattr(scalar_type, "__name__", nb::none()));
  for (const DType dtype : {bfloat16, float8_e4m3fn, float8_e5m2}) {
    if (dtype.facts().long_name == name.c_str()) return dtype;
  }
  return std::nullopt;
}

HostView view_buffer(const Argument& argument, bool may_copy) {
  const std::optional<DType> extension = extension_dtype(argument.object);
  nb::object source = nb::borrow(argument.object);
  if (extension) source = source.attr("view")(detail::text("u", extension->size_in_bytes()).c_str());
  const nb::object memory = checked(PyMemoryView_FromObject(source.ptr()));
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.ptr());

  HostView view{buffer.buf, extension ? *extension : buffer_dtype(argument, buffer), {}, {}, share(memory)};
  bool whole_elements = buffer.suboffsets == nullptr;
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    view.shape.push_back(buffer.shape[axis]);
    view.strides.push_back(buffer.strides[axis] / buffer.itemsize);
    whole_elements &= buffer.strides[axis] % buffer.itemsize == 0;
  }
  if (whole_elements) return view;
  if (!may_copy)
    fail(ErrorKind::value, argument.function, ": cannot borrow a buffer whose strides split elements");
  const auto packed = nb::borrow<nb::bytes>(memory.attr("tobytes")());
  return {packed.data(), view.dtype, view.shape, {}, share(packed)};
}

Tensor convert(const Argument& argument, const Tensor& tensor, std::optional<DType> dtype,
               std::optional<Device> device, bool may_copy) {
  const DType new_dtype = dtype.value_or(tensor.dtype());
  const Device new_device = device.value_or(tensor.device());
  if (new_dtype == tensor.dtype() && new_device == tensor.device()) return tensor;
  if (!may_copy) {
    fail(ErrorKind::value, argument.function, ": cannot turn ", tensor.dtype(), " on ", tensor.device(),
         " into ", new_dtype, " on ", new_device, " with copy=False");
  }
  return without_gil([&](const Tensor& source) { return asarray(source, dtype, device); }, tensor);
}

}  // namespace

Tensor to_tensor(const Argument& argument, std::optional<DType> dtype, std::optional<Device> device,
                 std::optional<bool> copy) {
  const nb::handle object = argument.object;
  const bool may_copy = copy.value_or(true);
  if (const Tensor* tensor = find_tensor(object)) return convert(argument, *tensor, dtype, device, may_copy);
  if (const std::optional<Tensor> tensor = import_from_gpu(argument, may_copy))
    return convert(argument, *tensor, dtype, device, may_copy);

  const bool has_buffer = PyObject_CheckBuffer(object.ptr()) != 0;
  if (has_buffer || nb::hasattr(object, "__dlpack__")) {
    if (const Device place = device ? *device : Device(); !may_copy && !shares_host_memory(place)) {
      fail(ErrorKind::value, argument.function, ": ", place, " needs a copy of host memory, and copy=False");
    }
    const HostView view = has_buffer ? view_buffer(argument, may_copy) : view_dlpack(argument);
    const Tensor tensor =
        may_copy ? without_gil([&] { return asarray(view, device); }) : borrow(view, device);
    return convert(argument, tensor, dtype, device, may_copy);
  }
  if (nb::hasattr(object, "__array__")) {
    const nb::object array = object.attr("__array__")();
    if (PyObject_CheckBuffer(array.ptr()) != 0) return to_tensor(argument.with(array), dtype, device, copy);
  }
  if (!is_nested(object) && !find_number(argument, float64)) {
    argument.reject("a tensor, an array, a number or nested sequences of them");
  }
  if (!may_copy) fail(ErrorKind::value, argument.function, ": cannot borrow Python values with copy=False");
  return from_python_values(argument, dtype, device);
}

}  // namespace frit::python
