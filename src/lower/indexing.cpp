#include "lower/indexing.hpp"

#include <algorithm>

namespace frit::lower {

std::vector<Value> unflatten(Value position, const std::vector<Value>& extents) {
  std::vector<Value> indices(extents.size(), position);
  for (std::size_t axis = extents.size(); axis-- > 1;) {
    indices[axis - 1] = indices[axis] / extents[axis];
    indices[axis] = indices[axis] - indices[axis - 1] * extents[axis];
  }
  return indices;
}

std::vector<Value> extents(kernel::Builder& builder, int first, int last) {
  std::vector<Value> result;
  for (int axis = first; axis < last; ++axis) result.push_back(builder.size(axis));
  return result;
}

Point place(Point point, int first_axis, const std::vector<Value>& indices) {
  std::ranges::copy(indices, point.indices.begin() + first_axis);
  return point;
}

std::vector<Value> OperandView::outer_extents(int skipped) const {
  std::vector<Value> result;
  for (int axis = 0; axis < access_.rank() - skipped; ++axis) result.push_back(extent(axis));
  return result;
}

Value OperandView::at(const std::vector<Value>& indices) const {
  Value pointer = first_;
  for (int axis = 0; axis < static_cast<int>(indices.size()); ++axis) {
    pointer = advance(pointer, indices[axis] * stride(axis));
  }
  return pointer;
}

DType product_type(DType result) {
  if (result.is_float()) return kernel::register_type(result);
  return result.size_in_bytes() <= 4 ? int32 : int64;
}

}  // namespace frit::lower
