// Matmul with a few rows. Nothing is packed: b is read once, as it lies. If its rows are too short to share
// out, tasks take a slab of the depth each and a second launch adds their sums, in the same order.

#include <algorithm>

#include "frit/detail/message.hpp"
#include "lower/cpu/nests.hpp"
#include "lower/cpu/routines.hpp"
#include "lower/cpu/template.hpp"

namespace frit::lower::cpu {
namespace {

// Dot products have registers for more rows, which pays while those stay in the first-level cache.
constexpr int few_rows = 4, most_dotted_rows = 6;

enum Size : std::uint8_t { block_columns, column_blocks, slab_depth, slab_count };

enum class Phase : std::uint8_t { whole, slabs, totals };

struct Variant {
  int rows;                   // 1, `few_rows` or `most_dotted_rows`.
  bool unit_depth, in_place;  // Of a.
  Contiguous b;
  Phase phase = Phase::whole;
};

template <class Size>
struct Scratch {
  Scratch(int rows, DType wide, Size columns, Size depth, Size zero) {
    a_stride = ((depth + 15) & -16) + 16;
    c_stride = columns + 16;
    ScratchLayout<Size> layout{zero};
    a = layout.take(a_stride * rows, wide);
    part = layout.take(c_stride * rows, wide);
    total = layout.take(c_stride * rows, wide);
    bytes = layout.end;
  }

  Size a_stride, c_stride, a, part, total, bytes;
};

class ThinMatmul : Template {
 public:
  ThinMatmul(const Form& form, const Target& target, Variant variant)
      : Template(form, target),
        variant_(variant),
        wide_(product_type(form.heavy->dtype)),
        a_(operand(0)),
        b_(operand(1)),
        rows_(a_.extent(-2)),
        at_(variant.rows, wide_, size(block_columns), size(slab_depth), builder_.index(0)) {}

  kernel::Kernel emit() {
    const Value block =
        variant_.phase == Phase::slabs ? builder_.task_index() / size(slab_count) : builder_.task_index();
    const std::vector<Value> task = unflatten(block, {Value(), size(column_blocks)});
    const std::vector<Value> batch = unflatten(task[0], a_.outer_extents(2));
    const Value first_column = task[1] * size(block_columns);
    const Value columns = min(b_.extent(-1) - first_column, size(block_columns));
    const Value a = a_.at(batch);
    const Value b = advance(b_.at(batch), first_column * b_.stride(-1));
    const auto slab_sums = [&](Value slab) {
      return advance(builder_.buffer(form_.buffer_count, wide_),
                     (block * size(slab_count) + slab) * variant_.rows * at_.c_stride);
    };
    if (variant_.phase == Phase::slabs) {
      const Value slab = builder_.task_index() - block * size(slab_count);
      multiply(a, b, slab, columns, slab_sums(slab));
      return builder_.finish();
    }
    const int lanes = register_tile(wide_, target_).lanes;
    const Value total = builder_.scratch(wide_, at_.total);
    builder_.loop(size(slab_count), [&](Value slab) {
      const Value part =
          variant_.phase == Phase::totals ? slab_sums(slab) : builder_.scratch(wide_, at_.part);
      if (variant_.phase == Phase::whole) multiply(a, b, slab, columns, part);
      builder_.loop(0, rows_ * at_.c_stride, lanes, [&](Value at) {
        store(total, at, select(slab == 0, 0, load(total, at, lanes)) + load(part, at, lanes));
      });
    });
    finish_rows(task[0] * rows_, rows_, first_column, columns, total, at_.c_stride);
    return builder_.finish();
  }

 private:
  void multiply(Value a, Value b, Value slab, Value columns, Value sums) {
    const Value start = slab * size(slab_depth);
    const Value depth = min(a_.extent(-1) - start, size(slab_depth));
    Value rows = advance(a, start * a_.stride(-1));
    if (!variant_.in_place) {
      const Value copy = builder_.scratch(wide_, at_.a);
      builder_.call(copy_rows(a_.dtype(), wide_, variant_.unit_depth, target_),
                    {rows, a_.stride(-2), a_.stride(-1), rows_, depth, copy, at_.a_stride});
      rows = copy;
    }
    builder_.call(multiply_few_rows(b_.dtype(), wide_, variant_.rows, variant_.b, target_),
                  {rows, at_.a_stride, depth, advance(b, start * b_.stride(-2)),
                   b_.stride(variant_.b == Contiguous::depth ? -1 : -2), columns, sums, at_.c_stride});
  }

  Variant variant_;
  DType wide_;
  OperandView a_, b_;
  Value rows_;
  Scratch<Value> at_;
};

}  // namespace

std::optional<Lowering> lower_thin_matmul(const Fusion& fusion, const Target& target, int threads) {
  const OperandSizes a(fusion, 0);
  const OperandSizes b(fusion, 1);
  const std::int64_t rows = a.extent(-2);
  const std::int64_t depth = a.extent(-1);
  const std::int64_t columns = b.extent(-1);
  const DType wide = product_type(fusion.form.heavy->dtype);
  const bool unit_depth = a.stride(-1) == 1 || depth == 1;
  // The routine reads all its rows, so only a copy may stand for fewer.
  Variant variant{rows == 1 ? 1 : few_rows, unit_depth,
                  rows == 1 && unit_depth && kernel::memory_type(a.dtype()) == wide,
                  contiguous_axis(depth == 1 ? 1 : b.stride(-2), columns == 1 ? 0 : b.stride(-1))};
  const bool dots = variant.b == Contiguous::depth;
  const int bytes = wide.size_in_bytes();
  if (rows > few_rows && dots && most_dotted_rows * depth * bytes <= target.l1_bytes * 3 / 4)
    variant.rows = most_dotted_rows;
  if (rows > variant.rows || variant.b == Contiguous::neither) return std::nullopt;

  // The slab fixes the order of each sum, so it must not depend on the thread count.
  const std::int64_t slab =
      even_piece(depth, dots ? 8192 : std::clamp<std::int64_t>((1 << 18) / columns, 128, 1024), 8);
  const std::int64_t slabs = ceil_divide(depth, slab);
  const int unit = register_tile(wide, target).width();
  std::int64_t across = ceil_divide(columns, target.l1_bytes / 2 / bytes / variant.rows);

  // Cuts further until the threads share the work evenly. Reading b from memory counts for about eight rows.
  const std::int64_t batches = fusion.parallel_points() / (rows * columns);
  const std::int64_t wanted = task_count(batches * (rows + 8) * columns * depth / 2, threads);
  const std::int64_t least = std::min<std::int64_t>(wanted, threads);
  const bool shares_slabs = slabs > 1 && batches * (dots ? columns / unit : across) < wanted;
  const auto uneven = [&] {
    const std::int64_t tasks = batches * across;
    return shares_slabs ? tasks * slabs < least : tasks < wanted && (tasks % least != 0 || dots);
  };
  while (uneven() && columns / (across + 1) >= unit) ++across;
  const std::int64_t width = round_up(ceil_divide(columns, across), unit);
  across = ceil_divide(columns, width);

  const Scratch<std::int64_t> scratch(variant.rows, wide, width, slab, 0);
  const std::int64_t blocks = batches * across;
  const auto launch = [&](Phase phase, std::int64_t tasks) {
    variant.phase = phase;
    return KernelLaunch{
        detail::text("thin matmul ", variant.rows, variant.unit_depth, variant.in_place,
                     static_cast<int>(variant.b), static_cast<int>(phase)),
        [&target, variant](const Form& form) { return ThinMatmul(form, target, variant).emit(); },
        {width, across, slab, slabs},
        tasks,
        scratch.bytes};
  };
  if (!shares_slabs) return Lowering{{launch(Phase::whole, blocks)}};
  return Lowering{{launch(Phase::slabs, blocks * slabs), launch(Phase::totals, blocks)},
                  {blocks * slabs * variant.rows * scratch.c_stride * bytes}};
}

}  // namespace frit::lower::cpu
