// What all kinds of attention share. None stores the scores: each keeps a running maximum and sum for every
// query, and rescales what it has when the maximum grows.

#include "lower/gpu/templates/attention.hpp"

namespace frit::lower::gpu {
namespace templates {
namespace {

constexpr int heads_in_group = 8;

}  // namespace

QueryVariant::QueryVariant(const Attention& attention, LaunchPlan& plan, int block_queries,
                           std::int64_t part_count, int most_lanes)
    : queries(block_queries),
      blocks(plan.size(ceil_divide(attention.queries(), block_queries))),
      parts(plan.size(part_count)),
      epilogue(plan.epilogue(most_lanes)),
      tasks(attention.heads() * ceil_divide(attention.queries(), block_queries) * part_count) {
  plan.note(block_queries);
}

QueryTemplate::QueryTemplate(const Form& form, const Target& target, const QueryVariant& variant, int threads,
                             int resident)
    : Template(form, target, variant.epilogue, threads, resident),
      q_(input(0)),
      k_(input(1)),
      v_(input(2)),
      scale_(convert(scalar_operand(0), wide_)) {
  const Value heads = convert(q_.extent(1), int32);
  const Value blocks = small_size(variant.blocks);
  const std::vector<Value> place = unflatten(task(), {Value(), small_size(variant.parts)});
  const auto [any_head, block] =
      grouped_cell(place[0], convert(q_.extent(0), int32) * heads, blocks, heads_in_group);
  part_ = place[1];
  batch_ = convert(any_head / heads, int64);
  head_ = convert(any_head % heads, int64);
  key_head_ = convert(any_head % heads / (heads / convert(k_.extent(1), int32)), int64);
  // Later queries see more keys, so they go first.
  first_query_ = convert(blocks - 1 - block, int64) * variant.queries;
  queries_ = clamp_count(q_.extent(2) - first_query_, variant.queries);
  first_row_ = convert(any_head, int64) * q_.extent(2) + first_query_;
  length_ = form.heavy->attributes[2] != 0 ? scalar_operand(1) : k_.extent(2);
}

Value QueryTemplate::visible_keys(Value query) {
  if (form_.heavy->attributes[0] == 0) return length_;
  return min(first_query_ + 1 + length_ - q_.extent(2) + convert(query, int64), length_);
}

Value QueryTemplate::with_mask(Value score, Value query, Value first_key, Value key) {
  if (!has_mask()) return score;
  const OperandView masks = mask();
  const Value line =
      masks.at({batch_, head_, first_query_ + convert(min(query, queries_ - 1), int64), first_key});
  const Value stored = load(line, convert(key, int64) * masks.stride(3));
  return adds_mask() ? score + widen(stored, masks.dtype()) : select(stored != 0, score, minus_infinity);
}

}  // namespace templates

Lowering lower_attention(const Fusion& fusion, const Target& target) {
  using namespace templates;
  Attention attention{fusion, target, Strided::operand(fusion, 0), Strided::operand(fusion, 1),
                      Strided::operand(fusion, 2)};
  if (!plan_single_attention(attention) && !plan_core_attention(attention)) plan_thread_attention(attention);
  return std::move(attention.lowering);
}

}  // namespace frit::lower::gpu
