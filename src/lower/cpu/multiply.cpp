// The routines that multiply.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/routines.hpp"

namespace frit::lower::cpu {
namespace {

// What the words of a and b hold, and how they are multiplied.
enum class Factors : std::uint8_t { plain, integer_pairs, bf16_pairs, tiny_bf16_pairs };

struct PanelProduct {
  Value a, a_row_stride, a_depth_stride, rows, depth, b, b_panel_stride, panels, c, c_row_stride, accumulate;
  Factors factors;

  // A word takes this many multiply-adds, each of one `part`.
  int parts() const { return factors == Factors::tiny_bf16_pairs ? 2 : 1; }
  Value part(Value word, int number) const {
    return parts() == 1 ? word : bitcast(number == 0 ? word & -0x10000 : word << 16, float32);
  }
  Value multiply_add(Value x, Value y, Value sum) const {
    if (factors == Factors::integer_pairs) return sum + pair_dot(x, y);
    if (factors != Factors::bf16_pairs) return fma(x, y, sum);
    return sum.builder().emit(kernel::Opcode::bf16_dot, sum.type(), {sum, splat(x, y.lanes()), y});
  }
};

// `height` rows from `first`, across every panel. A row past the end repeats the last.
void multiply_strip(Builder& builder, const PanelProduct& product, Value first, int height, Tile tile,
                    int unroll) {
  const DType wide = product.c.dtype();
  std::vector<Value> a_rows;
  for (int row = 0; row < height; ++row) {
    a_rows.push_back(advance(product.a, min(first + row, product.rows - 1) * product.a_row_stride));
  }
  builder.loop(product.panels, [&](Value panel) {
    const Value b = advance(product.b, panel * product.b_panel_stride);
    const auto c_row = [&](int row) {
      return advance(product.c, (first + row) * product.c_row_stride + panel * tile.width());
    };
    // The rows of the next strip are fetched meanwhile, two with each panel.
    const Value ahead = advance(product.a, (first + height + min(2 * panel, 4)) * product.a_row_stride);
    for (int row = 0; unroll > 1 && row < height; ++row) prefetch(c_row(row), 0);
    std::vector<Variable> sums;
    for (int i = 0; i < height * tile.vectors; ++i)
      sums.emplace_back(splat(builder.constant(wide, 0), tile.lanes));
    const auto step = [&](Value k) {
      for (int part = 0; part < product.parts(); ++part) {
        std::vector<Value> b_row;
        for (int v = 0; v < tile.vectors; ++v)
          b_row.push_back(product.part(load(b, k * tile.width() + v * tile.lanes, tile.lanes), part));
        for (int row = 0; row < height; ++row) {
          const Value a = product.part(load(a_rows[row], k * product.a_depth_stride), part);
          for (int v = 0; v < tile.vectors; ++v) {
            const Variable& sum = sums[row * tile.vectors + v];
            sum.set(product.multiply_add(a, b_row[v], sum.get()));
          }
        }
      }
    };
    const Value whole = product.depth & -unroll;
    builder.loop(0, whole, unroll, [&](Value k) {
      for (int i = 0; i < unroll; ++i) step(k + i);
      for (int row = 0; unroll > 1 && row < 2; ++row) {
        prefetch(advance(ahead, row * product.a_row_stride), k * product.a_depth_stride);
      }
    });
    if (unroll > 1) builder.loop(whole, product.depth, 1, step);
    const auto finish = [&](bool accumulate) {
      for (int i = 0; i < height * tile.vectors; ++i) {
        const Value c = c_row(i / tile.vectors);
        const int column = i % tile.vectors * tile.lanes;
        store(c, column, accumulate ? load(c, column, tile.lanes) + sums[i].get() : sums[i].get());
      }
    };
    builder.branch(product.accumulate != 0, [&] { finish(true); }, [&] { finish(false); });
  });
}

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

Routine define_panel_product(const std::string& name, DType word, Factors factors, bool strided,
                             const Target& target) {
  return define_routine(name, target, [&](Builder& builder) {
    const DType sum = factors == Factors::plain || factors == Factors::integer_pairs ? word : float32;
    int sizes = 0;
    const auto next = [&] { return builder.size(sizes++); };
    const PanelProduct product{.a = builder.buffer(0, word),
                               .a_row_stride = next(),
                               .a_depth_stride = strided ? next() : builder.index(1),
                               .rows = next(),
                               .depth = next(),
                               .b = builder.buffer(1, word),
                               .b_panel_stride = next(),
                               .panels = next(),
                               .c = builder.buffer(2, sum),
                               .c_row_stride = next(),
                               .accumulate = next(),
                               .factors = factors};
    const Tile tile = register_tile(word, target);
    // Other products pass through a register, and the tile leaves none to spare for unrolling them.
    const int unroll = word.is_float() || factors == Factors::bf16_pairs ? 4 : 1;
    builder.loop(0, product.rows, tile.rows, [&](Value first) {
      const Value left = product.rows - first;
      builder.branch(
          left > 4, [&] { multiply_strip(builder, product, first, tile.rows, tile, unroll); },
          [&] {
            builder.branch(
                left > 2, [&] { multiply_strip(builder, product, first, 4, tile, 1); },
                [&] { multiply_strip(builder, product, first, 2, tile, 1); });
          });
    });
  });
}

}  // namespace

Routine multiply_panels(DType wide, const Target& target) {
  return define_panel_product(detail::text("multiply_panels_", wide), wide, Factors::plain, true, target);
}

Routine multiply_rows(DType wide, const Target& target) {
  return define_panel_product(detail::text("multiply_rows_", wide), word_type(wide),
                              wide == pairs ? Factors::integer_pairs : Factors::plain, false, target);
}

Routine multiply_bf16_pairs(bool tiny, const Target& target) {
  return define_panel_product(tiny ? "multiply_tiny_bf16_pairs" : "multiply_bf16_pairs", word_type(pairs),
                              tiny ? Factors::tiny_bf16_pairs : Factors::bf16_pairs, false, target);
}

Value holds_tiny_bf16(Value words, Value stride, Value lines, Value length, const Target& target) {
  // From 2^-56 on a bf16 is a multiple of 2^-63, so products and their sums are multiples of 2^-126, the
  // least normal number. A shift drops the sign, and taking 1 off makes zeros the largest.
  constexpr int least_safe = ((127 - 56) << 8) - 1;
  Builder& builder = words.builder();
  const int lanes = register_tile(words.dtype(), target).lanes;
  const Variable least(splat(builder.constant(uint16, least_safe), 2 * lanes));
  builder.loop(lines, [&](Value line) {
    for_vectors(builder, 0, length, {lanes, 2}, [&](Value at, int run, Value count) {
      const Value keys = (bitcast(load(advance(words, line * stride), at, run, count), uint16) << 1) - 1;
      least.set(min(least.get(), fold_lanes(keys, [](Value x, Value y) { return min(x, y); }, 2 * lanes)));
    });
  });
  return any(least.get() < least_safe);
}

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
