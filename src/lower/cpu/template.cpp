#include "lower/cpu/template.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace frit::lower::cpu {

Template::Template(const Form& form, const Target& target)
    : form_(form), target_(target), builder_(name(form)), body_(builder_, form, target.features) {}

OperandView Template::operand(int place) {
  const Access& access = form_.accesses[form_.heavy->operands[place]];
  return {builder_, access, body_.address(access, {})};
}

Value Template::scalar_operand(int place) const {
  TermValues values = body_.no_values();
  return body_.evaluate(form_.heavy->terms[place], body_.origin(), values);
}

void Template::finish_rows(Value first_row, const Operand& rows, const Operand& first_column, Value columns,
                           Value source, const Operand& row_stride, Value ahead) {
  const int axis = form_.parallel_rank - 1;
  const DType dtype = form_.heavy->dtype;
  const auto result = std::ranges::find(form_.terms, Term::Kind::heavy, &Term::kind) - form_.terms.begin();
  std::vector<int> stores(form_.stores.size());
  std::iota(stores.begin(), stores.end(), 0);
  const auto finish_row = [&](Value row, const std::vector<Value>& indices) {
    const Point point = place(body_.origin(), 0, indices);
    const Value line = advance(source, (row - first_row) * row_stride);
    for_vectors(
        builder_, 0, columns, choose_vectors(form_, target_), [&](Value column, int lanes, Value count) {
          const Value raw = load(line, column, lanes);
          TermValues values = body_.no_values();
          values[result] = raw.dtype() == kernel::memory_type(dtype)
                               ? decode(raw, dtype, target_.features)
                               : apply(ScalarOp::cast, raw.dtype(), dtype, std::array{raw}, target_.features);
          const Point run = point.along(axis, first_column + column, lanes, count);
          body_.write(stores, run, values);
          if (ahead && !count && axis > 0) fetch_rows_ahead(run, ahead);
        });
  };
  for_positions(builder_, extents(builder_, 0, axis), first_row, first_row + rows, finish_row);
}

void Template::fetch_rows_ahead(const Point& point, Value rows) {
  constexpr int line_bytes = 64;
  const int axis = point.vector_axis;
  for (int number = 0; number < std::ssize(form_.accesses); ++number) {
    const Access& access = form_.accesses[number];
    if (access.buffer < 0 || std::ranges::count(form_.heavy->operands, number) != 0) continue;
    if (access.steps[axis] != Step::one || access.steps[axis - 1] == Step::zero) continue;
    const Value first = advance(body_.address(access, point), rows * builder_.size(access.stride(axis - 1)));
    for (int lane = 0; lane < point.lanes; lane += line_bytes / access.dtype.size_in_bytes())
      prefetch(first, lane);
  }
}

}  // namespace frit::lower::cpu
