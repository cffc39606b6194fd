#include "lower/gpu/templates/template.hpp"

#include <algorithm>
#include <numeric>

#include "kernel/matrix.hpp"

namespace frit::lower::gpu::templates {
namespace {

// Vectors whose operands a thread loads before it stores any, so that it waits for memory once.
constexpr int vectors_at_once = 4;

// The padding keeps rows aligned, and those of one fragment in different banks.
int staging_stride(int width, DType dtype) { return width + (dtype.size_in_bytes() == 1 ? 16 : 8); }

}  // namespace

int staging_bytes(int height, int width, DType dtype) {
  return height * staging_stride(width, dtype) * dtype.size_in_bytes();
}

Value clamp_count(Value a, const Operand& most) { return convert(min(max(a, 0), most), int32); }

std::pair<Value, Value> grouped_cell(Value position, Value rows, Value columns, int group) {
  const Value first_row = position / columns / group * group;
  const Value height = min(rows - first_row, group);
  const Value inside = position - first_row * columns;
  return {first_row + inside % height, inside / height};
}

Value combine_threads(Value a, int first, int last, const std::function<Value(Value, Value)>& combine) {
  for (int bit = first; bit < last; bit *= 2) a = combine(a, subgroup_xor(a, bit));
  return a;
}

Value sum_threads(Value a, int first, int last) {
  return combine_threads(a, first, last, [](Value x, Value y) { return x + y; });
}

Template::Template(const Form& form, const Target& target, const Epilogue& epilogue, int threads,
                   int resident)
    : form_(form),
      target_(target),
      epilogue_(epilogue),
      threads_(threads),
      wide_(product_type(form.heavy->dtype)),
      builder_(name(form)),
      thread_(builder_.thread_index()),
      body_(builder_, form, target.features, epilogue.addressing) {
  builder_.set_workgroup(threads, resident);
}

OperandView Template::view(const Access& access) {
  const Value buffer = builder_.buffer(access.buffer, kernel::memory_type(access.dtype));
  return {builder_, access, advance(buffer, builder_.size(access.offset()))};
}

Value Template::scalar_operand(int place) const {
  TermValues values = body_.no_values();
  return body_.evaluate(form_.heavy->terms[place], body_.origin(), values);
}

Value Template::widen(Value stored, DType dtype) const {
  return convert(decode(stored, dtype, target_.features), wide_);
}

Value Template::narrow(Value sums) const {
  const DType dtype = form_.heavy->dtype;
  if (dtype.is_int()) return convert(sums, dtype);
  if (sums.lanes() == 2 && dtype.size_in_bytes() == 2 && target_.features.bf16_conversion) {
    return pack_halves(dtype, extract(sums, 0), extract(sums, 1));
  }
  return encode(sums, dtype, target_.features);
}

Point Template::point(Value row, Value column) {
  const int axis = form_.parallel_rank - 1;
  const DType index = epilogue_.addressing.index;
  std::vector<Value> extents = lower::extents(builder_, 0, axis);
  for (Value& extent : extents) extent = convert(extent, index);
  return lower::place(body_.origin(), 0, unflatten(convert(row, index), extents))
      .along(axis, convert(column, index), epilogue_.lanes);
}

TermValues Template::load_ahead(const Point& point) const {
  TermValues values = body_.no_values();
  for (int term = 0; term < std::ssize(form_.terms); ++term) {
    if (form_.terms[term].kind == Term::Kind::load && form_.terms[term].operands.empty()) {
      body_.evaluate(term, point, values);
    }
  }
  return values;
}

void Template::write(const Point& point, Value stored, TermValues values) const {
  const auto result = std::ranges::find(form_.terms, Term::Kind::heavy, &Term::kind) - form_.terms.begin();
  values[result] = decode(stored, form_.heavy->dtype, target_.features);
  std::vector<int> stores(form_.stores.size());
  std::iota(stores.begin(), stores.end(), 0);
  body_.write(stores, point, values);
}

void Template::finish(Value row, Value column, Value sums) {
  write(point(row, column), narrow(sums), body_.no_values());
}

void Template::finish_block(const ResultBlock& block, const std::vector<Run>& runs, Value room) {
  // Only CUDA's shared memory is sure to hold elements of another type than it was declared with.
  const bool stays_wide = block.partial || target_.compute_capability == 0;
  const DType staged = stays_wide ? wide_ : kernel::memory_type(form_.heavy->dtype);
  const int stride = staging_stride(block.width, staged);
  room = bitcast(room, staged);
  for (const Run& run : runs) {
    const Value stored = stays_wide ? run.sums : narrow(run.sums);
    store_aligned(bitcast(advance(room, run.row * stride + run.column), stored.dtype()), 0, stored);
  }
  builder_.barrier();

  const int lanes = epilogue_.lanes;
  const int across = std::min(block.width / lanes, threads_);
  const int down = threads_ / across;
  const int at_once = std::clamp(block.height / down, 1, vectors_at_once);
  const auto finish_rows = [&](Value first, Value column) {
    std::vector<std::pair<Value, Value>> places;
    for (int i = 0; i < at_once; ++i) {
      const Value row = block.first_row + convert(min(first + i * down, block.rows - 1), int64);
      const Value product_column = block.first_column + convert(column, int64);
      places.push_back(block.locate ? block.locate(row, product_column) : std::pair(row, product_column));
    }
    std::vector<TermValues> loaded;
    for (int i = 0; i < at_once && !block.partial; ++i) {
      loaded.push_back(load_ahead(point(places[i].first, places[i].second)));
    }
    for (int i = 0; i < at_once; ++i) {
      builder_.branch(first + i * down < block.rows, [&] {
        const Value stored = load_aligned(room, (first + i * down) * stride + column, lanes);
        const auto [row, result_column] = places[i];
        block.partial
            ? store_aligned(block.partial,
                            convert(row, int64) * result_columns() + convert(result_column, int64), stored)
            : write(point(row, result_column), stays_wide ? narrow(stored) : stored, loaded[i]);
      });
    }
  };
  const auto finish_column = [&](Value column) {
    builder_.loop(
        thread_ / across, block.rows, at_once * down, [&](Value first) { finish_rows(first, column); }, 1);
  };
  builder_.loop(thread_ % across * lanes, block.columns, across * lanes, finish_column, 1);
}

}  // namespace frit::lower::gpu::templates
