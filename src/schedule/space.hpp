#pragma once

#include <cstdint>
#include <optional>

#include "graph/operation.hpp"

namespace frit::schedule {

/// An index as a function of a space's axes: `offset` plus each axis times its coefficient.
struct Affine {
  std::int64_t offset = 0;
  Strides coefficients;

  friend bool operator==(const Affine&, const Affine&) = default;
};

/// The axes that a group of operations iterates over. To follow a reshape without dividing, an axis is split
/// in two. An `Affine` made before a split stays valid, and is brought up to date by `current`.
class Space {
 public:
  /// A set of axes.
  using Axes = std::uint64_t;

  /// Adds an axis, and gives the index that runs along it. An extent of 1 adds nothing.
  Affine add_axis(std::int64_t extent, bool reduced = false);

  int rank() const { return static_cast<int>(axes_.size()); }
  std::int64_t extent(int axis) const { return axes_[axis].extent; }
  Axes all() const { return (Axes{1} << rank()) - 1; }
  Axes reduced() const { return reduced_; }
  Axes parallel() const { return all() & ~reduced_; }
  void mark_reduced(Axes axes) { reduced_ |= axes; }
  std::int64_t points(Axes axes) const;

  /// `index` with a coefficient for every axis.
  Affine current(Affine index) const;
  /// The axes that `index` depends on.
  Axes used(const Affine& index) const;
  /// `a` * `scale` + `b`.
  Affine combine(const Affine& a, std::int64_t scale, const Affine& b) const;
  /// Whether `index` takes each value in [0, `count`) exactly once over the axes that it uses.
  bool covers(const Affine& index, std::int64_t count) const;
  /// The row-major position along `axes`, taken in order of their falling coefficients in `order`.
  Affine position(Axes axes, const Affine& order) const;

  /// Given the row-major `index` of an element of `shape`, its index under `layout`. It splits axes as
  /// needed, and gives nothing if that index is not affine.
  std::optional<Affine> relayout(const Affine& index, const Shape& shape, const graph::Layout& layout);

  /// Makes the innermost `extent` values of `index`, which covers its range, one axis that is never split
  /// again.
  bool isolate_innermost(const Affine& index, std::int64_t extent);
  /// That axis, or -1.
  int isolated_axis() const { return isolated_; }

 private:
  struct Axis {
    std::int64_t extent;
    int parent;  // The axis that it was split from, whose coefficient times `factor` is its own.
    std::int64_t factor;
  };

  bool split(int axis, std::int64_t inner_extent);

  detail::SmallVector<Axis, 4> axes_;
  Axes reduced_ = 0;
  int isolated_ = -1;
};

}  // namespace frit::schedule
