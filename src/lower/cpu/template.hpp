#pragma once

#include "lower/cpu/loops.hpp"

namespace frit::lower::cpu {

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
  /// the result's memory type, or unrounded in a wider one. With `ahead` it fetches what it will touch that
  /// many rows later.
  void finish_rows(Value first_row, const Operand& rows, const Operand& first_column, Value columns,
                   Value source, const Operand& row_stride, Value ahead = {});

  const Form& form_;
  const Target& target_;
  Builder builder_;
  Body body_;

 private:
  void fetch_rows_ahead(const Point& point, Value rows);
};

}  // namespace frit::lower::cpu
