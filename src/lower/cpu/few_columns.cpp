// Multiplies many rows, which come from memory, by a few columns. That is a layer's product with a short
// sequence, transposed. Each sum has the order that it has in `multiply_panels`, and so the same bits.

#include "lower/cpu/few_columns.hpp"

#include "frit/detail/message.hpp"

namespace frit::lower::cpu {
namespace {

struct Product {
  Value a, a_stride, rows, depth, b, b_panel_stride, columns, c, c_stride, accumulate;
};

// The strip of rows from `first`, by the first `vectors` of one panel. A row past the end repeats the last.
void multiply_tile(Builder& builder, const Product& product, Tile tile, Value first, Value panel,
                   int vectors) {
  constexpr int unroll = 4;
  const Value b = advance(product.b, panel * product.b_panel_stride);
  std::vector<Value> a_rows;
  std::vector<Variable> sums;
  for (int row = 0; row < tile.rows; ++row) {
    a_rows.push_back(advance(product.a, min(first + row, product.rows - 1) * product.a_stride));
    for (int v = 0; v < vectors; ++v) sums.emplace_back(splat(builder.constant(b.dtype(), 0), tile.lanes));
  }
  const auto step = [&](Value k) {
    std::vector<Value> b_row;
    for (int v = 0; v < vectors; ++v) b_row.push_back(load(b, k * tile.width() + v * tile.lanes, tile.lanes));
    for (int row = 0; row < tile.rows; ++row) {
      const Value a = load(a_rows[row], k);
      for (int v = 0; v < vectors; ++v) {
        const Variable& sum = sums[row * vectors + v];
        sum.set(fma(a, b_row[v], sum.get()));
      }
    }
  };
  // One pass must fetch the whole next strip. A cache line lasts four steps, so they take two rows each.
  const Value next = advance(product.a, (first + tile.rows) * product.a_stride);
  const Value whole = product.depth & -unroll;
  builder.loop(0, whole, unroll, [&](Value k) {
    for (int i = 0; i < unroll; ++i) step(k + i);
    const Value pair = advance(next, (k & (3 * unroll)) * (product.a_stride / 2));
    prefetch(pair, k);
    prefetch(advance(pair, product.a_stride), k);
  });
  builder.loop(whole, product.depth, 1, step);

  const auto finish = [&](bool accumulate) {
    for (int i = 0; i < tile.rows * vectors; ++i) {
      const Value c = advance(product.c, (first + i / vectors) * product.c_stride + panel * tile.width());
      const int column = i % vectors * tile.lanes;
      store(c, column, accumulate ? load(c, column, tile.lanes) + sums[i].get() : sums[i].get());
    }
  };
  builder.branch(product.accumulate != 0, [&] { finish(true); }, [&] { finish(false); });
}

}  // namespace

Routine multiply_few_columns(DType wide, const Target& target) {
  return define_routine(detail::text("multiply_few_columns_", wide), target, [&](Builder& builder) {
    const Product product{builder.buffer(0, wide), builder.size(0), builder.size(1), builder.size(2),
                          builder.buffer(1, wide), builder.size(3), builder.size(4), builder.buffer(2, wide),
                          builder.size(5),         builder.size(6)};
    const Tile tile = register_tile(wide, target);
    builder.loop(0, product.rows, tile.rows, [&](Value first) {
      builder.loop(divide_up(product.columns, tile.width()), [&](Value panel) {
        const Value filled = min(divide_up(product.columns, tile.lanes) - panel * tile.vectors, tile.vectors);
        for (int vectors = 1; vectors <= tile.vectors; ++vectors) {
          builder.branch(filled == vectors,
                         [&] { multiply_tile(builder, product, tile, first, panel, vectors); });
        }
      });
    });
  });
}

}  // namespace frit::lower::cpu
