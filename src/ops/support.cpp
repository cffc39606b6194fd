#include "ops/support.hpp"

#include <algorithm>

#include "device/backend.hpp"
#include "runtime/evaluate.hpp"

namespace frit::ops {
namespace {

/// Small enough that the size in bytes of the widest element type fits 63 bits.
constexpr std::int64_t max_elements = std::int64_t{1} << 58;

}  // namespace

Tensor record(graph::Value value) {
  runtime::bound_pending(value);
  return Tensor(std::move(value));
}

int check_axis(Name name, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::index, name, ": axis ", axis, " is out of range for ", rank,
         rank == 1 ? " axis" : " axes");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape check_axes(Name name, const Axes& axes, int rank) {
  Shape result;
  for (int axis = 0; axes.all() && axis < rank; ++axis) result.push_back(axis);
  for (const int given : axes.list()) {
    const int axis = check_axis(name, given, rank);
    if (std::find(result.begin(), result.end(), axis) != result.end()) {
      fail(ErrorKind::value, name, ": axis ", axis, " is given twice");
    }
    result.push_back(axis);
  }
  return result;
}

void check_shape(Name name, const Shape& shape) {
  if (shape.size() > max_rank) {
    fail(ErrorKind::value, name, ": ", shape.size(), " axes are more than the ", max_rank,
         " that a tensor may have");
  }
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail(ErrorKind::value, name, ": the shape ", shape, " has a negative size");
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) || count > max_elements) {
      fail(ErrorKind::value, name, ": the shape ", shape, " has too many elements");
    }
  }
}

void check_same_device(Name name, const Tensor& a, const Tensor& b) {
  if (a.device() != b.device()) {
    fail(ErrorKind::value, name, ": the operands are on different devices, ", a.device(), " and ",
         b.device());
  }
}

void check_not_quantized(Name name, DType dtype) {
  if (dtype.is_quantized())
    fail(ErrorKind::type, name, ": cannot make ", dtype, " elements; call quantize on a float tensor");
}

void check_can_store(Name name, Device device, DType dtype) {
  check_not_quantized(name, dtype);
  if (!detail::backend_of(device).support(dtype).store)
    fail(ErrorKind::type, name, ": ", device, " cannot store ", dtype);
}

void check_can_compute(Name name, Device device, DType dtype) {
  if (!detail::backend_of(device).support(dtype).compute)
    fail(ErrorKind::type, name, ": ", device, " cannot compute on ", dtype);
}

Shape with_size(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

std::int64_t multiply_sizes(Name name, std::int64_t a, std::int64_t b) {
  check_shape(name, {a, b});
  return a * b;
}

Shape broadcast_shapes(Name name, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& size = result[result.size() - shorter.size() + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) {
      fail(ErrorKind::value, name, ": cannot broadcast ", a, " with ", b, ": sizes ",
           std::min(size, shorter[axis]), " and ", std::max(size, shorter[axis]), " differ and neither is 1");
    }
  }
  check_shape(name, result);
  return result;
}

Tensor broadcast_to(Name name, const Tensor& x, const Shape& shape) {
  const Shape& from = x.shape();
  if (from == shape) return x;
  check_shape(name, shape);
  const auto fits = [](std::int64_t size, std::int64_t target) { return size == 1 || size == target; };
  if (from.size() > shape.size() || !std::equal(from.begin(), from.end(), shape.end() - from.size(), fits)) {
    fail(ErrorKind::value, name, ": cannot broadcast ", from, " to ", shape);
  }
  return record(graph::broadcast(node_of(x), shape));
}

Tensor permute(const Tensor& x, const Shape& axes) { return record(graph::permute(node_of(x), axes)); }

Tensor narrow(const Tensor& x, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  const Shape starts = with_size(Shape::filled(x.ndim(), 0), axis, count == 0 ? 0 : start);
  const Shape steps = with_size(Shape::filled(x.ndim(), 1), axis, count <= 1 ? 1 : step);
  return record(graph::slice(node_of(x), starts, steps, with_size(x.shape(), axis, count)));
}

Tensor along_axis(const Tensor& x, int axis, int rank) {
  return reshape(x, with_size(Shape::filled(rank, 1), axis, x.size()));
}

}  // namespace frit::ops
