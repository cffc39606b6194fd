#pragma once

#include "lower/gpu/templates/launch.hpp"

namespace frit::lower::gpu::templates {

/// The threads of a subgroup that templates count on. A larger subgroup does no harm.
inline constexpr int subgroup = 32;

/// Sums for consecutive columns that one thread holds. The place is within its workgroup's block, in i32.
struct Run {
  Value row, column, sums;
};

/// The part of the result that a workgroup computes. Rows count over all axes but the last.
struct ResultBlock {
  int height, width;
  Value first_row, first_column;  ///< i64.
  Value rows, columns;            ///< i32: how many are inside the result.
  /// If present, the sums are only a part, and go unrounded to this row-major matrix instead of the epilogue.
  Value partial;
  /// If present, it gives the result's row and column for a row and column of the product.
  std::function<std::pair<Value, Value>(Value, Value)> locate;
};

/// The shared memory that `Template::finish_block` needs.
int staging_bytes(int height, int width, DType dtype);

/// `a` held to [0, `most`], as an i32.
Value clamp_count(Value a, const Operand& most);

/// The row and column of cell `position` in a grid that is walked `group` rows at a time, column by column.
/// Workgroups that run together then share their operands in the cache.
std::pair<Value, Value> grouped_cell(Value position, Value rows, Value columns, int group);

/// `a` combined over the threads whose indices differ only in the bits from `first` up to `last`.
Value combine_threads(Value a, int first, int last, const std::function<Value(Value, Value)>& combine);
Value sum_threads(Value a, int first, int last);

/// What every template's kernel is built on: its workgroup, and the epilogue that takes its result.
class Template {
 protected:
  Template(const Form& form, const Target& target, const Epilogue& epilogue, int threads, int resident = 0);

  OperandView view(const Access& access);
  Value small_size(int number) { return convert(builder_.size(number), int32); }
  Value task() { return convert(builder_.task_index(), int32); }
  Value result_columns() { return builder_.size(form_.parallel_rank - 1); }
  /// The heavy node's 0-d input number `place`.
  Value scalar_operand(int place) const;
  /// Stored elements of `dtype`, in the type that products are summed in.
  Value widen(Value stored, DType dtype) const;

  /// Runs the epilogue on unrounded `sums`, whose lanes are consecutive columns.
  void finish(Value row, Value column, Value sums);
  /// The same for a whole block, which passes through the shared memory `room` so that neighbouring threads
  /// take neighbouring columns and the epilogue's code is not repeated for each run. `room` must be idle.
  void finish_block(const ResultBlock& block, const std::vector<Run>& runs, Value room);

  const Form& form_;
  const Target& target_;
  const Epilogue epilogue_;
  const int threads_;
  const DType wide_;
  Builder builder_;
  Value thread_;

 private:
  Value narrow(Value sums) const;
  Point point(Value row, Value column);
  TermValues load_ahead(const Point& point) const;
  void write(const Point& point, Value stored, TermValues values) const;

  Body body_;
};

}  // namespace frit::lower::gpu::templates
