#include <cstring>

#include "device/backend.hpp"
#include "ops/support.hpp"

namespace frit {

using namespace ops;

namespace {

/// Throws now for a bad index that the host can see. A long list is left to the kernel, which reads it
/// anyway.
void check_if_held(Name name, const Tensor& indices, std::int64_t size) {
  constexpr std::int64_t most_checked = 1 << 16;
  const graph::Value& value = node_of(indices);
  if (!value->stored() || value->storage.fault || !detail::backend_of(value->device).shares_host_memory())
    return;
  if (indices.size() > most_checked || !graph::is_row_major(value->shape(), value->storage.layout.strides))
    return;
  const DType dtype = value->dtype();
  const int unused_bits = 64 - dtype.size_in_bits();
  const auto* element = static_cast<const std::byte*>(read_on_host(indices).data);
  for (std::int64_t left = indices.size(); left > 0; --left, element += dtype.size_in_bytes()) {
    std::uint64_t bits = 0;
    unused_bits == 0 ? std::memcpy(&bits, element, sizeof(bits))
                     : std::memcpy(&bits, element, dtype.size_in_bytes());
    const std::int64_t index = static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
    if (dtype.is_signed_int() ? index >= -size && index < size : bits < static_cast<std::uint64_t>(size))
      continue;
    fail(ErrorKind::index, name, ": index ",
         dtype.is_signed_int() ? std::to_string(index) : std::to_string(bits),
         " is out of range for an axis of size ", size);
  }
}

/// `shape` with the axes of `inner` in place of `axis`.
Shape replace_axis(const Shape& shape, int axis, const Shape& inner) {
  Shape result(std::span<const std::int64_t>(shape.data(), axis));
  for (const std::int64_t size : inner) result.push_back(size);
  for (std::size_t later = axis + 1; later < shape.size(); ++later) result.push_back(shape[later]);
  return result;
}

/// `indices`, flattened along `axis` and repeated along the other axes of `x`.
Tensor spread_indices(const Tensor& x, const Tensor& indices, int axis) {
  return broadcast_to(along_axis(indices, axis, x.ndim()), with_size(x.shape(), axis, indices.size()));
}

Tensor gather_primitive(const Tensor& x, const Tensor& indices, int axis) {
  if (indices.size() == 0) return zeros(indices.shape(), x.dtype(), x.device());
  return record(graph::gather(node_of(x), node_of(indices), axis));
}

Tensor scatter_primitive(Name name, const Tensor& x, const Tensor& indices, const Tensor& updates, int axis,
                         std::optional<ScalarOp> op) {
  const DType dtype = x.dtype();
  if (op && dtype.is_complex()) {
    check_dtype(name, op == ScalarOp::add, "real numbers", dtype);
    return complex(scatter_primitive(name, real(x), indices, real(updates), axis, op),
                   scatter_primitive(name, imag(x), indices, imag(updates), axis, op));
  }
  if (indices.size() == 0) return x;
  if (op && dtype.is_float() && dtype != dtype.accumulator()) {
    return astype(scatter_primitive(name, widened(x), indices, widened(updates), axis, op), dtype);
  }
  if (op) check_can_compute(name, x.device(), dtype);
  if (dtype.is_bool() && op == ScalarOp::add) op = ScalarOp::maximum;
  if (dtype.is_bool() && op == ScalarOp::multiply) op = ScalarOp::minimum;
  return record(graph::scatter(node_of(x), node_of(indices), node_of(updates), axis, op));
}

int check_along_axis(Name name, const Tensor& x, const Tensor& indices, int axis) {
  check_same_device(name, x, indices);
  if (indices.ndim() != x.ndim()) {
    fail(ErrorKind::value, name, ": the indices ", indices.shape(), " must have as many axes as ", x.shape());
  }
  return check_axis(name, axis, x.ndim());
}

Tensor scatter_along(Name name, const Tensor& x, const Tensor& indices, const Operand& updates, int axis,
                     std::optional<ScalarOp> op) {
  const int along = check_along_axis(name, x, indices, axis);
  const Tensor values = convert(name, updates, x.dtype(), x.device());
  const Shape both = broadcast_shapes(name, indices.shape(), values.shape());
  const Shape shape = with_size(x.shape(), along, both[both.size() - x.ndim() + along]);
  const Tensor places = broadcast_to(name, checked_indices(name, indices, x.shape(along)), shape);
  return scatter_primitive(name, x, places, broadcast_to(name, values, shape), along, op);
}

}  // namespace

Tensor ops::checked_indices(Name name, const Tensor& indices, std::int64_t size) {
  check_dtype(name, indices.dtype().is_int(), "integer indices", indices.dtype());
  if (indices.size() == 0) return astype(indices, int64);
  if (size == 0) fail(ErrorKind::index, name, ": every index is out of range for an axis of size 0");
  check_if_held(name, indices, size);
  // A huge u64 would turn negative as an i64, and then count from the end.
  const Tensor held = indices.dtype() == uint64 ? minimum(indices, Literal{iinfo(int64).max}) : indices;
  return record(graph::check_index(node_of(astype(held, int64)), size, true));
}

Tensor ops::checked_offset(Name name, Name what, const Operand& offset, std::int64_t most, Device device) {
  if (offset.is_tensor()) {
    const Tensor& given = offset.tensor();
    if (given.ndim() != 0 || !given.dtype().is_int()) {
      fail(ErrorKind::type, name, ": the ", what, " must be one integer, got ", given.dtype(), " ",
           given.shape());
    }
  } else if (const Scalar& number = offset.scalar(); !number.is_int()) {
    fail(ErrorKind::type, name, ": the ", what, " ", number, " is not an integer");
  } else if (number.to<std::uint64_t>() > static_cast<std::uint64_t>(most)) {
    fail(ErrorKind::index, name, ": the ", what, " ", number, " is out of range: it must be from 0 to ",
         most);
  }
  return record(graph::check_index(node_of(convert(name, offset, int64, device)), most + 1, false));
}

Tensor ops::take_unchecked(const Tensor& x, const Tensor& indices, int axis) {
  const Shape shape = replace_axis(x.shape(), axis, indices.shape());
  check_shape("take", shape);
  if (x.dtype().is_quantized()) return take_quantized(x, indices, axis);
  return reshape(gather_primitive(x, spread_indices(x, indices, axis), axis), shape);
}

Tensor ops::put_unchecked(Name name, const Tensor& x, const Tensor& indices, const Operand& updates, int axis,
                          std::optional<ScalarOp> op) {
  const Tensor values = broadcast_to(name, convert(name, updates, x.dtype(), x.device()),
                                     replace_axis(x.shape(), axis, indices.shape()));
  const Tensor places = spread_indices(x, indices, axis);
  return scatter_primitive(name, x, places, reshape(values, places.shape()), axis, op);
}

Tensor update_slice(const Tensor& base, const Tensor& patch, int axis, const Operand& offset) {
  const int along = check_axis("update_slice", axis, base.ndim());
  if (patch.ndim() != base.ndim() || with_size(patch.shape(), along, base.shape(along)) != base.shape() ||
      patch.shape(along) > base.shape(along)) {
    fail(ErrorKind::value, "update_slice: the patch ", patch.shape(), " does not fit ", base.shape(),
         " along axis ", along);
  }
  const Tensor values = convert("update_slice", patch, base.dtype(), base.device());
  const Tensor shift =
      checked_offset("update_slice", "offset", offset, base.shape(along) - patch.shape(along), base.device());
  if (patch.size() == 0) return base;
  return record(graph::update(node_of(base), node_of(values), Shape::filled(base.ndim(), 0),
                              Shape::filled(base.ndim(), 1), node_of(shift), along));
}

Tensor take(const Tensor& x, const Tensor& indices, std::optional<int> axis) {
  if (!axis) return take(flatten(x), indices, 0);
  check_same_device("take", x, indices);
  const int along = check_axis("take", *axis, x.ndim());
  return take_unchecked(x, checked_indices("take", indices, x.shape(along)), along);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis) {
  constexpr Name name = "take_along_axis";
  const int along = check_along_axis(name, x, indices, axis);
  const Shape shape = broadcast_shapes(name, with_size(x.shape(), along, 1), indices.shape());
  return gather_primitive(broadcast_to(x, with_size(shape, along, x.shape(along))),
                          broadcast_to(checked_indices(name, indices, x.shape(along)), shape), along);
}

Tensor gather(const Tensor& x, const Tensor& indices, int axis) {
  const int along = check_along_axis("gather", x, indices, axis);
  Tensor source = x;
  for (int other = 0; other < x.ndim(); ++other) {
    if (other == along) continue;
    if (indices.shape(other) > x.shape(other)) {
      fail(ErrorKind::value, "gather: the indices ", indices.shape(), " are longer than ", x.shape(),
           " along axis ", other);
    }
    source = narrow(source, other, 0, indices.shape(other));
  }
  return gather_primitive(source, checked_indices("gather", indices, x.shape(along)), along);
}

Tensor scatter(const Tensor& x, const Tensor& indices, const Operand& updates, int axis) {
  return scatter_along("scatter", x, indices, updates, axis, {});
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& updates, int axis) {
  return scatter_along("scatter_add", x, indices, updates, axis, ScalarOp::add);
}

Tensor scatter_multiply(const Tensor& x, const Tensor& indices, const Operand& updates, int axis) {
  return scatter_along("scatter_multiply", x, indices, updates, axis, ScalarOp::multiply);
}

Tensor scatter_max(const Tensor& x, const Tensor& indices, const Operand& updates, int axis) {
  return scatter_along("scatter_max", x, indices, updates, axis, ScalarOp::maximum);
}

Tensor scatter_min(const Tensor& x, const Tensor& indices, const Operand& updates, int axis) {
  return scatter_along("scatter_min", x, indices, updates, axis, ScalarOp::minimum);
}

Tensor index_add(const Tensor& x, const Tensor& indices, const Operand& updates, int axis) {
  check_same_device("index_add", x, indices);
  const int along = check_axis("index_add", axis, x.ndim());
  return put_unchecked("index_add", x, checked_indices("index_add", indices, x.shape(along)), updates, along,
                       ScalarOp::add);
}

}  // namespace frit
