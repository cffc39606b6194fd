// Matmul on packed panels. A task owns a part of the result and the whole depth, so tasks share nothing and
// never wait. It packs a block of the right operand, which then stays in the second-level cache while strips
// of the left one's rows pass over it.
//
// With few rows, packing a layer's weights would cost as much as multiplying by them. The transposed product
// is computed then, which has the same bits: the weights are read where they lie, and the rows are packed.

#include "lower/cpu/matmul.hpp"

namespace frit::lower::cpu::matmul {
namespace {

class Matmul : Template {
 public:
  Matmul(const Form& form, const Target& target, Variant variant)
      : Template(form, target),
        variant_(variant),
        word_(word_type(variant.packed)),
        tile_(register_tile(word_, target)),
        a_(operand(0)),
        b_(operand(1)),
        lines_(lines_of(a_, b_)),
        depth_(a_.extent(-1)),
        has_slabs_(depth_ > size(slab_depth)),
        swapped_(size(is_swapped) != 0),
        at_(variant, tile_, builder_.index(0), select(has_slabs_, size(task_rows), size(strip_rows)),
            size(block_columns), size(slab_depth), builder_.index(0)) {
    if (variant.pairs_bf16()) lines_[0].dtype = lines_[1].dtype = pairs;
  }

  kernel::Kernel emit() {
    const std::vector<Value> task =
        unflatten(builder_.task_index(), {Value(), size(column_tasks), size(row_tasks)});
    const std::vector<Value> batch = unflatten(task[0], a_.outer_extents(2));
    matrices_ = {a_.at(batch), b_.at(batch)};
    if (variant_.pairs_bf16()) matrices_ = {bitcast(matrices_[0], pairs), bitcast(matrices_[1], pairs)};
    batch_row_ = task[0] * a_.extent(-2);
    first_row_ = task[2] * size(task_rows);
    rows_ = min(select(swapped_, lines_[1].count, lines_[0].count) - first_row_, size(task_rows));
    const Value first = task[1] * size(task_columns);
    const Value last = min(first + size(task_columns), select(swapped_, lines_[0].count, lines_[1].count));
    builder_.loop(first, last, size(block_columns), [&](Value column) {
      builder_.loop(0, depth_, size(slab_depth), [&](Value start) {
        Block block{column,          min(last - column, size(block_columns)),
                    start,           min(depth_ - start, size(slab_depth)),
                    column == first, {}};
        builder_.branch(swapped_, [&] { pack(0, block); }, [&] { pack(1, block); });
        if (variant_.pairs_bf16()) {
          block.is_tiny = holds_tiny_bf16(scratch(at_.panels), at_.panel_stride, panels(block),
                                          words(block.depth) * tile_.width(), target_);
        }
        builder_.loop(0, rows_, size(strip_rows), [&](Value row) {
          // With one slab a strip's sums are finished at once, so every strip uses the same rows of scratch.
          const Strip strip{row, min(rows_ - row, size(strip_rows)),
                            advance(builder_.scratch(variant_.wide, at_.sums),
                                    select(has_slabs_, row, 0) * at_.sum_stride)};
          builder_.branch(swapped_, [&] { multiply(1, strip, block); }, [&] { multiply(0, strip, block); });
          builder_.branch(start + block.depth == depth_, [&] { finish(strip, block); });
        });
      });
    });
    return builder_.finish();
  }

 private:
  static constexpr int turned_stride = Scratch<Value>::turned_stride;

  struct Block {
    Value first_column, columns, start, depth, is_first, is_tiny;
  };
  struct Strip {
    Value row, rows, sums;
  };

  Value scratch(Value offset) { return builder_.scratch(word_, offset); }
  Value words(Value depth) const { return divide_up(depth, variant_.depth_per_word()); }
  Value panels(const Block& block) const { return divide_up(block.columns, tile_.width()); }

  Value line_at(int operand, Value line, Value depth) const {
    return advance(matrices_[operand], line * lines_[operand].stride + depth * lines_[operand].depth_stride);
  }

  void pack(int right, const Block& block) {
    builder_.call(
        pack_panels(lines_[right].dtype, variant_.packed, variant_.layouts[right], target_),
        {line_at(right, block.first_column, block.start), lines_[right].depth_stride, lines_[right].stride,
         block.depth, block.columns, scratch(at_.panels), at_.panel_stride, tile_.width()});
  }

  // Where the strip's rows are as words, and their stride. It copies them if they need that.
  std::pair<Value, Value> prepare(int left, const Strip& strip, const Block& block) {
    const Value source = line_at(left, first_row_ + strip.row, block.start);
    const Value keeps = size(row_source) == static_cast<int>(kept);
    const Value place = select(keeps, block.start / size(slab_depth) * size(task_rows) + strip.row, 0);
    const Value copy = advance(scratch(at_.copies), place * at_.copy_stride);
    const Value stays = size(row_source) == static_cast<int>(in_place);
    builder_.branch(~stays & (block.is_first | ~keeps),
                    [&] { copy_strip(left, source, strip.rows, block.depth, copy); });
    if (!variant_.can_stay_in_place(left, lines_[left].dtype)) return {copy, at_.copy_stride};
    return {select(stays, bitcast(source, word_), copy),
            select(stays, lines_[left].stride / variant_.depth_per_word(), at_.copy_stride)};
  }

  void multiply(int left, const Strip& strip, const Block& block) {
    const std::pair<Value, Value> rows = prepare(left, strip, block);
    const auto call = [&](const Routine& routine, Value across) {
      builder_.call(routine, {rows.first, rows.second, strip.rows, words(block.depth), scratch(at_.panels),
                              at_.panel_stride, across, strip.sums, at_.sum_stride, block.start});
    };
    const DType factors = variant_.pairs_bf16() ? bf16_pairs : variant_.packed;
    const auto many = [&] { call(multiply_rows(factors, target_), panels(block)); };
    if (!factors.is_float()) return many();
    const auto few_or_many = [&] {
      builder_.branch(
          size(task_columns) < few_panels * tile_.width(),
          [&] { call(multiply_few_columns(factors, target_), block.columns); }, many);
    };
    if (!variant_.pairs_bf16()) return few_or_many();
    builder_.branch(
        block.is_tiny | holds_tiny_bf16(rows.first, rows.second, strip.rows, words(block.depth), target_),
        [&] { call(multiply_tiny_bf16(target_), panels(block)); }, few_or_many);
  }

  void copy_strip(int left, Value source, Value rows, Value depth, Value copy) {
    const Lines<Value>& lines = lines_[left];
    if (variant_.transposes(left) && variant_.packed == pairs) {
      builder_.call(
          pack_panels(lines.dtype, pairs, Contiguous::columns, target_),
          {source, lines.depth_stride, 1, depth, rows, scratch(at_.paired), tile_.width(), turned_stride});
      return transpose(word_, scratch(at_.paired), builder_.index(turned_stride), words(depth), rows, copy,
                       at_.copy_stride);
    }
    if (variant_.transposes(left)) {
      return transpose(lines.dtype, source, lines.depth_stride, depth, rows, copy, at_.copy_stride);
    }
    builder_.call(
        copy_rows(lines.dtype, variant_.packed, variant_.layouts[left] == Contiguous::depth, target_),
        {source, lines.stride, lines.depth_stride, rows, depth, bitcast(copy, variant_.packed),
         at_.copy_stride * variant_.depth_per_word()});
  }

  // Panels that lie side by side are rows.
  void transpose(DType dtype, Value source, Value stride, Value rows, Value columns, Value destination,
                 const Operand& destination_stride) {
    builder_.call(pack_panels(dtype, destination.dtype(), Contiguous::depth, target_),
                  {source, 1, stride, columns, rows, destination, tile_.width(), destination_stride});
  }

  void finish(const Strip& strip, const Block& block) {
    const Value turned = builder_.scratch(variant_.wide, at_.turned);
    builder_.branch(swapped_, [&] {
      transpose(variant_.wide, strip.sums, at_.sum_stride, strip.rows, block.columns, turned, turned_stride);
    });
    const Value row = first_row_ + strip.row;
    finish_rows(batch_row_ + select(swapped_, block.first_column, row),
                select(swapped_, block.columns, strip.rows), select(swapped_, row, block.first_column),
                select(swapped_, strip.rows, block.columns), select(swapped_, turned, strip.sums),
                select(swapped_, turned_stride, at_.sum_stride), select(swapped_, 0, size(strip_rows)));
  }

  Variant variant_;
  DType word_;
  Tile tile_;
  OperandView a_, b_;
  std::array<Lines<Value>, 2> lines_;
  Value depth_, has_slabs_, swapped_;
  Scratch<Value> at_;
  std::array<Value, 2> matrices_;
  Value batch_row_, first_row_, rows_;
};

}  // namespace

kernel::Kernel emit(const Form& form, const Target& target, Variant variant) {
  return Matmul(form, target, variant).emit();
}

}  // namespace frit::lower::cpu::matmul
