// What all kinds of attention share. None stores the scores: each keeps a running maximum and sum for every
// query, and rescales what it has when the maximum grows.

#include "lower/gpu/templates/attention.hpp"

#include "kernel/math/math.hpp"

namespace frit::lower::gpu {
namespace templates {
namespace {

constexpr int heads_in_group = 8;

struct MergeVariant {
  int buffer;
  int parts, points;  // Numbers of sizes.
  Epilogue epilogue;
};

// A thread for each element of the result.
class MergeParts : Template {
 public:
  static constexpr int threads = 64;

  MergeParts(const Form& form, const Target& target, const MergeVariant& variant)
      : Template(form, target, variant.epilogue, threads), variant_(variant) {}

  kernel::Kernel emit() {
    const Value point = builder_.task_index() * threads + convert(thread_, int64);
    builder_.branch(point < builder_.size(variant_.points), [&] {
      const DType index = epilogue_.addressing.index;
      const auto place = unflatten(convert(point, index), {Value(), convert(result_columns(), index)});
      merge(convert(place[0], int64), convert(place[1], int64));
    });
    return builder_.finish();
  }

 private:
  void merge(Value row, Value column) {
    constexpr int unroll = 8;
    const Value width = result_columns();
    const Value lines =
        advance(builder_.buffer(variant_.buffer, wide_), row * builder_.size(variant_.parts) * (width + 2));
    const auto for_parts = [&](const std::function<void(Value)>& body) {
      builder_.loop(
          0, small_size(variant_.parts), 1,
          [&](Value part) { body(advance(lines, convert(part, int64) * (width + 2))); }, unroll);
    };
    const Variable maximum(builder_.constant(wide_, minus_infinity));
    for_parts([&](Value line) { maximum.set(max(load(line, width + 1), maximum.get())); });
    const Value shift = finite_or_zero(maximum.get());
    const Variable sum(builder_.constant(wide_, 0));
    const Variable total(builder_.constant(wide_, 0));
    for_parts([&](Value line) {
      const Value decay = kernel::math::exp_nonpositive(load(line, width + 1) - shift);
      sum.set(fma(load(line, column), decay, sum.get()));
      total.set(fma(load(line, width), decay, total.get()));
    });
    finish(row, column, sum.get() * reciprocal_or_zero(total.get()));
  }

  const MergeVariant& variant_;
};

}  // namespace

Attention::Attention(const Fusion& planned, const Target& device)
    : fusion(planned),
      target(device),
      q(Strided::operand(fusion, 0)),
      k(Strided::operand(fusion, 1)),
      v(Strided::operand(fusion, 2)) {}

HeadVariant::HeadVariant(const Attention& attention, LaunchPlan& plan, std::int64_t length, int block_rows,
                         std::int64_t part_count, int most_lanes)
    : rows(block_rows),
      blocks(plan.size(ceil_divide(length, block_rows))),
      parts(plan.size(part_count)),
      epilogue(plan.epilogue(most_lanes)),
      tasks(attention.heads() * ceil_divide(length, block_rows) * part_count) {
  plan.note(block_rows);
}

HeadTemplate::HeadTemplate(const Form& form, const Target& target, const HeadVariant& variant, int threads,
                           int resident)
    : Template(form, target, variant.epilogue, threads, resident),
      q_(input(0)),
      k_(input(1)),
      v_(input(2)),
      scale_(convert(scalar_operand(0), wide_)),
      length_(form.heavy->attributes[2] != 0 ? scalar_operand(1) : k_.extent(2)) {
  const Value heads = convert(q_.extent(1), int32);
  const std::vector<Value> place = unflatten(task(), {Value(), small_size(variant.parts)});
  const auto [any_head, block] = grouped_cell(place[0], convert(q_.extent(0), int32) * heads,
                                              small_size(variant.blocks), heads_in_group);
  any_head_ = convert(any_head, int64);
  block_ = block;
  part_ = place[1];
  batch_ = convert(any_head / heads, int64);
  head_ = convert(any_head % heads, int64);
  key_head_ = convert(any_head % heads / (heads / convert(k_.extent(1), int32)), int64);
}

Value HeadTemplate::keys_seen_by(Value query) const {
  return is_causal() ? min(query + (1 + length_ - q_.extent(2)), length_) : length_;
}

Value HeadTemplate::masked(Value score, Value query, Value first_key, Value key) {
  if (!has_mask()) return score;
  const OperandView masks = mask();
  const Value stored =
      load(masks.at({batch_, head_, query, first_key}), convert(key, int64) * masks.stride(3));
  return adds_mask() ? score + widen(stored, masks.dtype()) : select(stored != 0, score, minus_infinity);
}

QueryTemplate::QueryTemplate(const Form& form, const Target& target, const HeadVariant& variant, int threads,
                             int resident)
    : HeadTemplate(form, target, variant, threads, resident),
      // Later queries see more keys, so they go first.
      first_query_(convert(small_size(variant.blocks) - 1 - block_, int64) * variant.rows) {
  queries_ = clamp_count(q_.extent(2) - first_query_, variant.rows);
  first_row_ = any_head_ * q_.extent(2) + first_query_;
}

Value QueryTemplate::partial_line(int buffer, Value query, Value part, Value parts) {
  const Value line = (first_row_ + convert(query, int64)) * convert(parts, int64) + convert(part, int64);
  return advance(builder_.buffer(buffer, wide_), line * (v_.extent(3) + 2));
}

std::vector<Value> combine_neighbours(const Target& target, std::vector<Value> values, int span, Value room,
                                      const std::function<Value(Value, Value)>& combine) {
  if (span <= target.subgroup_size) {
    for (Value& value : values) value = combine_threads(value, 1, span, combine);
    return values;
  }
  Builder& builder = room.builder();
  const auto count = static_cast<int>(values.size());
  const Value thread = builder.thread_index();
  store_aligned(room, thread * count, kernel::make_vector(values));
  builder.barrier();
  const Value first = advance(room, (thread & -span) * count);
  Value all = load_aligned(first, 0, count);
  for (int other = 1; other < span; ++other) all = combine(all, load_aligned(first, other * count, count));
  builder.barrier();
  for (int i = 0; i < count; ++i) values[i] = extract(all, i);
  return values;
}

int add_partial_lines(Attention& attention, std::int64_t parts) {
  if (parts == 1) return -1;
  return add_temporary(attention.fusion, attention.lowering, attention.wide(),
                       attention.heads() * attention.queries() * parts * (attention.value_width() + 2));
}

void merge_partial_lines(Attention& attention, int buffer, std::int64_t parts) {
  if (buffer < 0) return;
  const std::int64_t points = attention.fusion.parallel_points();
  LaunchPlan plan(attention.fusion, "merge of parts");
  const MergeVariant variant{buffer, plan.size(parts), plan.size(points), plan.epilogue(1)};
  plan.add_to<MergeParts>(attention.lowering, attention.target, variant,
                          ceil_divide(points, MergeParts::threads));
}

}  // namespace templates

Lowering lower_attention(const Fusion& fusion, const Target& target) {
  using namespace templates;
  Attention attention(fusion, target);
  if (!plan_single_attention(attention) && !plan_core_attention(attention)) plan_thread_attention(attention);
  return std::move(attention.lowering);
}

}  // namespace frit::lower::gpu
