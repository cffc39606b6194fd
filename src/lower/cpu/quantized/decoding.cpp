// The templates that work on quantized rows as f32, a block that fits the cache at a time: `dequantize`, and
// the product that sums across the rows, whose scales do not factor out of any sum.

#include <algorithm>
#include <array>

#include "frit/detail/message.hpp"
#include "graph/quantized.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/quantized/reader.hpp"
#include "lower/cpu/quantized/routines.hpp"
#include "lower/cpu/template.hpp"

namespace frit::lower::cpu {
namespace quantized {
namespace {

enum Size : std::uint8_t { task_rows, task_columns, column_tasks };

// Columns and rows of the weights that are decoded at once. Every format's block divides the first.
constexpr int block_columns = 256, slab_rows = 96;
constexpr int stride = block_columns + 16, copy_stride = slab_rows + 16;

template <class Size>
struct Scratch {
  Scratch(Tile tile, Size rows, Size zero) {
    ScratchLayout<Size> layout{zero};
    decoded = layout.take(zero + slab_rows * stride, float32);
    panels = layout.take(zero + panel_stride(tile) * ceil_divide(block_columns, tile.width()), float32);
    copy = layout.take(rows * copy_stride, float32);
    sums = layout.take((rows + 1) * sum_stride(tile), float32);
    bytes = layout.end;
  }

  static int panel_stride(Tile tile) { return copy_stride * tile.width(); }
  static int sum_stride(Tile tile) { return stride + tile.width(); }

  Size decoded, panels, copy, sums, bytes;
};

// Decodes some blocks of each row of W to f32.
// (W, W's row stride, W's rows, first block, blocks, destination, its row stride)
Routine decode_rows(DType scheme, const Target& target) {
  return define_routine(detail::text("decode_rows_", scheme), target, [&](Builder& builder) {
    const quant::Format& format = quant::format_of(scheme);
    const Value source = builder.buffer(0, uint8);
    const Value source_stride = builder.size(0);
    const Value rows = builder.size(1);
    const Value first_block = builder.size(2);
    const Value blocks = builder.size(3);
    const Value destination = builder.buffer(1, float32);
    const Value destination_stride = builder.size(4);
    builder.loop(rows, [&](Value row) {
      builder.loop(blocks, [&](Value block) {
        const quant::Reader read =
            read_across({advance(source, row * source_stride)}, format, first_block + block);
        const Value to = advance(destination, row * destination_stride + block * format.block);
        for (int first = 0; first < format.block; first += 8) {
          const Value index = builder.index(first);
          const std::array words = {four_codes(format, read, index), four_codes(format, read, index + 4)};
          store(to, first,
                value_of(format, bitcast(kernel::make_vector(words), uint8),
                         scale_at(format, read, index, target.features)));
        }
      });
    });
  });
}

class Decoding : Template {
 public:
  Decoding(const Form& form, const Target& target, bool unit_depth)
      : Template(form, target),
        blocks_(graph::Blocks::of(form.heavy->attributes)),
        is_product_(form.heavy->primitive == Primitive::quantized_matmul),
        unit_depth_(unit_depth),
        tile_(register_tile(float32, target)),
        a_(operand(0)),
        weights_(operand(is_product_ ? 1 : 0)),
        at_(tile_, size(task_rows), builder_.index(0)),
        decoded_(builder_.scratch(float32, at_.decoded)) {}

  kernel::Kernel emit() {
    const Value task = builder_.task_index();
    const Value first_row = task / size(column_tasks) * size(task_rows);
    const Value rows = min(a_.extent(0) - first_row, size(task_rows));
    const Value first = task % size(column_tasks) * size(task_columns);
    const Value last = min(first + size(task_columns), blocks_.length);
    builder_.loop(first, last, block_columns, [&](Value column) {
      const Value columns = min(last - column, block_columns);
      if (is_product_) return multiply(first_row, rows, column, columns);
      decode(first_row, rows, column, columns);
      finish_rows(first_row, rows, column, columns, decoded_, stride);
    });
    return builder_.finish();
  }

 private:
  void decode(Value row, Value rows, Value column, Value columns) {
    const int block = quant::format_of(blocks_.scheme).block;
    builder_.call(decode_rows(blocks_.scheme, target_),
                  {weights_.at({row}), weights_.stride(0), rows, column / block, divide_up(columns, block),
                   decoded_, stride});
  }

  void multiply(Value first_row, Value rows, Value column, Value columns) {
    const Value panels = builder_.scratch(float32, at_.panels);
    const Value copy = builder_.scratch(float32, at_.copy);
    const Value sums = builder_.scratch(float32, at_.sums);
    const int panel_stride = Scratch<Value>::panel_stride(tile_);
    const int sum_stride = Scratch<Value>::sum_stride(tile_);
    builder_.loop(0, a_.extent(1), slab_rows, [&](Value start) {
      const Value depth = min(a_.extent(1) - start, slab_rows);
      decode(start, depth, column, columns);
      builder_.call(pack_panels(float32, float32, Contiguous::columns, target_),
                    {decoded_, stride, 1, depth, columns, panels, panel_stride, tile_.width()});
      builder_.call(copy_rows(a_.dtype(), float32, unit_depth_, target_),
                    {a_.at({first_row, start}), a_.stride(0), a_.stride(1), rows, depth, copy, copy_stride});
      builder_.call(multiply_rows(float32, target_),
                    {copy, copy_stride, rows, depth, panels, panel_stride, divide_up(columns, tile_.width()),
                     sums, sum_stride, start});
    });
    finish_rows(first_row, rows, column, columns, sums, sum_stride);
  }

  graph::Blocks blocks_;
  bool is_product_, unit_depth_;
  Tile tile_;
  OperandView a_, weights_;
  Scratch<Value> at_;
  Value decoded_;
};

}  // namespace

}  // namespace quantized

Lowering lower_decoding(const Fusion& fusion, const Target& target, int threads) {
  using namespace quantized;
  const bool is_product = fusion.form.heavy->primitive == Primitive::quantized_matmul;
  const OperandSizes a(fusion, 0);
  const std::int64_t rows = a.extent(0);
  const std::int64_t columns = graph::Blocks::of(fusion.form.heavy->attributes).length;
  const bool unit_depth = a.stride(1) == 1;
  const std::int64_t tasks =
      task_count(is_product ? (rows + 16) * columns * a.extent(1) / 2 : rows * columns * 2, threads);
  // A product's tasks each decode all their columns, so they are tall.
  std::int64_t height = even_piece(rows, is_product ? 192 : 16);
  const std::int64_t across =
      std::min(ceil_divide(tasks, ceil_divide(rows, height)), ceil_divide(columns, block_columns));
  height = std::min(height, ceil_divide(rows, ceil_divide(std::min<std::int64_t>(tasks, threads), across)));
  const std::int64_t width = round_up(ceil_divide(columns, across), block_columns);
  return {{{unit_depth ? "decoding" : "decoding strided",
            [&target, unit_depth](const Form& form) { return Decoding(form, target, unit_depth).emit(); },
            {height, width, ceil_divide(columns, width)},
            ceil_divide(rows, height) * ceil_divide(columns, width),
            Scratch<std::int64_t>(register_tile(float32, target), height, 0).bytes}}};
}

}  // namespace frit::lower::cpu
