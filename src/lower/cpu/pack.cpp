// The routines that copy operands into the layouts that the multiplying ones read.

#include "frit/detail/message.hpp"
#include "lower/cpu/routines.hpp"
#include "lower/cpu/shuffles.hpp"

namespace frit::lower::cpu {
namespace {

struct Packing {
  Value source, depth_stride, column_stride, depth, columns, panels, panel_stride, panel_depth_stride;
  DType dtype;
  bool paired;
  Tile tile;
  const Target& target;

  Value read(Value from, const Operand& index, int lanes, Value count = {}) const {
    return load_wide(from, index, lanes, count, dtype, panels.dtype(), target);
  }
  int depth_per_word() const { return paired ? 2 : 1; }
  // Runs `body(word number, the source at its depth, read)`, where `read` gives words across the columns.
  template <class Body>
  void for_words(Value first, const Body& body) const {
    first.builder().loop(0, depth, depth_per_word(), [&](Value k) {
      const Value from = advance(first, k * depth_stride);
      body(k / depth_per_word(), from, [&](const Operand& column, int lanes, Value count) {
        const Value low = read(from, column, lanes, count);
        if (!paired) return low;
        const Value has_high = k + 1 < depth;
        const Value high = read(advance(from, select(has_high, depth_stride, 0)), column, lanes, count);
        return (low & 0xffff) | select(has_high, high << 16, 0);
      });
    });
  }
  // Where a column starts.
  Value destination(Value column) const {
    return advance(panels, column / tile.width() * panel_stride + column % tile.width());
  }
  Value padded_columns() const { return divide_up(columns, tile.width()) * tile.width(); }
};

void pack_along_columns(Builder& builder, const Packing& packing) {
  constexpr int rows_ahead = 8;
  const int width = packing.tile.width();
  const Value whole = packing.columns / width;
  packing.for_words(packing.source, [&](Value k, Value from, const auto& read) {
    const Value to = advance(packing.panels, k * packing.panel_depth_stride);
    builder.loop(whole, [&](Value panel) {
      // Rows are too short for the processor to see the next ones coming.
      for (int i = 0; i < packing.depth_per_word(); ++i) {
        prefetch(advance(from, (rows_ahead + i) * packing.depth_stride), panel * width);
      }
      store(to, panel * packing.panel_stride, read(panel * width, width, {}));
    });
    builder.loop(whole * width, packing.padded_columns(), packing.tile.lanes, [&](Value column) {
      const Value count = min(max(packing.columns - column, 0), packing.tile.lanes);
      store(to, whole * (packing.panel_stride - width) + column, read(column, packing.tile.lanes, count));
    });
  });
}

void pack_along_depth(Builder& builder, const Packing& packing) {
  const int lanes = packing.tile.lanes;
  builder.loop(0, packing.padded_columns(), lanes, [&](Value first) {
    const Value to = packing.destination(first);
    for_vectors(
        builder, 0, packing.depth, {lanes * packing.depth_per_word(), 1}, [&](Value k, int run, Value count) {
          std::vector<Value> square;
          for (int j = 0; j < lanes; ++j) {
            const Value from =
                advance(packing.source, min(first + j, packing.columns - 1) * packing.column_stride);
            if (!count) prefetch(advance(from, lanes * packing.column_stride), k);
            square.push_back(
                packing.paired
                    ? bitcast(load_wide(from, k, run, count, packing.dtype, pairs, packing.target), int32)
                    : packing.read(from, k, run, count));
          }
          transpose(square);
          for (int i = 0; i < lanes; ++i)
            store(to, (k / packing.depth_per_word() + i) * packing.panel_depth_stride, square[i]);
        });
  });
}

void pack_strided(Builder& builder, const Packing& packing) {
  builder.loop(packing.padded_columns(), [&](Value column) {
    const Value from = advance(packing.source, min(column, packing.columns - 1) * packing.column_stride);
    const Value to = packing.destination(column);
    packing.for_words(from, [&](Value k, Value, const auto& read) {
      store(to, k * packing.panel_depth_stride, read(0, 1, {}));
    });
  });
}

}  // namespace

Routine pack_panels(DType dtype, DType wide, Contiguous contiguous, const Target& target) {
  static constexpr std::array names = {"pack_along_columns_", "pack_along_depth_", "pack_strided_"};
  static constexpr std::array emitters = {pack_along_columns, pack_along_depth, pack_strided};
  const auto kind = static_cast<std::size_t>(contiguous);
  return define_routine(detail::text(names[kind], dtype, '_', wide), target, [&](Builder& builder) {
    emitters[kind](builder,
                   {builder.buffer(0, kernel::memory_type(dtype)), builder.size(0), builder.size(1),
                    builder.size(2), builder.size(3), builder.buffer(1, word_type(wide)), builder.size(4),
                    builder.size(5), dtype, wide == pairs, register_tile(word_type(wide), target), target});
  });
}

Routine copy_rows(DType dtype, DType wide, bool unit_stride, const Target& target) {
  const std::string name = detail::text(unit_stride ? "copy_rows_" : "copy_strided_rows_", dtype, '_', wide);
  return define_routine(name, target, [&](Builder& builder) {
    const Value source = builder.buffer(0, kernel::memory_type(dtype));
    const Value row_stride = builder.size(0);
    const Value column_stride = builder.size(1);
    const Value rows = builder.size(2);
    const Value columns = builder.size(3);
    const Value destination = builder.buffer(1, wide);
    const Value destination_stride = builder.size(4);
    const Value rows_ahead = select(columns > 128, builder.index(2), 8);
    builder.loop(rows, [&](Value row) {
      const Value from = advance(source, row * row_stride);
      const Value to = advance(destination, row * destination_stride);
      const auto copy = [&](Value column, int lanes, Value count) {
        if (unit_stride && !count) prefetch(advance(from, rows_ahead * row_stride), column);
        store(to, column,
              load_wide(from, unit_stride ? column : column * column_stride, lanes, count, dtype, wide,
                        target));
      };
      if (unit_stride) return for_vectors(builder, 0, columns, {register_tile(wide, target).lanes, 2}, copy);
      builder.loop(columns, [&](Value column) { copy(column, 1, {}); });
      if (wide == pairs) store(to, columns, builder.constant(pairs, 0));
    });
  });
}

}  // namespace frit::lower::cpu
