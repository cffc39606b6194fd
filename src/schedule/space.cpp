#include "schedule/space.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace frit::schedule {
namespace {

using AxisList = detail::SmallVector<int, 8>;

// `axes` by the rising size of their coefficients.
AxisList innermost_first(Space::Axes axes, const Affine& index) {
  AxisList list;
  for (; axes != 0; axes &= axes - 1) list.push_back(std::countr_zero(axes));
  std::stable_sort(list.begin(), list.end(), [&](int a, int b) {
    return std::abs(index.coefficients[a]) < std::abs(index.coefficients[b]);
  });
  return list;
}

// Evenly spaced elements: one axis of a layout, or several that follow on from each other.
struct Run {
  std::int64_t size;
  std::int64_t stride;
};

detail::SmallVector<Run, 4> runs_innermost_first(const Shape& shape, const Strides& strides) {
  detail::SmallVector<Run, 4> runs;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && strides[axis] == runs.back().size * runs.back().stride) {
      runs.back().size *= shape[axis];
    } else {
      runs.push_back({shape[axis], strides[axis]});
    }
  }
  return runs;
}

}  // namespace

Affine Space::add_axis(std::int64_t extent, bool reduced) {
  if (extent == 1) return {};
  if (reduced) reduced_ |= Axes{1} << rank();
  axes_.push_back({extent, -1, 0});
  Affine index{0, Strides::filled(rank(), 0)};
  index.coefficients.back() = 1;
  return index;
}

std::int64_t Space::points(Axes axes) const {
  std::int64_t product = 1;
  for (; axes != 0; axes &= axes - 1) product *= extent(std::countr_zero(axes));
  return product;
}

Affine Space::current(Affine index) const {
  for (std::size_t axis = index.coefficients.size(); axis < axes_.size(); ++axis) {
    const Axis& added = axes_[axis];
    index.coefficients.push_back(added.parent < 0 ? 0 : index.coefficients[added.parent] * added.factor);
  }
  return index;
}

Space::Axes Space::used(const Affine& index) const {
  const Affine full = current(index);
  Axes axes = 0;
  for (int axis = 0; axis < rank(); ++axis) axes |= Axes{full.coefficients[axis] != 0} << axis;
  return axes;
}

Affine Space::combine(const Affine& a, std::int64_t scale, const Affine& b) const {
  const Affine outer = current(a);
  Affine sum = current(b);
  sum.offset += outer.offset * scale;
  for (int axis = 0; axis < rank(); ++axis) sum.coefficients[axis] += outer.coefficients[axis] * scale;
  return sum;
}

bool Space::covers(const Affine& index, std::int64_t count) const {
  // Every index is in range, so one that takes `count` different values takes them all.
  const Affine full = current(index);
  std::int64_t expected = 1;
  for (const int axis : innermost_first(used(full), full)) {
    if (std::abs(full.coefficients[axis]) != expected) return false;
    expected *= extent(axis);
  }
  return expected == count;
}

Affine Space::position(Axes axes, const Affine& order) const {
  Affine index = current({});
  std::int64_t stride = 1;
  for (const int axis : innermost_first(axes, current(order))) {
    index.coefficients[axis] = stride;
    stride *= extent(axis);
  }
  return index;
}

bool Space::split(int axis, std::int64_t inner_extent) {
  if (axis == isolated_ || extent(axis) % inner_extent != 0) return false;
  reduced_ |= (reduced_ >> axis & 1) << rank();
  axes_.push_back({extent(axis) / inner_extent, axis, inner_extent});
  axes_[axis].extent = inner_extent;
  return true;
}

std::optional<Affine> Space::relayout(const Affine& index, const Shape& shape, const graph::Layout& layout) {
  // Reads `index` as digits, one for each run. Each axis must move one digit only, and never carry into the
  // next.
  Affine rest = current(index);
  Affine result = current({layout.offset});
  const auto runs = runs_innermost_first(shape, layout.strides);
  for (const Run& run : runs) {
    if (&run == &runs.back()) return combine(rest, run.stride, result);
    std::int64_t low = rest.offset % run.size;
    std::int64_t high = low;
    result.offset += low * run.stride;
    rest.offset /= run.size;
    for (int axis = 0; axis < rank(); ++axis) {
      const std::int64_t coefficient = rest.coefficients[axis];
      if (coefficient % run.size == 0) {
        rest.coefficients[axis] /= run.size;
        continue;
      }
      if (std::abs(coefficient) * (extent(axis) - 1) >= run.size) {
        if (run.size % coefficient != 0 || !split(axis, run.size / std::abs(coefficient)))
          return std::nullopt;
        rest = current(rest);
        result = current(result);
      }
      (coefficient > 0 ? high : low) += coefficient * (extent(axis) - 1);
      result.coefficients[axis] += coefficient * run.stride;
      rest.coefficients[axis] = 0;
    }
    if (low < 0 || high >= run.size) return std::nullopt;
  }
  return result;
}

bool Space::isolate_innermost(const Affine& index, std::int64_t inner_extent) {
  const Affine full = current(index);
  if (std::ranges::any_of(full.coefficients, [](std::int64_t coefficient) { return coefficient < 0; }))
    return false;
  if (inner_extent == 1) return true;
  const int axis = innermost_first(used(full), full)[0];
  if (extent(axis) != inner_extent && !split(axis, inner_extent)) return false;
  isolated_ = axis;
  return true;
}

}  // namespace frit::schedule
