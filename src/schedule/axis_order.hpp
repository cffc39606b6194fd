#pragma once

#include <span>

#include "schedule/group.hpp"

namespace frit::schedule {

/// An index that a group uses, and whether it is written through.
struct IndexUse {
  Affine index;
  bool written = false;
};

/// The axes of a fusion, in the order of its loops.
struct AxisOrder {
  /// For each, the innermost of the space's axes that it joins; -1 for one of extent 1 that stands in for
  /// none.
  detail::SmallVector<int, 8> sources;
  Shape extents;
  int parallel_rank = 0;
  bool along_reduced = false;
};

/// Orders a group's axes so that inner loops run along memory, and joins those that all `indices` allow.
/// `heavy` is the index of its heavy use, if it has one. All indices are current.
AxisOrder order_axes(const Group& group, std::span<const IndexUse> indices, const Affine* heavy);

}  // namespace frit::schedule
