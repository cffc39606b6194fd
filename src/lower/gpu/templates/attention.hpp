#pragma once

#include <algorithm>
#include <limits>

#include "lower/gpu/templates/thread_product.hpp"

namespace frit::lower::gpu::templates {

inline constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

/// An attention, or its gradient, that is being planned.
struct Attention {
  Attention(const Fusion& planned, const Target& device);

  std::int64_t heads() const { return q.extent(0) * q.extent(1); }
  std::int64_t queries() const { return q.extent(2); }
  std::int64_t keys() const { return k.extent(2); }
  std::int64_t width() const { return q.extent(3); }
  std::int64_t value_width() const { return v.extent(3); }
  DType wide() const { return product_type(fusion.form.heavy->dtype); }

  const Fusion& fusion;
  const Target& target;
  Strided q, k, v;
  Lowering lowering;
};

/// A workgroup takes a block of one head's queries or keys, and one of several parts of their work.
struct HeadVariant {
  HeadVariant(const Attention& attention, LaunchPlan& plan, std::int64_t length, int block_rows,
              std::int64_t part_count, int most_lanes);

  int rows;
  int blocks, parts;  // Numbers of sizes.
  Epilogue epilogue;
  std::int64_t tasks;
};

/// A kernel that works on one block of one head. Places are counted in i64, and within a block in i32.
class HeadTemplate : protected Template {
 protected:
  HeadTemplate(const Form& form, const Target& target, const HeadVariant& variant, int threads, int resident);

  OperandView input(int place) { return view(form_.accesses[form_.heavy->operands[place]]); }
  bool is_causal() const { return form_.heavy->attributes[0] != 0; }
  bool has_mask() const { return form_.heavy->attributes[1] != 0; }
  bool adds_mask() { return has_mask() && !mask().dtype().is_bool(); }
  /// How many keys a query sees, but for the mask. It may be negative.
  Value keys_seen_by(Value query) const;
  /// `score` under the mask, if there is one. The query and the key, `key` on from `first_key`, must exist.
  Value masked(Value score, Value query, Value first_key, Value key);
  /// A pointer to a row of this head, in an array that is laid out as the keys or as the queries are.
  Value at_key(const OperandView& side, Value key) const { return side.at({batch_, key_head_, key}); }
  Value at_query(const OperandView& side, Value query) const { return side.at({batch_, head_, query}); }

  OperandView q_, k_, v_;
  Value scale_;
  Value length_;        ///< The keys in use.
  Value any_head_;      ///< Counted over all batches.
  Value block_, part_;  ///< i32.

 private:
  OperandView mask() { return input(4); }

  Value batch_, head_, key_head_;
};

/// A kernel that attends with one block of queries.
class QueryTemplate : protected HeadTemplate {
 protected:
  QueryTemplate(const Form& form, const Target& target, const HeadVariant& variant, int threads,
                int resident = 0);

  /// How many keys the block's query number `query` sees, but for the mask. It may be negative.
  Value visible_keys(Value query) const { return keys_seen_by(first_query_ + convert(query, int64)); }
  /// The same for the last query, and at least 0.
  Value needed_keys() const { return max(visible_keys(queries_ - 1), 0); }
  Value with_mask(Value score, Value query, Value first_key, Value key) {
    return masked(score, first_query_ + convert(min(query, queries_ - 1), int64), first_key, key);
  }
  Value first_query() const { return at_query(q_, first_query_); }
  /// Where workgroups share the keys, each leaves in `buffer` a line for every query: its sums of values,
  /// their total weight, and its maximum.
  Value partial_line(int buffer, Value query, Value part, Value parts);

  Value queries_;    ///< i32.
  Value first_row_;  ///< Of the result.

 private:
  Value first_query_;
};

/// What is taken from a row's scores. Where all are minus infinity, the weights must be 0.
inline Value finite_or_zero(Value maximum) { return select(maximum == minus_infinity, 0, maximum); }
/// What a row's sums are multiplied by, given the sum of its weights.
inline Value reciprocal_or_zero(Value sum) { return select(sum == 0, 0, 1 / sum); }

/// Each of `values` combined over a run of `span` threads. Where that is more than a subgroup they pass
/// through `room`, which is idle before and after, and has an element for each value of each thread.
std::vector<Value> combine_neighbours(const Target& target, std::vector<Value> values, int span, Value room,
                                      const std::function<Value(Value, Value)>& combine);

/// How threads share out a block of scores, and a block of the sums that the scores weigh. Both give a thread
/// the same rows.
struct ScoreTiling {
  /// The largest that fits the target.
  static ScoreTiling choose(const Target& target, DType wide, std::int64_t value_width);

  /// Shared memory holds the steps of either product and then the weights, or in the end the results.
  int steps_room() const { return std::max(scores.room(), outputs.room()); }
  int shared_elements() const;
  /// Puts a thread's weights, which are in row-major order, in shared memory as the left side of a product.
  void put_weights(const ThreadProduct& product, const std::vector<Value>& weights, Value lines) const;
  /// At least the steps of a thread's loops for a product of each kind.
  std::int64_t loop_steps(std::int64_t width) const { return 2 * (width + scores.depth + scores.columns); }

  ThreadTiling scores, outputs;
};

/// How threads read queries, keys or values. No vector runs along the keys, whose number only a kernel knows.
Reading row_reading(const Strided& array, bool width_is_depth);

/// Adds the buffer for `QueryTemplate::partial_line` and gives its number, or -1 for a single part.
int add_partial_lines(Attention& attention, std::int64_t parts);
/// Adds the launch that merges those lines, if there are any.
void merge_partial_lines(Attention& attention, int buffer, std::int64_t parts);

// The first two give false, and add nothing, where they do not apply.
bool plan_single_attention(Attention& attention);
bool plan_core_attention(Attention& attention);
void plan_thread_attention(Attention& attention);

}  // namespace frit::lower::gpu::templates
