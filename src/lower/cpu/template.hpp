#pragma once

#include "lower/cpu/loops.hpp"

namespace frit::lower::cpu {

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
  OperandView(Builder& builder, const Access& access, Value first)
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
  Builder& builder_;
  const Access& access_;
  Value first_;
};

/// What every template's kernel is built on: its operands, and the epilogue that takes its result.
class Template {
 public:
  Template(const Form& form, const Target& target);

 protected:
  OperandView operand(int place);
  /// The heavy node's 0-d input number `place`.
  Value scalar_operand(int place) const;
  /// The launch's own size number `which`.
  Value size(int which) { return builder_.size(first_launch_size(form_) + which); }

  /// Runs the epilogue on `rows` rows of the result from `first_row`, counting rows over all axes but the
  /// last, and on `columns` columns from `first_column`. `source` holds them, readable a vector too far: in
  /// the result's memory type, or unrounded in a wider one.
  void finish_rows(Value first_row, const Operand& rows, const Operand& first_column, Value columns,
                   Value source, const Operand& row_stride);

  const Form& form_;
  const Target& target_;
  Builder builder_;
  Body body_;
};

}  // namespace frit::lower::cpu
