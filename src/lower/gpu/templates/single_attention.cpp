// Attention for one query at a time, whose time is that of reading the keys and values. A team of
// neighbouring threads spans their width, and each team keeps a softmax of its own over the keys that it
// takes. Where there are too few queries to fill the GPU, workgroups share the keys too.

#include <algorithm>
#include <bit>

#include "kernel/math/math.hpp"
#include "lower/gpu/templates/attention.hpp"

namespace frit::lower::gpu::templates {
namespace {

using kernel::math::exp_nonpositive;

constexpr int threads = 256;
constexpr int most_thread_elements = 8;

struct Layout {
  int lanes, team, repeats;  // A thread has `repeats` vectors of each key.

  int width() const { return lanes * team * repeats; }
  int teams() const { return threads / team; }
  int keys_at_once() const { return repeats > 2 ? 2 : 4; }
  int step() const { return teams() * keys_at_once(); }
};

// A part's results are a line of the buffer: its sums of values, their total weight, and its maximum.
struct Variant {
  QueryVariant block;
  Layout layout;
  int partial_buffer;
};

class SingleAttention : QueryTemplate {
 public:
  SingleAttention(const Form& form, const Target& target, const Variant& variant)
      : QueryTemplate(form, target, variant.block, threads),
        variant_(variant),
        layout_(variant.layout),
        team_(thread_ / layout_.team),
        maximum_(builder_.constant(wide_, minus_infinity)),
        total_(builder_.constant(wide_, 0)) {}

  kernel::Kernel emit() {
    for (int repeat = 0; repeat < layout_.repeats; ++repeat) {
      query_.push_back(read(q_, first_query(), repeat));
      sums_.emplace_back(splat(builder_.constant(wide_, 0), layout_.lanes));
    }
    const int step = layout_.step();
    builder_.loop(
        convert(part_, int64) * step, needed_keys(), builder_.size(variant_.block.parts) * step,
        [&](Value first_key) { attend(first_key, clamp_count(needed_keys() - first_key, step)); }, 1);
    merge_teams();
    return builder_.finish();
  }

 private:
  Value column(int repeat) const { return (thread_ % layout_.team + repeat * layout_.team) * layout_.lanes; }

  // A place past the width reads the last one inside.
  Value read(const OperandView& side, Value line, int repeat) {
    const Value place = min(convert(column(repeat), int64), side.extent(3) - layout_.lanes);
    return widen(load_aligned(line, layout_.lanes > 1 ? place : place * side.stride(3), layout_.lanes),
                 side.dtype());
  }

  void attend(Value first_key, Value keys) {
    const auto own = [&](int i) { return team_ + i * layout_.teams(); };
    std::vector<Value> dots, values;
    for (int i = 0; i < layout_.keys_at_once(); ++i) {
      const Value key = first_key + convert(min(own(i), keys - 1), int64);
      Value dot = builder_.constant(wide_, 0);
      for (int repeat = 0; repeat < layout_.repeats; ++repeat) {
        const Value elements = read(k_, at_key(k_, key), repeat);
        values.push_back(read(v_, at_key(v_, key), repeat));
        Value more = dot;
        for (int lane = 0; lane < layout_.lanes; ++lane) {
          more = fma(extract(query_[repeat], lane), extract(elements, lane), more);
        }
        dot = select(convert(column(repeat), int64) < k_.extent(3), more, dot);
      }
      dots.push_back(dot);
    }
    const Value before = maximum_.get();
    Value maximum = before;
    for (int i = 0; i < layout_.keys_at_once(); ++i) {
      const Value score = with_mask(sum_threads(dots[i], 1, layout_.team) * scale_,
                                    builder_.constant(int32, 0), first_key, min(own(i), keys - 1));
      dots[i] = select(own(i) < keys, score, minus_infinity);
      maximum = max(dots[i], maximum);
    }
    rescale(maximum);
    for (int i = 0; i < layout_.keys_at_once(); ++i) {
      const Value weight = exp_nonpositive(dots[i] - finite_or_zero(maximum));
      total_.set(total_.get() + weight);
      for (int repeat = 0; repeat < layout_.repeats; ++repeat) {
        sums_[repeat].set(fma(weight, values[i * layout_.repeats + repeat], sums_[repeat].get()));
      }
    }
  }

  void rescale(Value maximum) {
    const Value decay = exp_nonpositive(maximum_.get() - finite_or_zero(maximum));
    maximum_.set(maximum);
    total_.set(total_.get() * decay);
    for (const Variable& sum : sums_) sum.set(sum.get() * decay);
  }

  // Teams merge within each subgroup, and subgroups through shared memory.
  void merge_teams() {
    constexpr int groups = threads / subgroup;
    const int width = layout_.width();
    const Value sums = builder_.shared(wide_, std::int64_t{groups} * width);
    const Value totals = builder_.shared(wide_, groups);
    const Value maxima = builder_.shared(wide_, groups);
    const Value group = thread_ / subgroup;
    const auto larger = [](Value a, Value b) { return max(a, b); };
    const auto add = [](Value a, Value b) { return a + b; };
    const Value own_maximum = combine_threads(maximum_.get(), layout_.team, subgroup, larger);
    builder_.branch(thread_ % subgroup == 0, [&] { store(maxima, group, own_maximum); });
    builder_.barrier();
    const Value maximum = fold_lanes(load_aligned(maxima, 0, groups), larger);
    rescale(maximum);
    const Value own_total = sum_threads(total_.get(), layout_.team, subgroup);
    builder_.branch(thread_ % subgroup == 0, [&] { store(totals, group, own_total); });
    for (int repeat = 0; repeat < layout_.repeats; ++repeat) {
      const Value sum = sum_threads(sums_[repeat].get(), layout_.team, subgroup);
      builder_.branch(thread_ % subgroup < layout_.team,
                      [&] { store_aligned(sums, group * width + column(repeat), sum); });
    }
    builder_.barrier();

    const Value place = convert(thread_, int64);
    builder_.branch(place < v_.extent(3), [&] {
      const Value total = fold_lanes(load_aligned(totals, 0, groups), add);
      Value sum = load(sums, thread_);
      for (int other = 1; other < groups; ++other) sum = sum + load(sums, thread_ + other * width);
      if (variant_.partial_buffer < 0) return finish(first_row_, place, sum * reciprocal_or_zero(total));
      const Value part = first_row_ * builder_.size(variant_.block.parts) + convert(part_, int64);
      const Value line = advance(builder_.buffer(variant_.partial_buffer, wide_), part * (v_.extent(3) + 2));
      store(line, place, sum);
      builder_.branch(thread_ == 0,
                      [&] { store(line, v_.extent(3), kernel::make_vector(std::array{total, maximum})); });
    });
  }

  const Variant& variant_;
  const Layout& layout_;
  Value team_;
  std::vector<Value> query_;
  Variable maximum_, total_;
  std::vector<Variable> sums_;
};

struct MergeVariant {
  int buffer;
  int parts;  // The number of a size.
  Epilogue epilogue;
};

// A workgroup for each query, and a thread for each column.
class MergeParts : Template {
 public:
  MergeParts(const Form& form, const Target& target, const MergeVariant& variant)
      : Template(form, target, variant.epilogue, threads), variant_(variant) {}

  kernel::Kernel emit() {
    constexpr int unroll = 8;
    const Value place = convert(thread_, int64);
    const Value width = result_columns();
    const Value end = builder_.size(variant_.parts) * (width + 2);
    const Value lines = advance(builder_.buffer(variant_.buffer, wide_), builder_.task_index() * end);
    const auto for_parts = [&](const std::function<void(Value)>& body) {
      builder_.loop(
          0, small_size(variant_.parts), 1,
          [&](Value part) { body(advance(lines, convert(part, int64) * (width + 2))); }, unroll);
    };
    builder_.branch(place < width, [&] {
      const Variable maximum(builder_.constant(wide_, minus_infinity));
      for_parts([&](Value line) { maximum.set(max(load(line, width + 1), maximum.get())); });
      const Value shift = finite_or_zero(maximum.get());
      const Variable sum(builder_.constant(wide_, 0));
      const Variable total(builder_.constant(wide_, 0));
      for_parts([&](Value line) {
        const Value decay = exp_nonpositive(load(line, width + 1) - shift);
        sum.set(fma(load(line, place), decay, sum.get()));
        total.set(fma(load(line, width), decay, total.get()));
      });
      finish(builder_.task_index(), place, sum.get() * reciprocal_or_zero(total.get()));
    });
    return builder_.finish();
  }

 private:
  const MergeVariant& variant_;
};

}  // namespace

bool plan_single_attention(Attention& attention) {
  constexpr int most_queries = 4;
  const std::int64_t width = std::max(attention.width(), attention.value_width());
  if (attention.queries() > most_queries || width > std::int64_t{subgroup} * most_thread_elements)
    return false;

  int lanes = std::min(kernel::widest_access / attention.k.dtype.size_in_bytes(), most_thread_elements);
  for (const Strided* side : {&attention.q, &attention.k, &attention.v})
    lanes = side->usable_lanes(-1, lanes);
  const auto vectors = static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_divide(width, lanes))));
  const Layout layout{lanes, std::clamp(vectors, 4, subgroup), std::max(vectors / subgroup, 1)};

  // Sharing the keys costs a launch, which takes as long as a few steps.
  constexpr int steps_worth_sharing = 4;
  const std::int64_t rows = attention.heads() * attention.queries();
  const std::int64_t steps = ceil_divide(attention.k.extent(2), layout.step());
  const std::int64_t wanted = std::int64_t{4} * attention.target.multiprocessors / rows;
  const std::int64_t parts = steps > steps_worth_sharing
                                 ? std::clamp<std::int64_t>(wanted, 1, std::min<std::int64_t>(steps, 64))
                                 : 1;
  const int buffer = parts == 1 ? -1
                                : add_temporary(attention.fusion, attention.lowering, attention.wide(),
                                                rows * parts * (attention.value_width() + 2));
  LaunchPlan plan(attention.fusion, "single attention");
  const Variant variant{{attention, plan, 1, parts, 1}, layout, buffer};
  plan.note(layout.lanes, layout.team, layout.repeats, buffer);
  plan.add_to<SingleAttention>(attention.lowering, attention.target, variant, variant.block.tasks);
  if (parts > 1) {
    LaunchPlan merge(attention.fusion, "merge of parts");
    const MergeVariant merged{buffer, merge.size(parts), merge.epilogue(1)};
    merge.add_to<MergeParts>(attention.lowering, attention.target, merged, rows);
  }
  return true;
}

}  // namespace frit::lower::gpu::templates
