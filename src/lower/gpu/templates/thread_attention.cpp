// Attention in ordinary arithmetic, for every float type, width and layout. Values wider than a block are cut
// into parts, each of which computes the scores again.

#include <algorithm>

#include "kernel/math/math.hpp"
#include "lower/gpu/templates/attention.hpp"
#include "lower/gpu/templates/thread_product.hpp"

namespace frit::lower::gpu::templates {
namespace {

using kernel::math::exp_nonpositive;

struct Variant {
  QueryVariant block;
  ThreadTiling scores, outputs;  // They give a thread the same rows.
  Reading q, k, v;
};

// In elements: the two products' steps and then the weights, or in the end the results.
int steps_room(const ThreadTiling& scores, const ThreadTiling& outputs) {
  return std::max(scores.room(), outputs.room());
}
int shared_elements(const ThreadTiling& scores, const ThreadTiling& outputs) {
  return std::max(steps_room(scores, outputs) + scores.columns * ThreadTiling::line(scores.rows),
                  staging_bytes(outputs.rows, outputs.columns, float32) / 4);
}

class ThreadAttention : QueryTemplate {
 public:
  ThreadAttention(const Form& form, const Target& target, const Variant& variant)
      : QueryTemplate(form, target, variant.block, variant.scores.threads()),
        variant_(variant),
        room_(builder_.shared(wide_, shared_elements(variant.scores, variant.outputs))),
        weights_(advance(room_, steps_room(variant.scores, variant.outputs))),
        outputs_(builder_, target.features, wide_, variant.outputs) {}

  kernel::Kernel emit() {
    const ThreadTiling& tiling = variant_.outputs;
    const Value first_column = convert(part_, int64) * tiling.columns;
    const Value columns = clamp_count(v_.extent(3) - first_column, tiling.columns);
    for (int i = 0; i < tiling.thread_rows; ++i) {
      maxima_.emplace_back(builder_.constant(wide_, minus_infinity));
      totals_.emplace_back(builder_.constant(wide_, 0));
    }
    const auto attend = [&](Value first_key) {
      const Value keys = clamp_count(needed_keys() - first_key, variant_.scores.columns);
      ThreadProduct scores(builder_, target_.features, wide_, variant_.scores);
      scores.add({{q_.dtype(), first_query(), q_.stride(2), q_.stride(3), queries_}, variant_.q},
                 {{k_.dtype(), at_key(k_, first_key), k_.stride(2), k_.stride(3), keys}, variant_.k},
                 convert(q_.extent(3), int32), room_);
      weigh(scores, first_key, keys);
      const Value values = advance(at_key(v_, first_key), first_column * v_.stride(3));
      outputs_.add({.lines = weights_},
                   {{v_.dtype(), values, v_.stride(3), v_.stride(2), columns}, variant_.v}, keys, room_);
    };
    builder_.loop(0, needed_keys(), variant_.scores.columns, attend, 1);
    for (int i = 0; i < tiling.thread_rows; ++i) {
      scale_row(i, reciprocal_or_zero(sum_threads(totals_[i].get(), 1, tiling.across())));
    }
    finish_block({tiling.rows, tiling.columns, first_row_, first_column, queries_, columns}, outputs_.runs(),
                 room_);
    return builder_.finish();
  }

 private:
  void scale_row(int i, Value factor) const {
    for (int j = 0; j < variant_.outputs.thread_columns; ++j) {
      outputs_.sum(i, j).set(outputs_.sum(i, j).get() * factor);
    }
  }

  // Puts the weights in shared memory, a line for each key. A NaN is lost from the maximum, and comes back
  // through its weight.
  void weigh(const ThreadProduct& scores, Value first_key, Value keys) {
    const ThreadTiling& tiling = variant_.scores;
    const auto larger = [](Value a, Value b) { return max(a, b); };
    std::vector<std::vector<Value>> weights(tiling.thread_columns);
    std::vector<Value> row(tiling.thread_columns);
    for (int i = 0; i < tiling.thread_rows; ++i) {
      const Value seen = clamp_count(visible_keys(scores.row(i)) - first_key, convert(keys, int64));
      const Value before = maxima_[i].get();
      Value maximum = before;
      for (int j = 0; j < tiling.thread_columns; ++j) {
        const Value key = scores.column(j);
        const Value score =
            with_mask(scores.sum(i, j).get() * scale_, scores.row(i), first_key, min(key, keys - 1));
        row[j] = select(key < seen, score, minus_infinity);
        maximum = larger(row[j], maximum);
      }
      maximum = combine_threads(maximum, 1, tiling.across(), larger);
      maxima_[i].set(maximum);
      const Value decay = exp_nonpositive(before - finite_or_zero(maximum));
      Value total = totals_[i].get() * decay;
      for (int j = 0; j < tiling.thread_columns; ++j) {
        weights[j].push_back(exp_nonpositive(row[j] - finite_or_zero(maximum)));
        total = total + weights[j].back();
      }
      totals_[i].set(total);
      scale_row(i, decay);
    }
    for (int j = 0; j < tiling.thread_columns; ++j) {
      store_aligned(weights_, scores.column(j) * ThreadTiling::line(tiling.rows) + scores.row(0),
                    kernel::make_vector(weights[j]));
    }
  }

  const Variant& variant_;
  Value room_, weights_;
  ThreadProduct outputs_;
  std::vector<Variable> maxima_, totals_;
};

// The number of keys is known only to the kernel, so no vector runs along them.
Reading reading(const Strided& array, bool width_is_depth) {
  const bool along_width = array.runs_along_last();
  return {along_width == width_is_depth, along_width ? array.usable_lanes(-1, 4) : 1};
}

}  // namespace

void plan_thread_attention(Attention& attention) {
  const int bytes = attention.wide().size_in_bytes();
  ThreadTiling scores{64, 64, 16, 4, 4};
  ThreadTiling outputs =
      attention.value_width() > 64 && bytes == 4 ? ThreadTiling{64, 128, 16, 4, 8} : scores;
  if (std::int64_t{shared_elements(scores, outputs)} * bytes > attention.target.shared_bytes) {
    scores = outputs = {32, 32, 8, 2, 4};
  }
  LaunchPlan plan(attention.fusion, "attention by threads");
  const Variant variant{
      {attention, plan, scores.rows, ceil_divide(attention.value_width(), outputs.columns), 8},
      scores,
      outputs,
      reading(attention.q, true),
      reading(attention.k, true),
      reading(attention.v, false)};
  plan.note(to_string(scores), to_string(outputs), to_string(variant.q), to_string(variant.k),
            to_string(variant.v));
  plan.add_to<ThreadAttention>(attention.lowering, attention.target, variant, variant.block.tasks);
}

}  // namespace frit::lower::gpu::templates
