// The gradient of attention in ordinary arithmetic, for every float type, width and layout. Heads wider than
// a block are cut into parts, each of which computes the scores again.

#include <algorithm>

#include "kernel/math/math.hpp"
#include "lower/gpu/templates/attention_backward.hpp"

namespace frit::lower::gpu {
namespace templates {
namespace {

struct Variant {
  BackwardVariant backward;
  ScoreTiling tiling;
  // For each input, where its width is the depth of a product and where its rows are.
  std::vector<Reading> along_width, along_rows;
};

class ThreadAttentionBackward : BackwardTemplate {
 public:
  ThreadAttentionBackward(const Form& form, const Target& target, const Variant& variant)
      : BackwardTemplate(form, target, variant.backward, variant.tiling.scores.threads(), 0,
                         [](Value x) { return kernel::math::exp_nonpositive(x); }),
        variant_(variant),
        tiling_(variant.tiling),
        room_(builder_.shared(wide_, tiling_.shared_elements())),
        first_column_(convert(part_, int64) * tiling_.outputs.columns) {}

  kernel::Kernel emit() {
    const ThreadProduct layout(builder_, target_.features, wide_, tiling_.scores);
    ScoreCells places;
    for (int i = 0; i < tiling_.scores.thread_rows; ++i) places.rows.push_back(layout.row(i));
    for (int j = 0; j < tiling_.scores.thread_columns; ++j) places.columns.push_back(layout.column(j));
    const std::vector<Gradient> wanted = gradients();
    std::vector<ThreadProduct> sums;
    while (sums.size() < wanted.size()) sums.emplace_back(builder_, target_.features, wide_, tiling_.outputs);
    start(places.rows);
    const auto step = [&](Value first) {
      const std::array<InputRows, 2> own = own_rows();
      const std::array<InputRows, 2> other = other_rows(first);
      ScoreCells cells = places;
      cells.weights = multiply(own[0], other[0]);
      cells.slopes = multiply(own[1], other[1]);
      pull(cells, first);
      for (std::size_t which = 0; which < wanted.size(); ++which) {
        const Value lines = advance(room_, tiling_.steps_room());
        tiling_.put_weights(layout, wanted[which] == Gradient::values ? cells.weights : cells.slopes, lines);
        add_rows(sums[which], lines, other[summed_side(wanted[which])]);
      }
    };
    builder_.loop(begin_, end_, tiling_.scores.columns, step, 1);
    if (wanted.empty()) store_statistics(places.rows, tiling_.scores.across(), room_);
    for (std::size_t which = 0; which < wanted.size(); ++which)
      finish_gradient(wanted[which], sums[which].runs(), tiling_.outputs.columns, first_column_, room_);
    return builder_.finish();
  }

 private:
  std::vector<Value> multiply(const InputRows& own, const InputRows& other) {
    const auto factor = [&](const InputRows& rows) {
      const OperandView& array = rows.array;
      return ThreadProduct::Factor{{array.dtype(), rows.first, array.stride(2), array.stride(3), rows.count},
                                   variant_.along_width[rows.input]};
    };
    ThreadProduct product(builder_, target_.features, wide_, tiling_.scores);
    product.add(factor(own), factor(other), convert(q_.extent(3), int32), room_);
    std::vector<Value> cells;
    for (int i = 0; i < tiling_.scores.thread_rows; ++i) {
      for (int j = 0; j < tiling_.scores.thread_columns; ++j) cells.push_back(product.sum(i, j).get());
    }
    return cells;
  }

  void add_rows(ThreadProduct& sums, Value lines, const InputRows& rows) const {
    const OperandView& array = rows.array;
    const Strip strip{array.dtype(), advance(rows.first, first_column_ * array.stride(3)), array.stride(3),
                      array.stride(2), clamp_count(array.extent(3) - first_column_, tiling_.outputs.columns)};
    sums.add({.lines = lines}, {strip, variant_.along_rows[rows.input]}, rows.count, room_);
  }

  const Variant& variant_;
  const ScoreTiling& tiling_;
  Value room_, first_column_;
};

}  // namespace

void plan_thread_attention_backward(Attention& attention) {
  const Fusion& fusion = attention.fusion;
  if (!fits_attention_backward(attention.target, attention.wide(),
                               std::max(attention.queries(), attention.keys()), attention.width())) {
    detail::fail(
        ErrorKind::value, "attention's gradient: ", attention.queries(), " queries and ", attention.keys(),
        " keys are too many for this GPU's template; record the operation on tensors of that device");
  }
  const auto tiling = ScoreTiling::choose(attention.target, attention.wide(), attention.width());
  const auto inputs = static_cast<int>(fusion.form.heavy->operands.size());
  const int buffer = add_statistics(attention);
  for (const Phase phase : {Phase::statistics, Phase::queries, Phase::keys_and_values}) {
    LaunchPlan plan(fusion, "attention backward by threads");
    Variant variant{{attention, plan, phase, buffer, tiling.scores.rows, tiling.scores.columns,
                     ceil_divide(attention.width(), tiling.outputs.columns)},
                    tiling,
                    std::vector<Reading>(inputs),
                    std::vector<Reading>(inputs)};
    plan.note(to_string(tiling.scores), to_string(tiling.outputs));
    for (const int input : {0, 1, 2, inputs - 1}) {
      variant.along_width[input] = row_reading(Strided::operand(fusion, input), true);
      variant.along_rows[input] = row_reading(Strided::operand(fusion, input), false);
      plan.note(to_string(variant.along_width[input]));
    }
    plan.add_to<ThreadAttentionBackward>(attention.lowering, attention.target, variant,
                                         variant.backward.block.tasks);
  }
}

}  // namespace templates

bool fits_attention_backward(const Target& target, DType dtype, std::int64_t length, std::int64_t width) {
  const auto tiling = templates::ScoreTiling::choose(target, product_type(dtype), width);
  return ceil_divide(length, tiling.scores.columns) <= target.max_loop_steps / (2 * tiling.loop_steps(width));
}

}  // namespace frit::lower::gpu
