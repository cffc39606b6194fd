#include "schedule/axis_order.hpp"

#include <algorithm>
#include <cmath>

namespace frit::schedule {
namespace {

// Fewer elements than this do not fill enough of a vector to decide which way it should run.
constexpr std::int64_t short_axis = 6;

// For each axis, the mean logarithm of its strides, weighted by the memory that each index reaches.
std::vector<double> distances(const Space& space, std::span<const IndexUse> indices) {
  std::vector<double> sums(space.rank());
  std::vector<double> weights(space.rank());
  for (const IndexUse& use : indices) {
    const double weight = static_cast<double>(space.points(space.used(use.index))) * (use.written ? 2.5 : 1);
    for (int axis = 0; axis < space.rank(); ++axis) {
      if (use.index.coefficients[axis] == 0) continue;
      sums[axis] += weight * std::log2(std::abs(static_cast<double>(use.index.coefficients[axis])));
      weights[axis] += weight;
    }
  }
  for (int axis = 0; axis < space.rank(); ++axis)
    sums[axis] = weights[axis] > 0 ? sums[axis] / weights[axis] : 64;
  return sums;
}

// Appends `axes`, outermost first.
void append(AxisOrder& order, const Space& space, Space::Axes axes, const std::vector<double>& distance,
            std::span<const IndexUse> indices) {
  std::vector<int> sorted;
  for (int axis = space.rank() - 1; axis >= 0; --axis) {
    if ((axes >> axis & 1) != 0) sorted.push_back(axis);
  }
  std::ranges::stable_sort(sorted, std::greater(), [&](int axis) { return distance[axis]; });
  int outer = -1;
  for (const int axis : sorted) {
    const bool joins =
        outer >= 0 && axis != space.isolated_axis() && std::ranges::all_of(indices, [&](auto& use) {
          return use.index.coefficients[outer] == use.index.coefficients[axis] * space.extent(axis);
        });
    if (joins) {
      order.sources.back() = axis;
      order.extents.back() *= space.extent(axis);
    } else {
      order.sources.push_back(axis);
      order.extents.push_back(space.extent(axis));
    }
    outer = axis;
  }
}

std::vector<double> as_distances(const Affine& index) {
  return {index.coefficients.begin(), index.coefficients.end()};
}

}  // namespace

AxisOrder order_axes(const Group& group, std::span<const IndexUse> indices, const Affine* heavy) {
  const Space& space = group.space;
  const std::vector<double> distance = heavy != nullptr ? as_distances(*heavy) : distances(space, indices);
  AxisOrder order;
  append(order, space, space.parallel(), distance, indices);
  if (order.sources.empty() || (heavy != nullptr && space.isolated_axis() < 0)) {
    order.sources.push_back(-1);
    order.extents.push_back(1);
  }
  order.parallel_rank = static_cast<int>(order.sources.size());
  const int inner = order.parallel_rank - 1;
  if (space.reduced() == 0) {
    // A very short innermost axis gives way to a long one.
    if (heavy == nullptr && inner > 0 && order.extents[inner] < 4 && order.extents[inner - 1] >= 16) {
      std::swap(order.sources[inner], order.sources[inner - 1]);
      std::swap(order.extents[inner], order.extents[inner - 1]);
    }
    return order;
  }
  append(order, space, space.reduced(),
         group.ordered ? as_distances(space.current(group.reduced_index)) : distance, indices);
  const std::int64_t parallel_extent = order.extents[inner];
  if (parallel_extent == 1) {
    order.along_reduced = true;
  } else if (order.extents.back() < short_axis) {
    order.along_reduced = order.extents.back() > parallel_extent;
  } else {
    order.along_reduced = distance[order.sources.back()] < distance[order.sources[inner]];
  }
  return order;
}

}  // namespace frit::schedule
