#pragma once

#include <limits>

#include "lower/cpu/routines.hpp"
#include "lower/cpu/template.hpp"

namespace frit::lower::cpu {

/// What the templates of attention and of its gradient share. Their scores have queries across the lanes.
class AttentionTemplate : public Template {
 public:
  enum Input : std::uint8_t { query, key, value, scale, mask };

  AttentionTemplate(const Form& form, const Target& target)
      : Template(form, target),
        wide_(product_type(form.heavy->dtype)),
        tile_(register_tile(wide_, target)),
        causal_(form.heavy->attributes[0] != 0),
        has_mask_(form.heavy->attributes[1] != 0),
        q_(operand(query)),
        k_(operand(key)),
        v_(operand(value)),
        scale_(scalar_operand(0)),
        length_(form.heavy->attributes[2] != 0 ? scalar_operand(1) : k_.extent(2)) {}

  /// Of a [.., queries, depth] operand, seen as [depth, queries].
  static Contiguous layout_by_queries(const OperandSizes& operand) {
    return operand.stride(3) == 1 ? Contiguous::depth : contiguous_axis(0, operand.stride(2));
  }

 protected:
  static constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

  Value scratch(Value offset) { return builder_.scratch(wide_, offset); }
  Value filled(double number, int lanes) { return splat(builder_.constant(wide_, number), lanes); }

  /// How many keys a query sees. It may be negative.
  Value keys_seen_by(Value query_number) const {
    return causal_ ? min(query_number + 1 + length_ - q_.extent(2), length_) : length_;
  }

  Value with_mask(Value score, Value mask_value) {
    return operand(mask).dtype().is_bool() ? select(mask_value != 0, score, minus_infinity)
                                           : score + mask_value;
  }
  /// One key's `score` for a panel of queries. `beyond` is its number less the count of keys that the first
  /// one sees.
  Value with_causal_mask(Value score, Value beyond) {
    return select(builder_.lane_index(int32, score.lanes()) > convert(beyond, int32), score, minus_infinity);
  }

  // A row whose scores are all minus infinity must give weights of 0.
  static Value finite_or_zero(Value maximum) { return select(maximum == minus_infinity, 0, maximum); }
  static Value reciprocal_or_zero(Value sum) { return select(sum == 0, 0, 1 / sum); }

  void scale_elements(Value elements, Value count, int lanes, Value factor) {
    builder_.loop(0, count, lanes,
                  [&](Value at) { store(elements, at, load(elements, at, lanes) * factor); });
  }

  DType wide_;
  Tile tile_;
  bool causal_, has_mask_;
  OperandView q_, k_, v_;
  Value scale_, length_;
};

}  // namespace frit::lower::cpu
