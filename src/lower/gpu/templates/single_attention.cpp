// Attention for one query at a time, whose time is that of reading the keys and values. A team of
// neighbouring threads spans their width, and each team keeps a softmax of its own over the keys that it
// takes. Where there are too few queries to fill the GPU, workgroups share the keys too.

#include <algorithm>
#include <bit>
#include <optional>

#include "kernel/math/math.hpp"
#include "lower/gpu/templates/attention.hpp"

namespace frit::lower::gpu::templates {
namespace {

using kernel::math::exp_nonpositive;

struct Layout {
  int lanes, team, repeats;  // A thread has `repeats` vectors of each key.
  int group, groups;         // Threads that exchange values directly, and how many such runs there are.

  int threads() const { return group * groups; }
  int width() const { return lanes * team * repeats; }
  int teams() const { return threads() / team; }
  int keys_at_once() const {
    if (lanes * repeats > 8) return 1;
    return repeats > 2 ? 2 : 4;
  }
  int step() const { return teams() * keys_at_once(); }
  int shared_elements() const { return groups * (width() + 2); }
};

struct Variant {
  HeadVariant block;
  Layout layout;
  int partial_buffer;
};

class SingleAttention : QueryTemplate {
 public:
  SingleAttention(const Form& form, const Target& target, const Variant& variant)
      : QueryTemplate(form, target, variant.block, variant.layout.threads()),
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
    const int width = layout_.width();
    const Value sums = builder_.shared(wide_, layout_.shared_elements());
    const Value totals = advance(sums, layout_.groups * width);
    const Value maxima = advance(totals, layout_.groups);
    const Value group = thread_ / layout_.group;
    const Value member = thread_ % layout_.group;
    const auto larger = [](Value a, Value b) { return max(a, b); };
    const auto add = [](Value a, Value b) { return a + b; };
    const auto over_groups = [&](Value first, int stride, const std::function<Value(Value, Value)>& combine) {
      Value all = load(first, 0);
      for (int other = 1; other < layout_.groups; ++other) all = combine(all, load(first, other * stride));
      return all;
    };
    const Value own_maximum = combine_threads(maximum_.get(), layout_.team, layout_.group, larger);
    builder_.branch(member == 0, [&] { store(maxima, group, own_maximum); });
    builder_.barrier();
    const Value maximum = over_groups(maxima, 1, larger);
    rescale(maximum);
    const Value own_total = sum_threads(total_.get(), layout_.team, layout_.group);
    builder_.branch(member == 0, [&] { store(totals, group, own_total); });
    for (int repeat = 0; repeat < layout_.repeats; ++repeat) {
      const Value sum = sum_threads(sums_[repeat].get(), layout_.team, layout_.group);
      builder_.branch(member < layout_.team,
                      [&] { store_aligned(sums, group * width + column(repeat), sum); });
    }
    builder_.barrier();

    const Value total = over_groups(totals, 1, add);
    const auto finish_column = [&](Value place) {
      const Value sum = over_groups(advance(sums, place), width, add);
      if (variant_.partial_buffer < 0) return finish(first_row_, place, sum * reciprocal_or_zero(total));
      const Value line = partial_line(variant_.partial_buffer, builder_.index(0), part_,
                                      builder_.size(variant_.block.parts));
      store(line, place, sum);
      builder_.branch(place == 0,
                      [&] { store(line, v_.extent(3), kernel::make_vector(std::array{total, maximum})); });
    };
    builder_.loop(thread_, convert(v_.extent(3), int32), threads_, finish_column, 1);
  }

  const Variant& variant_;
  const Layout& layout_;
  Value team_;
  std::vector<Value> query_;
  Variable maximum_, total_;
  std::vector<Variable> sums_;
};

// A thread takes more of the width where subgroups are small.
std::optional<Layout> choose_layout(const Attention& attention) {
  constexpr int widest = 256;
  constexpr int most_thread_elements = 128;
  const Target& target = attention.target;
  const std::int64_t width = std::max(attention.width(), attention.value_width());
  const int group = std::clamp(target.subgroup_size, 1, 32);
  if (width > std::min(widest, group * most_thread_elements)) return std::nullopt;

  int lanes = std::min(kernel::widest_access / attention.k.dtype.size_in_bytes(), 8);
  for (const Strided* side : {&attention.q, &attention.k, &attention.v})
    lanes = side->usable_lanes(-1, lanes);
  const auto vectors = static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_divide(width, lanes))));
  const int team = std::min(std::max(vectors, 4), group);
  Layout layout{lanes, team, std::max(vectors / team, 1), group,
                std::max(target.is_software ? 1 : 8, (target.is_software ? 8 : 32) / group)};
  while (layout.threads() > target.max_workgroup ||
         std::int64_t{layout.shared_elements()} * attention.wide().size_in_bytes() > target.shared_bytes) {
    layout.groups /= 2;
  }
  return layout;
}

}  // namespace

bool plan_single_attention(Attention& attention) {
  constexpr int most_queries = 4;
  const std::optional<Layout> layout = choose_layout(attention);
  if (attention.queries() > most_queries || !layout) return false;

  // Sharing the keys costs a launch, which takes as long as a few steps.
  constexpr int steps_worth_sharing = 4;
  const std::int64_t rows = attention.heads() * attention.queries();
  const std::int64_t steps = ceil_divide(attention.keys(), layout->step());
  const std::int64_t wanted = std::int64_t{4} * attention.target.multiprocessors / rows;
  const std::int64_t parts =
      std::max(steps > steps_worth_sharing ? std::min<std::int64_t>({wanted, steps, 64}) : 1,
               ceil_divide(steps, attention.target.max_loop_steps / 2));
  LaunchPlan plan(attention.fusion, "single attention");
  const Variant variant{
      {attention, plan, attention.queries(), 1, parts, 1}, *layout, add_partial_lines(attention, parts)};
  plan.note(layout->lanes, layout->team, layout->repeats, layout->group, layout->groups,
            variant.partial_buffer);
  plan.add_to<SingleAttention>(attention.lowering, attention.target, variant, variant.block.tasks);
  merge_partial_lines(attention, variant.partial_buffer, parts);
  return true;
}

}  // namespace frit::lower::gpu::templates
