// Attention in ordinary arithmetic, for every float type, width and layout. Values wider than a block are cut
// into parts, each of which computes the scores again. Workgroups share the keys where a thread's loops could
// not cover them all.

#include <algorithm>

#include "kernel/math/math.hpp"
#include "lower/gpu/templates/attention.hpp"

namespace frit::lower::gpu::templates {
namespace {

using kernel::math::exp_nonpositive;

struct Variant {
  HeadVariant block;
  ScoreTiling tiling;
  Reading q, k, v;
  int key_parts;  // The number of a size.
  int partial_buffer;
};

class ThreadAttention : QueryTemplate {
 public:
  ThreadAttention(const Form& form, const Target& target, const Variant& variant)
      : QueryTemplate(form, target, variant.block, variant.tiling.scores.threads()),
        variant_(variant),
        room_(builder_.shared(wide_, variant.tiling.shared_elements())),
        weights_(advance(room_, variant.tiling.steps_room())),
        outputs_(builder_, target.features, wide_, variant.tiling.outputs),
        key_parts_(variant.partial_buffer < 0 ? builder_.constant(int32, 1) : small_size(variant.key_parts)),
        key_part_(part_ % key_parts_),
        first_column_(convert(part_ / key_parts_, int64) * variant.tiling.outputs.columns),
        columns_(clamp_count(v_.extent(3) - first_column_, variant.tiling.outputs.columns)) {}

  kernel::Kernel emit() {
    const ThreadTiling& tiling = variant_.tiling.outputs;
    for (int i = 0; i < tiling.thread_rows; ++i) {
      maxima_.emplace_back(builder_.constant(wide_, minus_infinity));
      totals_.emplace_back(builder_.constant(wide_, 0));
    }
    const int step = variant_.tiling.scores.columns;
    builder_.loop(
        convert(key_part_, int64) * step, needed_keys(), convert(key_parts_, int64) * step,
        [&](Value first_key) { attend(first_key, clamp_count(needed_keys() - first_key, step)); }, 1);
    std::vector<Value> totals(totals_.size());
    std::ranges::transform(totals_, totals.begin(), &Variable::get);
    totals =
        combine_neighbours(target_, totals, tiling.across(), room_, [](Value a, Value b) { return a + b; });
    if (variant_.partial_buffer >= 0) {
      for (int i = 0; i < tiling.thread_rows; ++i) {
        builder_.branch(outputs_.row(i) < queries_, [&] { leave_part(i, totals[i]); });
      }
      return builder_.finish();
    }
    for (int i = 0; i < tiling.thread_rows; ++i) scale_row(i, reciprocal_or_zero(totals[i]));
    finish_block({tiling.rows, tiling.columns, first_row_, first_column_, queries_, columns_},
                 outputs_.runs(), room_);
    return builder_.finish();
  }

 private:
  void attend(Value first_key, Value keys) {
    ThreadProduct scores(builder_, target_.features, wide_, variant_.tiling.scores);
    scores.add({{q_.dtype(), first_query(), q_.stride(2), q_.stride(3), queries_}, variant_.q},
               {{k_.dtype(), at_key(k_, first_key), k_.stride(2), k_.stride(3), keys}, variant_.k},
               convert(q_.extent(3), int32), room_);
    variant_.tiling.put_weights(scores, weigh(scores, first_key, keys), weights_);
    const Value values = advance(at_key(v_, first_key), first_column_ * v_.stride(3));
    outputs_.add({.lines = weights_},
                 {{v_.dtype(), values, v_.stride(3), v_.stride(2), columns_}, variant_.v}, keys, room_);
  }

  void scale_row(int i, Value factor) const {
    for (int j = 0; j < variant_.tiling.outputs.thread_columns; ++j) {
      outputs_.sum(i, j).set(outputs_.sum(i, j).get() * factor);
    }
  }

  // A NaN is lost from the maximum, and comes back through its weight.
  std::vector<Value> weigh(const ThreadProduct& scores, Value first_key, Value keys) {
    const ThreadTiling& tiling = variant_.tiling.scores;
    std::vector<Value> weights, maxima;
    for (int i = 0; i < tiling.thread_rows; ++i) {
      const Value seen = clamp_count(visible_keys(scores.row(i)) - first_key, convert(keys, int64));
      maxima.push_back(maxima_[i].get());
      for (int j = 0; j < tiling.thread_columns; ++j) {
        const Value key = scores.column(j);
        const Value score =
            with_mask(scores.sum(i, j).get() * scale_, scores.row(i), first_key, min(key, keys - 1));
        weights.push_back(select(key < seen, score, minus_infinity));
        maxima[i] = max(weights.back(), maxima[i]);
      }
    }
    maxima = combine_neighbours(target_, maxima, tiling.across(), room_,
                                [](Value a, Value b) { return max(a, b); });
    auto weight = weights.begin();
    for (int i = 0; i < tiling.thread_rows; ++i) {
      const Value shift = finite_or_zero(maxima[i]);
      const Value decay = exp_nonpositive(maxima_[i].get() - shift);
      maxima_[i].set(maxima[i]);
      Value total = totals_[i].get() * decay;
      for (int j = 0; j < tiling.thread_columns; ++j, ++weight) {
        *weight = exp_nonpositive(*weight - shift);
        total = total + *weight;
      }
      totals_[i].set(total);
      scale_row(i, decay);
    }
    return weights;
  }

  void leave_part(int i, Value total) {
    const Value line = partial_line(variant_.partial_buffer, outputs_.row(i), key_part_, key_parts_);
    for (int j = 0; j < variant_.tiling.outputs.thread_columns; ++j) {
      builder_.branch(outputs_.column(j) < columns_, [&] {
        store(advance(line, first_column_), outputs_.column(j), outputs_.sum(i, j).get());
      });
    }
    builder_.branch((outputs_.column(0) == 0) & (first_column_ == 0), [&] {
      store(line, v_.extent(3), kernel::make_vector(std::array{total, maxima_[i].get()}));
    });
  }

  const Variant& variant_;
  Value room_, weights_;
  ThreadProduct outputs_;
  Value key_parts_, key_part_, first_column_, columns_;
  std::vector<Variable> maxima_, totals_;
};

}  // namespace

ScoreTiling ScoreTiling::choose(const Target& target, DType wide, std::int64_t value_width) {
  constexpr ThreadTiling large{64, 64, 16, 4, 4};
  constexpr ThreadTiling small{32, 32, 8, 2, 4};
  constexpr ThreadTiling least{16, 32, 8, 2, 4};
  const auto fits = [&](const ScoreTiling& tiling) {
    return std::int64_t{tiling.shared_elements()} * wide.size_in_bytes() <= target.shared_bytes &&
           tiling.scores.threads() <= target.max_workgroup;
  };
  const ScoreTiling broad{large, {64, 128, 16, 4, 8}};
  if (value_width > 64 && wide == float32 && fits(broad)) return broad;
  const ScoreTiling small_and_broad{small, {32, 64, 8, 2, 8}};
  if (fits({large, large})) return {large, large};
  if (value_width > 32 && fits(small_and_broad)) return small_and_broad;
  return fits({small, small}) ? ScoreTiling{small, small} : ScoreTiling{least, least};
}

int ScoreTiling::shared_elements() const {
  return std::max(steps_room() + scores.columns * ThreadTiling::line(scores.rows),
                  staging_bytes(outputs.rows, outputs.columns, float32) / 4);
}

void ScoreTiling::put_weights(const ThreadProduct& product, const std::vector<Value>& weights,
                              Value lines) const {
  std::vector<Value> column(scores.thread_rows);
  for (int j = 0; j < scores.thread_columns; ++j) {
    for (int i = 0; i < scores.thread_rows; ++i) column[i] = weights[i * scores.thread_columns + j];
    store_aligned(lines, product.column(j) * ThreadTiling::line(scores.rows) + product.row(0),
                  kernel::make_vector(column));
  }
}

Reading row_reading(const Strided& array, bool width_is_depth) {
  const bool along_width = array.runs_along_last();
  return {along_width == width_is_depth, along_width ? array.usable_lanes(-1, 4) : 1};
}

void plan_thread_attention(Attention& attention) {
  const auto tiling = ScoreTiling::choose(attention.target, attention.wide(), attention.value_width());
  const std::int64_t most_steps =
      std::max<std::int64_t>(attention.target.max_loop_steps / tiling.loop_steps(attention.width()), 1);
  const std::int64_t key_parts =
      ceil_divide(ceil_divide(attention.keys(), tiling.scores.columns), most_steps);
  LaunchPlan plan(attention.fusion, "attention by threads");
  const Variant variant{{attention, plan, attention.queries(), tiling.scores.rows,
                         ceil_divide(attention.value_width(), tiling.outputs.columns) * key_parts, 8},
                        tiling,
                        row_reading(attention.q, true),
                        row_reading(attention.k, true),
                        row_reading(attention.v, false),
                        plan.size(key_parts),
                        add_partial_lines(attention, key_parts)};
  plan.note(to_string(tiling.scores), to_string(tiling.outputs), to_string(variant.q), to_string(variant.k),
            to_string(variant.v), variant.partial_buffer);
  plan.add_to<ThreadAttention>(attention.lowering, attention.target, variant, variant.block.tasks);
  merge_partial_lines(attention, variant.partial_buffer, key_parts);
}

}  // namespace frit::lower::gpu::templates
