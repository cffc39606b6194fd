#pragma once

#include <vector>

#include "lower/body.hpp"

namespace frit::lower {

/// The indices of row-major `position` within `extents`.
std::vector<Value> unflatten(Value position, const std::vector<Value>& extents);

/// The extents of the axes from `first` up to `last`.
std::vector<Value> extents(kernel::Builder& builder, int first, int last);

/// `point` with `indices` for the axes from `first_axis` on.
Point place(Point point, int first_axis, const std::vector<Value>& indices);

/// An operand of the heavy node, as planning sees it. A negative axis counts from the last.
class OperandSizes {
 public:
  OperandSizes(const Fusion& fusion, int place)
      : sizes_(fusion.sizes), access_(fusion.form.accesses[fusion.form.heavy->operands[place]]) {}

  DType dtype() const { return access_.dtype; }
  std::int64_t extent(int axis) const {
    return sizes_[access_.extent(axis < 0 ? axis + access_.rank() : axis)];
  }
  std::int64_t stride(int axis) const {
    return sizes_[access_.stride(axis < 0 ? axis + access_.rank() : axis)];
  }

 private:
  const std::vector<std::int64_t>& sizes_;
  const Access& access_;
};

/// The same, as a kernel sees it.
class OperandView {
 public:
  OperandView(kernel::Builder& builder, const Access& access, Value first)
      : builder_(builder), access_(access), first_(first) {}

  DType dtype() const { return access_.dtype; }
  Value extent(int axis) const {
    return builder_.size(access_.extent(axis < 0 ? axis + access_.rank() : axis));
  }
  Value stride(int axis) const {
    return builder_.size(access_.stride(axis < 0 ? axis + access_.rank() : axis));
  }
  /// The extents of all but the last `skipped` axes.
  std::vector<Value> outer_extents(int skipped) const;
  /// A pointer to where the leading axes have these indices, and the rest 0.
  Value at(const std::vector<Value>& indices) const;

 private:
  kernel::Builder& builder_;
  const Access& access_;
  Value first_;
};

/// What products of this result type are summed in.
DType product_type(DType result);

}  // namespace frit::lower
