// Matmul. A task owns a block of the result and the whole depth, so tasks share nothing and never wait. For
// each slab of the depth it packs its columns of b, which then stay in the second-level cache while strips of
// a's rows pass over them. With only a few rows nothing is packed: b is read once, as it lies. If its rows
// are too short to share out, tasks take a slab each and a second launch adds their sums, in the same order.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/routines.hpp"
#include "lower/cpu/template.hpp"

namespace frit::lower::cpu {
namespace {

constexpr int few_rows = 4;

enum Size : std::uint8_t { block_rows, block_columns, row_blocks, column_blocks, slab_depth, slab_count };

enum class Phase : std::uint8_t { whole, slabs, totals };

// How a's rows reach the multiplying routine.
enum class RowSource : std::uint8_t { in_place, copied, copied_transposed, copied_strided };

struct Variant {
  int rows;  // 1 or `few_rows` for the unpacked path, else 0.
  RowSource a;
  Contiguous b;
  Phase phase = Phase::whole;

  // Rows of a that are prepared at once. A transposed a is copied by whole cache lines.
  int strip() const { return rows > 0 ? rows : a == RowSource::copied_transposed ? 48 : 6; }
};

template <class Size>
struct Scratch {
  Scratch(Variant variant, DType wide, int panel_width, Size rows, Size columns, Size depth, Size zero) {
    // Strides are kept off powers of two, where rows would fight over the same cache sets.
    a_stride = ((depth + 15) & -16) + 16;
    panel_stride = ((depth + 15) & -16) * panel_width + 16;
    c_stride = columns + 16;
    ScratchLayout<Size> layout{zero};
    a = layout.take(a_stride * (variant.strip() + 16), wide);
    b = layout.take(variant.rows > 0 ? c_stride * variant.rows : panel_stride * (columns / panel_width),
                    wide);
    c = layout.take(c_stride * (rows + few_rows), wide);
    bytes = layout.end;
  }

  Size a_stride, panel_stride, c_stride, a, b, c, bytes;
};

class Matmul : Template {
 public:
  Matmul(const Form& form, const Target& target, Variant variant)
      : Template(form, target),
        variant_(variant),
        wide_(product_type(form.heavy->dtype)),
        tile_(register_tile(wide_, target)),
        a_(operand(0)),
        b_(operand(1)),
        scratch_(variant, wide_, tile_.width(), size(block_rows), size(block_columns), size(slab_depth),
                 builder_.index(0)) {}

  kernel::Kernel emit() {
    const Value block =
        variant_.phase == Phase::slabs ? builder_.task_index() / size(slab_count) : builder_.task_index();
    const std::vector<Value> task = unflatten(block, {Value(), size(column_blocks), size(row_blocks)});
    const std::vector<Value> batch = unflatten(task[0], a_.outer_extents(2));
    const Value first_row = task[2] * size(block_rows);
    first_column_ = task[1] * size(block_columns);
    rows_ = min(a_.extent(-2) - first_row, size(block_rows));
    columns_ = min(b_.extent(-1) - first_column_, size(block_columns));
    result_row_ = task[0] * a_.extent(-2) + first_row;
    const Value a = advance(a_.at(batch), first_row * a_.stride(-2));
    const Value b = advance(b_.at(batch), first_column_ * b_.stride(-1));
    const auto slab = [&](Value number) {
      const Value start = number * size(slab_depth);
      return Slab{advance(a, start * a_.stride(-1)), advance(b, start * b_.stride(-2)), start,
                  min(a_.extent(-1) - start, size(slab_depth))};
    };
    const auto slab_sums = [&](Value number) {
      return advance(builder_.buffer(form_.buffer_count, wide_),
                     (block * size(slab_count) + number) * variant_.rows * scratch_.c_stride);
    };
    if (variant_.rows == 0) {
      builder_.loop(size(slab_count), [&](Value number) { multiply_packed(slab(number)); });
    } else if (variant_.phase == Phase::slabs) {
      const Value number = builder_.task_index() - block * size(slab_count);
      multiply_unpacked(slab(number), slab_sums(number));
    } else {
      const Value total = scratch(scratch_.c);
      builder_.loop(size(slab_count), [&](Value number) {
        const Value part = variant_.phase == Phase::totals ? slab_sums(number) : scratch(scratch_.b);
        if (variant_.phase == Phase::whole) multiply_unpacked(slab(number), part);
        builder_.loop(0, rows_ * scratch_.c_stride, tile_.lanes, [&](Value at) {
          store(total, at,
                select(number == 0, 0, load(total, at, tile_.lanes)) + load(part, at, tile_.lanes));
        });
      });
      finish_rows(result_row_, rows_, first_column_, columns_, total, scratch_.c_stride);
    }
    return builder_.finish();
  }

 private:
  struct Slab {
    Value a, b, start, depth;
  };

  // Rows of a as the multiplying routines take them.
  struct Rows {
    Value first, row_stride, depth_stride;
  };

  Value scratch(Value offset) { return builder_.scratch(wide_, offset); }

  Rows prepare_rows(Value a, Value rows, Value depth) {
    if (variant_.a == RowSource::in_place) return {a, a_.stride(-2), builder_.index(1)};
    const Routine copy = copy_rows(a_.dtype(), wide_, variant_.a != RowSource::copied_strided, target_);
    const Value copied = scratch(scratch_.a);
    if (variant_.a == RowSource::copied_transposed) {
      builder_.call(copy, {a, a_.stride(-1), 1, depth, rows, copied, variant_.strip()});
      return {copied, builder_.index(1), builder_.index(variant_.strip())};
    }
    builder_.call(copy, {a, a_.stride(-2), a_.stride(-1), rows, depth, copied, scratch_.a_stride});
    return {copied, scratch_.a_stride, builder_.index(1)};
  }

  void multiply_packed(const Slab& slab) {
    const Value panels = scratch(scratch_.b);
    builder_.call(pack_panels(b_.dtype(), wide_, variant_.b, target_),
                  {slab.b, b_.stride(-2), b_.stride(-1), slab.depth, columns_, panels, scratch_.panel_stride,
                   tile_.width()});
    // With one slab a strip's sums are finished at once, so every strip uses the same few rows of scratch.
    const Value strip_stride = select(a_.extent(-1) > size(slab_depth), scratch_.c_stride, 0);
    builder_.loop(0, rows_, variant_.strip(), [&](Value first) {
      const Value rows = min(rows_ - first, variant_.strip());
      const Rows a = prepare_rows(advance(slab.a, first * a_.stride(-2)), rows, slab.depth);
      const Value c = advance(scratch(scratch_.c), first * strip_stride);
      builder_.call(multiply_panels(wide_, target_),
                    {a.first, a.row_stride, a.depth_stride, rows, slab.depth, panels, scratch_.panel_stride,
                     divide_up(columns_, tile_.width()), c, scratch_.c_stride, slab.start});
      builder_.branch(slab.start + slab.depth == a_.extent(-1), [&] {
        finish_rows(result_row_ + first, rows, first_column_, columns_, c, scratch_.c_stride);
      });
    });
  }

  void multiply_unpacked(const Slab& slab, Value sums) {
    const Rows a = prepare_rows(slab.a, rows_, slab.depth);
    builder_.call(multiply_few_rows(b_.dtype(), wide_, variant_.rows, variant_.b, target_),
                  {a.first, a.row_stride, slab.depth, slab.b,
                   b_.stride(variant_.b == Contiguous::depth ? -1 : -2), columns_, sums, scratch_.c_stride});
  }

  Variant variant_;
  DType wide_;
  Tile tile_;
  OperandView a_, b_;
  Scratch<Value> scratch_;
  Value first_column_, rows_, columns_, result_row_;
};

Variant choose_variant(const OperandSizes& a, const OperandSizes& b, DType wide) {
  const std::int64_t rows = a.extent(-2);
  const bool single_depth = a.extent(-1) == 1;
  Variant variant{0, RowSource::copied_strided,
                  contiguous_axis(single_depth ? 1 : b.stride(-2), b.extent(-1) == 1 ? 0 : b.stride(-1))};
  if (rows <= few_rows && variant.b != Contiguous::neither) variant.rows = rows == 1 ? 1 : few_rows;
  if (a.stride(-1) == 1 || single_depth) {
    // The unpacked routine reads all its rows, so only a copy may stand for fewer.
    const bool in_place = kernel::memory_type(a.dtype()) == wide && variant.rows != few_rows;
    variant.a = in_place ? RowSource::in_place : RowSource::copied;
  } else if (a.stride(-2) == 1 && variant.rows == 0) {
    variant.a = RowSource::copied_transposed;
  }
  return variant;
}

// `length` in equal pieces of at most `most`, each a multiple of `unit`.
std::int64_t even_piece(std::int64_t length, std::int64_t most, std::int64_t unit) {
  const std::int64_t pieces = ceil_divide(length, most);
  return round_up(ceil_divide(length, pieces), unit);
}

}  // namespace

Lowering lower_matmul(const Fusion& fusion, const Target& target, int threads) {
  const OperandSizes a(fusion, 0);
  const OperandSizes b(fusion, 1);
  const std::int64_t rows = a.extent(-2);
  const std::int64_t depth = a.extent(-1);
  const std::int64_t columns = b.extent(-1);
  const std::int64_t batches = fusion.parallel_points() / (rows * columns);
  const DType wide = product_type(fusion.form.heavy->dtype);
  const Tile tile = register_tile(wide, target);
  Variant variant = choose_variant(a, b, wide);
  const int bytes = wide.size_in_bytes();

  // The slab fixes the order of each sum, so it must not depend on the thread count.
  const bool dots = variant.b == Contiguous::depth;
  const std::int64_t deepest = variant.rows == 0 ? target.l1_bytes * 3 / 8 / tile.rows / bytes
                               : dots            ? 8192
                                                 : std::clamp<std::int64_t>((1 << 18) / columns, 128, 1024);
  const std::int64_t slab = even_piece(depth, deepest, 8);
  const std::int64_t slabs = ceil_divide(depth, slab);
  const std::int64_t widest = variant.rows == 0
                                  ? std::min<std::int64_t>(target.l2_bytes / 2 / bytes / slab, 1024)
                                  : target.l1_bytes / 2 / bytes / variant.rows;
  std::int64_t across = ceil_divide(columns, std::max<std::int64_t>(widest, tile.width()));
  std::int64_t down = ceil_divide(rows, 1536);

  // Cuts further until the threads share the work evenly. More column blocks cost nothing but reading a
  // again, while each row block packs b again. Reading b from memory counts for about eight rows.
  const std::int64_t wanted = task_count(batches * (rows + 8) * columns * depth / 2, threads);
  const std::int64_t least = std::min<std::int64_t>(wanted, threads);
  const bool shares_slabs =
      variant.rows > 0 && slabs > 1 && batches * (dots ? columns / tile.width() : across) < wanted;
  const auto uneven = [&] {
    const std::int64_t tasks = batches * across * down * (shares_slabs ? slabs : 1);
    return shares_slabs ? tasks < least
                        : tasks < wanted && (tasks % least != 0 || (variant.rows > 0 && dots));
  };
  while (uneven()) {
    const bool can_narrow = columns / (across + 1) >= tile.width();
    const bool can_shorten = rows / (down + 1) >= tile.rows;
    if (!can_narrow && !can_shorten) break;
    ++(can_narrow && (!can_shorten || 4 * columns / across > rows / down) ? across : down);
  }
  const std::int64_t height = round_up(ceil_divide(rows, down), tile.rows);
  const std::int64_t width = round_up(ceil_divide(columns, across), tile.width());
  down = ceil_divide(rows, height);
  across = ceil_divide(columns, width);

  // The sums come last in scratch, and with one slab only a strip of them is used.
  const Scratch<std::int64_t> scratch(variant, wide, tile.width(),
                                      slabs == 1 ? std::min<std::int64_t>(height, variant.strip()) : height,
                                      width, slab, 0);
  const std::int64_t blocks = batches * across * down;
  const auto launch = [&](Phase phase, std::int64_t tasks) {
    variant.phase = phase;
    return KernelLaunch{detail::text("matmul ", variant.rows, static_cast<int>(variant.a),
                                     static_cast<int>(variant.b), static_cast<int>(phase)),
                        [&target, variant](const Form& form) { return Matmul(form, target, variant).emit(); },
                        {height, width, down, across, slab, slabs},
                        tasks,
                        scratch.bytes};
  };
  if (!shares_slabs) return {{launch(Phase::whole, blocks)}};
  return {{launch(Phase::slabs, blocks * slabs), launch(Phase::totals, blocks)},
          {blocks * slabs * variant.rows * scratch.c_stride * bytes}};
}

}  // namespace frit::lower::cpu
