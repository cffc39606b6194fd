#pragma once

#include <limits>

#include "lower/gpu/templates/template.hpp"

namespace frit::lower::gpu::templates {

inline constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// An attention that is being planned.
struct Attention {
  const Fusion& fusion;
  const Target& target;
  Strided q, k, v;
  Lowering lowering;

  std::int64_t heads() const { return q.extent(0) * q.extent(1); }
  std::int64_t queries() const { return q.extent(2); }
  std::int64_t width() const { return q.extent(3); }
  std::int64_t value_width() const { return v.extent(3); }
  DType wide() const { return product_type(fusion.form.heavy->dtype); }
};

/// A workgroup takes a block of one head's queries, and one of several parts of their work.
struct QueryVariant {
  QueryVariant(const Attention& attention, LaunchPlan& plan, int block_queries, std::int64_t part_count,
               int most_lanes);

  int queries;
  int blocks, parts;  // Numbers of sizes.
  Epilogue epilogue;
  std::int64_t tasks;
};

/// A kernel that attends with one block of queries. Keys are counted in i64, and within a block in i32.
class QueryTemplate : protected Template {
 protected:
  QueryTemplate(const Form& form, const Target& target, const QueryVariant& variant, int threads,
                int resident = 0);

  /// How many keys the block's query number `query` sees, but for the mask. It may be negative.
  Value visible_keys(Value query);
  /// The same for the last query, and at least 0.
  Value needed_keys() { return max(visible_keys(queries_ - 1), 0); }
  bool has_mask() const { return form_.heavy->attributes[1] != 0; }
  bool adds_mask() { return has_mask() && !mask().dtype().is_bool(); }
  /// `score` under the mask, if there is one. The key, `key` on from `first_key`, must exist.
  Value with_mask(Value score, Value query, Value first_key, Value key);
  /// A pointer to key number `key` of the head's keys or values.
  Value at_key(const OperandView& side, Value key) const { return side.at({batch_, key_head_, key}); }
  Value first_query() const { return q_.at({batch_, head_, first_query_}); }

  OperandView q_, k_, v_;
  Value scale_;
  Value queries_, part_;  ///< i32.
  Value first_row_;       ///< Of the result.

 private:
  OperandView input(int place) { return view(form_.accesses[form_.heavy->operands[place]]); }
  OperandView mask() { return input(4); }

  Value batch_, head_, key_head_, first_query_, length_;
};

/// What is taken from a row's scores. Where all are minus infinity, the weights must be 0.
inline Value finite_or_zero(Value maximum) { return select(maximum == minus_infinity, 0, maximum); }
/// What a row's sums are multiplied by, given the sum of its weights.
inline Value reciprocal_or_zero(Value sum) { return select(sum == 0, 0, 1 / sum); }

// The first two give false, and add nothing, where they do not apply.
bool plan_single_attention(Attention& attention);
bool plan_core_attention(Attention& attention);
void plan_thread_attention(Attention& attention);

}  // namespace frit::lower::gpu::templates
