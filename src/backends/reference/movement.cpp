// The primitives that move elements.

#include <utility>

#include "backends/reference/primitives.hpp"

namespace frit::reference {
namespace {

/// Where the window that the attributes describe lies among the elements of `shape`.
graph::Layout window(const Operation& operation, const Shape& shape) {
  graph::Layout layout{row_major_strides(shape)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    layout.offset += operation.attributes[axis] * layout.strides[axis];
    layout.strides[axis] *= operation.attributes[shape.size() + axis];
  }
  return layout;
}

/// Calls `visit(i, place)` with the place in `shape` that the i-th of `indices` names along `axis`.
template <class Visit>
void for_each_index(const Array& indices, const Shape& shape, std::int64_t axis, Visit visit) {
  graph::Layout layout{row_major_strides(shape)};
  const std::int64_t stride = std::exchange(layout.strides[axis], 0);
  for_each_place(indices.shape, layout,
                 [&](std::int64_t i, std::int64_t line) { visit(i, line + indices.index(i) * stride); });
}

Array copy_of(const Array& source) {
  return strided_copy(source, source.shape, {row_major_strides(source.shape)});
}

}  // namespace

Array strided_copy(const Array& source, const Shape& shape, const graph::Layout& layout) {
  Array result(source.dtype, shape);
  for_each_place(shape, layout, [&](std::int64_t i, std::int64_t place) { result.copy(i, source, place); });
  return result;
}

Array permute(const Operation& operation, const Array& x) {
  const Strides strides = row_major_strides(x.shape);
  graph::Layout layout;
  for (const std::int64_t axis : operation.attributes) layout.strides.push_back(strides[axis]);
  return strided_copy(x, operation.shape, layout);
}

Array broadcast(const Operation& operation, const Array& x) {
  const Strides strides = row_major_strides(x.shape);
  graph::Layout layout{Strides::filled(operation.shape.size() - x.shape.size(), 0)};
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
    layout.strides.push_back(x.shape[axis] == 1 ? 0 : strides[axis]);
  return strided_copy(x, operation.shape, layout);
}

Array slice(const Operation& operation, const Array& x) {
  return strided_copy(x, operation.shape, window(operation, x.shape));
}

Array concat(const Operation& operation, Inputs inputs) {
  Array result(operation.dtype, operation.shape);
  const std::int64_t axis = operation.attributes[0];
  graph::Layout layout{row_major_strides(operation.shape)};
  for (const Array& part : inputs) {
    for_each_place(part.shape, layout,
                   [&](std::int64_t i, std::int64_t place) { result.copy(place, part, i); });
    layout.offset += part.shape[axis] * layout.strides[axis];
  }
  return result;
}

Array update(const Operation& operation, Inputs inputs) {
  Array result = copy_of(inputs[0]);
  const Array& patch = inputs[1];
  graph::Layout layout = window(operation, result.shape);
  if (inputs.size() > 2)
    layout.offset += inputs[2].index(0) * row_major_strides(result.shape)[operation.attributes.back()];
  for_each_place(patch.shape, layout,
                 [&](std::int64_t i, std::int64_t place) { result.copy(place, patch, i); });
  return result;
}

Array check_index(const Operation& operation, const Array& indices, device::IndexReport& report) {
  const std::int64_t limit = operation.attributes[0];
  const bool wrap = operation.attributes[1] != 0;
  Array result(int64, indices.shape);
  for (std::int64_t i = 0, count = indices.size(); i < count; ++i) {
    const std::int64_t given = indices.index(i);
    const std::int64_t index = wrap && given < 0 ? given + limit : given;
    const bool valid = index >= 0 && index < limit;
    if (!valid && report.failed == 0) report = {.failed = 1, .index = given};
    result.set(i, valid ? index : 0);
  }
  return result;
}

Array gather(const Operation& operation, const Array& x, const Array& indices) {
  Array result(x.dtype, indices.shape);
  for_each_index(indices, x.shape, operation.attributes[0],
                 [&](std::int64_t i, std::int64_t place) { result.copy(i, x, place); });
  return result;
}

Array scatter(const Operation& operation, const Array& base, const Array& indices, const Array& updates) {
  Array result = copy_of(base);
  const bool combines = operation.attributes[1] != 0;
  for_each_index(indices, base.shape, operation.attributes[0], [&](std::int64_t i, std::int64_t place) {
    if (combines) {
      result.set(place, combine(operation.op, base.dtype, result.get(place), updates.get(i)));
    } else {
      result.copy(place, updates, i);
    }
  });
  return result;
}

}  // namespace frit::reference
