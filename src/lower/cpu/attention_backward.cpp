// The gradient of attention. A task takes one head, and so owns its keys' and values' gradients. For each
// block of queries it computes the weights again over all the keys that they see, so nothing is kept from the
// forward pass and memory grows with the length and not its square. If there are too few heads for the
// threads, one launch shares out the queries and a second the keys. Both compute the weights, to the same
// bits.
//
// Its inputs and attributes are those of attention, and then the result's cotangent. Keys and values are
// equally wide. Its result is [B, H, Q + 2 K, D]: for each query head, the gradients of its queries, keys and
// values.

#include "frit/detail/message.hpp"
#include "kernel/math/math.hpp"
#include "lower/cpu/attention.hpp"
#include "lower/cpu/nests.hpp"

namespace frit::lower::cpu {
namespace {

enum Size : std::uint8_t { part_count, part_size };  // Of a head, in blocks of queries or in keys.
enum class Phase : std::uint8_t { whole, queries, keys };

// Strides of 1, for each operand along its last axis, and the mask's layout.
struct Variant {
  bool q, k, v, cotangent;
  Contiguous mask;
  Phase phase = Phase::whole;
};

int block_queries(Tile tile) { return std::max(tile.width(), 32); }

template <class Size>
struct Scratch {
  Scratch(DType wide, Tile tile, Size keys, Size width, Size zero) {
    const int block = block_queries(tile);
    const Size padded = (width + 63) & -64;
    row_stride = padded + 16;
    depth_stride = padded * tile.width();
    key_panel_stride = (keys + 16) * tile.width();
    ScratchLayout<Size> layout{zero};
    const auto take_rows = [&](Size rows) { return layout.take((rows + 1) * row_stride, wide); };
    key_rows = take_rows(keys);
    value_rows = take_rows(keys);
    key_sums = take_rows(keys);
    value_sums = take_rows(keys);
    query_sums = take_rows(zero + block);
    key_panels = layout.take((keys + 16) * padded, wide);
    panels = layout.take(padded * (block + 16), wide);
    weights = layout.take((keys + 16) * block, wide);
    slopes = layout.take((keys + 16) * block, wide);
    bytes = layout.end;
  }

  Size row_stride, depth_stride, key_panel_stride;
  Size key_rows, value_rows, key_sums, value_sums, query_sums, key_panels, panels, weights, slopes, bytes;
};

class AttentionBackward : AttentionTemplate {
 public:
  AttentionBackward(const Form& form, const Target& target, Variant variant)
      : AttentionTemplate(form, target),
        variant_(variant),
        block_(block_queries(tile_)),
        cotangent_(operand(static_cast<int>(form.heavy->operands.size()) - 1)),
        width_(q_.extent(3)),
        at_(wide_, tile_, k_.extent(2), width_, builder_.index(0)),
        multiply_(multiply_panels(wide_, target)),
        task_(unflatten(builder_.task_index(), {Value(), q_.extent(1), size(part_count)})),
        first_key_(variant.phase == Phase::keys ? task_[2] * size(part_size) : builder_.index(0)),
        own_keys_(variant.phase == Phase::keys ? min(k_.extent(2) - first_key_, size(part_size))
                                               : k_.extent(2)) {}

  kernel::Kernel emit() {
    const std::vector<Value> group = {task_[0], task_[1] / (q_.extent(1) / k_.extent(1)), first_key_};
    const Value queries = q_.extent(2);
    const Value blocks = divide_up(queries, block_);
    // Later queries see more keys, so they go first.
    const Value first_block =
        sums_keys() ? builder_.index(0) : (size(part_count) - 1 - task_[2]) * size(part_size);
    const Value last_block = sums_keys() ? blocks + 2 : min(first_block + size(part_size), blocks);
    const Value used = keys_before(min(last_block * block_, queries));
    copy(k_, variant_.k, k_.at(group), used, at_.key_rows);
    copy(v_, variant_.v, v_.at(group), used, at_.value_rows);
    if (sums_queries()) pack_rows(k_, variant_.k, k_.at(group), used, at_.key_panels, at_.key_panel_stride);
    builder_.loop(0, sums_keys() ? own_keys_ * at_.row_stride : builder_.index(0), tile_.lanes, [&](Value i) {
      for (const Value sums : {at_.key_sums, at_.value_sums}) store(scratch(sums), i, filled(0, tile_.lanes));
    });

    // The result's rows are the queries' gradients, then the keys', then the values'. One loop finishes them
    // all.
    builder_.loop(first_block, last_block, 1, [&](Value block) {
      const Value first = block * block_;
      const Value count = min(queries - first, block_);
      builder_.branch(block < blocks, [&] { pull_block(first, count); });
      const Value is_keys = block == blocks;
      const Value row =
          select(block < blocks, first, queries + first_key_ + select(is_keys, 0, k_.extent(2)));
      finish_rows(
          head() * (queries + 2 * k_.extent(2)) + row,
          select(block < blocks, sums_queries() ? count : builder_.index(0), own_keys_), 0, width_,
          scratch(select(block < blocks, at_.query_sums, select(is_keys, at_.key_sums, at_.value_sums))),
          at_.row_stride);
    });
    return builder_.finish();
  }

 private:
  enum Statistic : std::uint8_t { shift_of_scores, factor_of_weights, mean_of_slopes };

  bool sums_keys() const { return variant_.phase != Phase::queries; }
  bool sums_queries() const { return variant_.phase != Phase::keys; }
  Value head() const { return task_[0] * q_.extent(1) + task_[1]; }
  // How many of this task's keys the queries before `end` see.
  Value keys_before(Value end) const { return min(max(keys_seen_by(end - 1) - first_key_, 0), own_keys_); }

  // What a panel of queries has in all its keys. The keys' phase takes it from the queries'.
  Value statistic(Statistic which, Value first_query, const std::function<Value()>& compute) {
    if (variant_.phase == Phase::whole) return compute();
    const Value all = builder_.buffer(form_.buffer_count, wide_);
    const Value at =
        (head() * 3 + static_cast<int>(which)) * divide_up(q_.extent(2), block_) * block_ + first_query;
    if (variant_.phase == Phase::keys) return load(all, at, tile_.width());
    const Value result = compute();
    store(all, at, result);
    return result;
  }

  void copy(const OperandView& x, bool unit, Value first, Value rows, Value to) {
    builder_.call(copy_rows(x.dtype(), wide_, unit, target_),
                  {first, x.stride(2), x.stride(3), rows, width_, scratch(to), at_.row_stride});
  }

  // Rows of `x` as the depth of panels.
  void pack_rows(const OperandView& x, bool unit, Value first, Value rows, Value to,
                 const Operand& panel_stride) {
    builder_.call(pack_panels(x.dtype(), wide_, unit ? Contiguous::columns : Contiguous::neither, target_),
                  {first, x.stride(2), x.stride(3), rows, width_, scratch(to), panel_stride, tile_.width()});
  }

  // products[key][query] = rows[key] . x[query]
  void multiply_by_queries(Value rows, const OperandView& x, bool unit, Value first, Value queries,
                           Value keys, Value products) {
    builder_.call(pack_panels(x.dtype(), wide_, unit ? Contiguous::depth : Contiguous::neither, target_),
                  {first, x.stride(3), x.stride(2), width_, queries, scratch(at_.panels), at_.depth_stride,
                   tile_.width()});
    builder_.call(multiply_,
                  {scratch(rows), at_.row_stride, 1, keys, width_, scratch(at_.panels), at_.depth_stride,
                   divide_up(queries, tile_.width()), scratch(products), block_, 0});
  }

  // sums[key] += factors[key][query] x[query]
  void add_over_queries(Value factors, const OperandView& x, bool unit, Value first, Value queries,
                        Value keys, Value sums) {
    pack_rows(x, unit, first, queries, at_.panels, block_ * tile_.width());
    // An odd count of rows writes one more, which must add nothing.
    store(scratch(factors), keys * block_, filled(0, block_));
    builder_.call(multiply_, {scratch(factors), block_, 1, (keys + 1) & -2, queries, scratch(at_.panels),
                              block_ * tile_.width(), divide_up(width_, tile_.width()), scratch(sums),
                              at_.row_stride, 1});
  }

  void pull_block(Value first, Value queries) {
    const Value keys = keys_before(first + queries);
    const Value q = q_.at({task_[0], task_[1], first});
    const Value cotangent = cotangent_.at({task_[0], task_[1], first});
    multiply_by_queries(at_.key_rows, q_, variant_.q, q, queries, keys, at_.weights);
    if (has_mask_) {
      const OperandView masks = operand(mask);
      builder_.call(pack_panels(masks.dtype(), wide_, variant_.mask, target_),
                    {masks.at({task_[0], task_[1], first, first_key_}), masks.stride(3), masks.stride(2),
                     keys, queries, scratch(at_.slopes), tile_.width(), block_});
    }
    for_panels(queries, [&](Value column) { take_softmax(column, first + column, keys); });
    multiply_by_queries(at_.value_rows, cotangent_, variant_.cotangent, cotangent, queries, keys, at_.slopes);
    for_panels(queries, [&](Value column) { pull_softmax(column, first + column, keys); });
    if (sums_keys()) {
      add_over_queries(at_.weights, cotangent_, variant_.cotangent, cotangent, queries, keys, at_.value_sums);
      add_over_queries(at_.slopes, q_, variant_.q, q, queries, keys, at_.key_sums);
    }
    if (!sums_queries()) return;
    builder_.call(multiply_, {scratch(at_.slopes), 1, block_, queries, keys, scratch(at_.key_panels),
                              at_.key_panel_stride, divide_up(width_, tile_.width()), scratch(at_.query_sums),
                              at_.row_stride, 0});
  }

  void for_panels(Value queries, const std::function<void(Value)>& body) {
    builder_.loop(0, queries, tile_.width(), body);
  }

  // Combines `step(key, index)` over the keys, for a panel of queries.
  Value over_keys(Value keys, double start, const std::function<Value(Value, Value, Value)>& step) {
    const Variable total(filled(start, tile_.width()));
    builder_.loop(keys, [&](Value j) { total.set(step(total.get(), j, j * block_)); });
    return total.get();
  }

  // The same for a sum, in short runs: the slopes less their mean nearly cancel, which magnifies its error.
  Value sum_over_keys(Value keys, const std::function<Value(Value, Value)>& add) {
    constexpr int run = 32;
    const Variable total(filled(0, tile_.width()));
    builder_.loop(0, keys, run, [&](Value first) {
      const Value part = over_keys(min(keys - first, run), 0,
                                   [&](Value sum, Value, Value at) { return add(sum, first * block_ + at); });
      total.set(total.get() + part);
    });
    return total.get();
  }

  void take_softmax(Value column, Value first_query, Value keys) {
    const int width = tile_.width();
    const Value weights = advance(scratch(at_.weights), column);
    const Value largest = over_keys(keys, minus_infinity, [&](Value maximum, Value j, Value at) {
      Value score = load(weights, at, width) * scale_;
      if (has_mask_) score = with_mask(score, load(scratch(at_.slopes), column + at, width));
      if (causal_) score = with_causal_mask(score, first_key_ + j - keys_seen_by(first_query));
      store(weights, at, score);
      return max(score, maximum);
    });
    const Value shift = statistic(shift_of_scores, first_query, [&] { return finite_or_zero(largest); });
    const Value total = sum_over_keys(keys, [&](Value sum, Value at) {
      const Value weight = kernel::math::exp_nonpositive(load(weights, at, width) - shift);
      store(weights, at, weight);
      return sum + weight;
    });
    const Value factor = statistic(factor_of_weights, first_query, [&] { return reciprocal_or_zero(total); });
    builder_.loop(keys,
                  [&](Value j) { store(weights, j * block_, load(weights, j * block_, width) * factor); });
  }

  // From the weights' gradients to those of the unscaled scores.
  void pull_softmax(Value column, Value first_query, Value keys) {
    const int width = tile_.width();
    const Value weights = advance(scratch(at_.weights), column);
    const Value slopes = advance(scratch(at_.slopes), column);
    const Value mean = statistic(mean_of_slopes, first_query, [&] {
      return sum_over_keys(keys, [&](Value sum, Value at) {
        return fma(load(weights, at, width), load(slopes, at, width), sum);
      });
    });
    builder_.loop(0, keys * block_, block_, [&](Value at) {
      store(slopes, at, load(weights, at, width) * scale_ * (load(slopes, at, width) - mean));
    });
  }

  Variant variant_;
  int block_;
  OperandView cotangent_;
  Value width_;
  Scratch<Value> at_;
  Routine multiply_;
  std::vector<Value> task_;
  Value first_key_, own_keys_;
};

}  // namespace

Lowering lower_attention_backward(const Fusion& fusion, const Target& target, int threads) {
  using Input = AttentionTemplate::Input;
  const Heavy& heavy = *fusion.form.heavy;
  const OperandSizes q(fusion, Input::query);
  const auto is_unit = [&](int place) { return OperandSizes(fusion, place).stride(3) == 1; };
  Variant variant{is_unit(Input::query), is_unit(Input::key), is_unit(Input::value),
                  is_unit(static_cast<int>(heavy.operands.size()) - 1),
                  heavy.attributes[1] != 0
                      ? AttentionTemplate::layout_by_queries(OperandSizes(fusion, Input::mask))
                      : Contiguous::depth};
  const DType wide = product_type(heavy.dtype);
  const Tile tile = register_tile(wide, target);
  const std::int64_t heads = q.extent(0) * q.extent(1);
  const std::int64_t keys = OperandSizes(fusion, Input::key).extent(2);
  const auto launch = [&](Phase phase, std::int64_t length, std::int64_t part) {
    variant.phase = phase;
    return KernelLaunch{
        detail::text("attention backward ", variant.q, variant.k, variant.v, variant.cotangent,
                     static_cast<int>(variant.mask), static_cast<int>(phase)),
        [&target, variant](const Form& form) { return AttentionBackward(form, target, variant).emit(); },
        {ceil_divide(length, part), part},
        heads * ceil_divide(length, part),
        Scratch<std::int64_t>(wide, tile, keys, q.extent(3), 0).bytes};
  };
  // Two launches make seven products where one makes five.
  const std::int64_t wanted = task_count(heads * q.extent(2) * keys * q.extent(3), threads);
  const std::int64_t workers = std::min<std::int64_t>(wanted, threads);
  const int block = block_queries(tile);
  const std::int64_t blocks = ceil_divide(q.extent(2), block);
  if (blocks == 1 || 5 * ceil_divide(heads, workers) * workers <= 8 * heads)
    return {{launch(Phase::whole, 1, 1)}};
  const std::int64_t parts = ceil_divide(wanted, heads);
  return {{launch(Phase::queries, blocks, ceil_divide(blocks, parts)),
           launch(Phase::keys, keys, round_up(ceil_divide(keys, parts), std::int64_t{4} * tile.rows))},
          {heads * 3 * blocks * block * wide.size_in_bytes()}};
}

}  // namespace frit::lower::cpu
