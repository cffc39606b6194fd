// The routines that multiply a few rows by a matrix as it lies.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/routines.hpp"

namespace frit::lower::cpu {
namespace {

struct FewRows {
  Value a, a_row_stride, depth, b, b_stride, columns, c, c_row_stride;
  int rows;
  int lanes;
  std::function<Value(Value, Value, int, Value)> load_b;  // (pointer, index, lanes, count)
};

// Both read several lines of b at once. They take them from far apart, so that each stream runs on into its
// next line: the processor's prefetchers need a few kilobytes to get up to speed.

// b runs along the depth, and each result is a dot product.
void dot_columns(Builder& builder, const FewRows& product) {
  constexpr int most_sums = 12, bytes_ahead = 1024;
  const int group = std::min(8, most_sums / product.rows);
  const DType wide = product.c.dtype();
  const Value spacing = divide_up(product.columns, group);
  builder.loop(spacing, [&](Value first) {
    const auto column = [&](int j) { return min(first + j * spacing, product.columns - 1); };
    std::vector<Value> columns;
    std::vector<Variable> sums;
    for (int j = 0; j < group; ++j) {
      columns.push_back(advance(product.b, column(j) * product.b_stride));
      for (int row = 0; row < product.rows; ++row)
        sums.emplace_back(splat(builder.constant(wide, 0), product.lanes));
    }
    const auto step = [&](Value k, int lanes, Value count) {
      std::vector<Value> b;
      for (int row = 0; row < product.rows; ++row) {
        const Value a = load(advance(product.a, row * product.a_row_stride), k, lanes, count);
        for (int j = 0; j < group; ++j) {
          if (row == 0) b.push_back(product.load_b(columns[j], k, lanes, count));
          const Variable& sum = sums[j * product.rows + row];
          sum.set(fma(a, b[j], sum.get()));
        }
      }
    };
    // A step takes a cache line of each column, which doubles the speed of 16-bit ones.
    const int line = 64 / product.b.dtype().size_in_bytes();
    const Vectors vectors{product.lanes, std::clamp(line / product.lanes, 1, 4)};
    for_vectors(builder, 0, product.depth, vectors, [&](Value k, int lanes, Value count) {
      for (int lane = 0; lane < lanes; lane += product.lanes) step(k + lane, product.lanes, count);
      // Several rows leave room for too few streams to keep memory busy by themselves.
      if (product.rows == 1 || count) return;
      for (const Value& next : columns) prefetch(next, k + bytes_ahead / 64 * line);
    });
    for (int i = 0; i < group * product.rows; ++i) {
      store(product.c, i % product.rows * product.c_row_stride + column(i / product.rows),
            fold_lanes(sums[i].get(), [](Value x, Value y) { return x + y; }));
    }
  });
}

// b runs along the columns, and its rows are added to c.
void sum_rows(Builder& builder, const FewRows& product) {
  const int group = product.rows == 1 ? 8 : 4;
  const DType wide = product.c.dtype();
  const auto c_row = [&](int row) { return advance(product.c, row * product.c_row_stride); };
  builder.loop(0, product.columns, product.lanes, [&](Value column) {
    for (int row = 0; row < product.rows; ++row) {
      store(c_row(row), column, splat(builder.constant(wide, 0), product.lanes));
    }
  });
  const Value spacing = product.depth / group;
  const auto add_rows = [&](Value first, int count_of_rows) {
    for_vectors(builder, 0, product.columns, {product.lanes, 1}, [&](Value column, int lanes, Value count) {
      std::vector<Value> sums(product.rows);
      for (int i = 0; i < count_of_rows; ++i) {
        const Value b = product.load_b(advance(product.b, (first + i * spacing) * product.b_stride), column,
                                       lanes, count);
        for (int row = 0; row < product.rows; ++row) {
          const Value a = load_invariant(product.a, row * product.a_row_stride + first + i * spacing);
          sums[row] = i == 0 ? a * b : fma(a, b, sums[row]);
        }
      }
      for (int row = 0; row < product.rows; ++row)
        store(c_row(row), column, load(c_row(row), column, lanes) + sums[row]);
    });
  };
  builder.loop(spacing, [&](Value first) { add_rows(first, group); });
  builder.loop(spacing * group, product.depth, 1, [&](Value first) { add_rows(first, 1); });
}

}  // namespace

Routine multiply_few_rows(DType dtype, DType wide, int rows, Contiguous contiguous, const Target& target) {
  const bool dots = contiguous == Contiguous::depth;
  const std::string name = detail::text(dots ? "dot_columns_" : "sum_rows_", rows, '_', dtype, '_', wide);
  return define_routine(name, target, [&](Builder& builder) {
    const FewRows product{builder.buffer(0, wide),
                          builder.size(0),
                          builder.size(1),
                          builder.buffer(1, kernel::memory_type(dtype)),
                          builder.size(2),
                          builder.size(3),
                          builder.buffer(2, wide),
                          builder.size(4),
                          rows,
                          register_tile(wide, target).lanes,
                          [&](Value b, Value index, int lanes, Value count) {
                            return load_wide(b, index, lanes, count, dtype, wide, target);
                          }};
    dots ? dot_columns(builder, product) : sum_rows(builder, product);
  });
}

}  // namespace frit::lower::cpu
