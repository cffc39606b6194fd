// Attention on matrix units, for f16 and bf16. A subgroup keeps its queries' scores, weights and outputs in
// registers. The values lag a step behind the keys, so that their product runs during the next softmax.

#include <algorithm>
#include <bit>
#include <numbers>

#include "lower/choices.hpp"
#include "lower/gpu/templates/attention.hpp"
#include "lower/gpu/templates/core_product.hpp"

namespace frit::lower::gpu::templates {
namespace {

constexpr int element_bytes = 2;

struct Kind {
  MatrixUnits units;
  int width;  // Of queries, keys and values, which are padded to it.
  int queries, keys, subgroups, resident;

  CoreTiling tiling(int columns) const { return {queries, columns, subgroups, 1}; }
  int line_bytes() const { return width * element_bytes; }
  // The queries, and two steps each of keys and values.
  int shared_bytes() const { return (queries + 4 * keys) * line_bytes(); }
};

// For each width, the larger kinds come first.
constexpr std::array kinds = {
    Kind{MatrixUnits::tiles, 64, 128, 64, 8, 2},     Kind{MatrixUnits::tiles, 64, 64, 64, 4, 3},
    Kind{MatrixUnits::tiles, 128, 128, 128, 8, 1},   Kind{MatrixUnits::tiles, 128, 64, 64, 4, 2},
    Kind{MatrixUnits::tiles, 256, 128, 64, 8, 1},    Kind{MatrixUnits::fragments, 64, 128, 64, 4, 2},
    Kind{MatrixUnits::fragments, 64, 64, 64, 4, 2},  Kind{MatrixUnits::fragments, 128, 128, 64, 8, 1},
    Kind{MatrixUnits::fragments, 128, 64, 32, 4, 2}, Kind{MatrixUnits::fragments, 256, 64, 16, 4, 1},
};

struct Variant {
  HeadVariant block;
  Kind kind;
};

class CoreAttention : QueryTemplate {
 public:
  CoreAttention(const Form& form, const Target& target, const Variant& variant)
      : QueryTemplate(form, target, variant.block, variant.kind.subgroups * subgroup, variant.kind.resident),
        kind_(variant.kind),
        room_(builder_.shared(uint8, kind_.shared_bytes())),
        scores_(builder_, kind_.units, q_.dtype(), kind_.tiling(kind_.keys)),
        outputs_(builder_, kind_.units, q_.dtype(), kind_.tiling(kind_.width)) {}

  kernel::Kernel emit() {
    for (int i = 0; i < scores_.thread_rows(); ++i) {
      maxima_.emplace_back(builder_.constant(float32, minus_infinity));
      totals_.emplace_back(builder_.constant(float32, 0));
    }
    const Value first = builder_.constant(int32, 0);
    const Value steps = convert(max((needed_keys() + (kind_.keys - 1)) / kind_.keys, 1), int32);
    query_tile().fill(threads_, first_query(), q_.stride(2), queries_, convert(q_.extent(3), int32));
    fill(k_, first, false);
    commit_copies(builder_);
    attend(first, steps);
    builder_.loop(1, steps, 1, [&](Value step) { attend(step, steps); }, 1);
    await_tiles(builder_, kind_.units, 0);
    add_values(steps - 1);
    outputs_.await(0);
    for (int i = 0; i < scores_.thread_rows(); ++i) {
      scale_row(i, reciprocal_or_zero(sum_threads(totals_[i].get(), 1, 4)));
    }
    builder_.barrier();
    finish_block(
        {kind_.queries, kind_.width, first_row_, builder_.index(0), queries_, convert(v_.extent(3), int32)},
        outputs_.runs(), room_);
    return builder_.finish();
  }

 private:
  SharedTile query_tile() const { return {room_, kind_.queries, kind_.line_bytes(), false}; }

  SharedTile step_tile(Value step, bool of_values) const {
    const int bytes = kind_.keys * kind_.line_bytes();
    const Value first = advance(room_, query_tile().bytes() + (of_values ? 2 * bytes : 0));
    return {advance(first, (step & 1) * bytes), kind_.keys, kind_.line_bytes(), of_values};
  }

  Value first_key(Value step) const { return convert(step, int64) * kind_.keys; }
  Value key_count(Value step) { return clamp_count(needed_keys() - first_key(step), kind_.keys); }

  void fill(const OperandView& side, Value step, bool of_values) {
    step_tile(step, of_values)
        .fill(threads_, at_key(side, first_key(step)), side.stride(2), key_count(step),
              convert(side.extent(3), int32));
  }

  void add_values(Value step) {
    std::vector<Value> weights(weights_.size());
    std::ranges::transform(weights_, weights.begin(), &Variable::get);
    outputs_.start(weights, step_tile(step, true));
  }

  void scale_row(int i, Value factor) const {
    for (int j = 0; j < outputs_.thread_columns(); ++j) outputs_.set(i, j, outputs_.get(i, j) * factor);
  }

  void attend(Value step, Value steps) {
    const bool is_first = weights_.empty();
    const auto fill_next = [&] {
      builder_.branch(step + 1 < steps, [&] { fill(k_, step + 1, false); });
      fill(v_, step, true);
      commit_copies(builder_);
    };
    await_tiles(builder_, kind_.units, 0);
    if (kind_.units == MatrixUnits::fragments) fill_next();
    scores_.start(query_tile(), step_tile(step, false), false);
    if (!is_first) add_values(step - 1);
    if (kind_.units == MatrixUnits::tiles) fill_next();
    scores_.await(is_first ? 0 : 1);
    scale_and_mask(step);
    std::vector<Value> decays(scores_.thread_rows());
    for (int i = 0; i < scores_.thread_rows(); ++i) decays[i] = weigh(i);
    if (!is_first) {
      outputs_.await(0);
      for (int i = 0; i < scores_.thread_rows(); ++i) scale_row(i, decays[i]);
    }
    const std::vector<Value> weights = scores_.as_fragments();
    for (std::size_t i = 0; i < weights.size(); ++i) {
      is_first ? void(weights_.emplace_back(weights[i])) : weights_[i].set(weights[i]);
    }
  }

  // Scores become powers of two here, unless an added mask could overflow on the way.
  void scale_and_mask(Value step) {
    const auto rewrite = [&](const std::function<Value(int, int, Value)>& change) {
      for (int i = 0; i < scores_.thread_rows(); ++i) {
        for (int j = 0; j < scores_.thread_columns(); ++j) scores_.set(i, j, change(i, j, scores_.get(i, j)));
      }
    };
    const Value factor = adds_mask() ? scale_ : scale_ * std::numbers::log2e;
    const Value last_key = max(key_count(step) - 1, 0);
    rewrite([&](int i, int j, Value score) {
      return with_mask(score * factor, scores_.row(i), first_key(step), min(scores_.column(j), last_key));
    });
    const auto seen = [&](Value query) {
      return clamp_count(visible_keys(query) - first_key(step), kind_.keys);
    };
    builder_.branch(seen(builder_.constant(int32, 0)) < kind_.keys, [&] {
      rewrite([&](int i, int j, Value score) {
        return select(scores_.column(j) < seen(scores_.row(i)), score, minus_infinity);
      });
    });
  }

  // Turns a row of scores into weights, and gives the decay of the earlier ones. A NaN is lost from the
  // maximum, and comes back through its weight.
  Value weigh(int i) {
    const Value before = maxima_[i].get();
    Value maximum = before;
    for (int j = 0; j < scores_.thread_columns(); ++j) maximum = larger_number(maximum, scores_.get(i, j));
    maximum = combine_threads(maximum, 1, 4, kernel::larger_number);
    maxima_[i].set(maximum);
    const auto weight = [&](Value score) {
      const Value distance = score - finite_or_zero(maximum);
      return quick_exp2(adds_mask() ? distance * std::numbers::log2e : distance);
    };
    Value total = totals_[i].get() * weight(before);
    for (int j = 0; j < scores_.thread_columns(); ++j) {
      const Value next = weight(scores_.get(i, j));
      scores_.set(i, j, next);
      total = total + next;
    }
    totals_[i].set(total);
    return weight(before);
  }

  const Kind& kind_;
  Value room_;
  CoreProduct scores_, outputs_;
  std::vector<Variable> maxima_, totals_, weights_;
};

}  // namespace

bool plan_core_attention(Attention& attention) {
  if (attention.q.dtype.size_in_bytes() != element_bytes) return false;
  for (const Strided* side : {&attention.q, &attention.k, &attention.v}) {
    if (!side->has_aligned_lines(-1, kernel::copy_bytes)) return false;
  }
  const auto width = static_cast<std::int64_t>(std::bit_ceil(
      static_cast<std::uint64_t>(std::max<std::int64_t>({attention.width(), attention.value_width(), 64}))));
  std::vector<std::int64_t> fitting;
  for (const Kind& kind : kinds) {
    if (kind.units == matrix_units(attention.target) && kind.width == width &&
        kind.shared_bytes() <= attention.target.shared_bytes) {
      fitting.push_back(&kind - kinds.data());
    }
  }
  if (fitting.empty()) return false;
  const auto fills_the_device = [&](std::int64_t kind) {
    const std::int64_t tasks = attention.heads() * ceil_divide(attention.queries(), kinds[kind].queries);
    return 2 * attention.queries() > kinds[kind].queries && tasks >= attention.target.multiprocessors;
  };
  const std::int64_t preferred = *std::find_if(fitting.begin(), fitting.end() - 1, fills_the_device);
  const Kind* chosen = &kinds[choose(attention.fusion, "workgroup", preferred, fitting)];

  LaunchPlan plan(attention.fusion, "attention by cores");
  const Variant variant{{attention, plan, attention.queries(), chosen->queries, 1, 8}, *chosen};
  plan.note(chosen - kinds.data());
  plan.add_to<CoreAttention>(attention.lowering, attention.target, variant, variant.block.tasks);
  return true;
}

}  // namespace frit::lower::gpu::templates
