#include "kernel/exact_division.hpp"

#include "kernel/math/products.hpp"
#include "kernel/relaxed.hpp"
#include "kernel/rewriter.hpp"

namespace frit::kernel {
namespace {

using math::is_ordinary;
using math::Normalized;

// The device's estimate becomes an integer of 25 bits, one more than f32 has. What it leaves over is small,
// so 32-bit arithmetic gives that exactly although the products wrap.
constexpr int point = 24;

/// `number` 2^`point`.
Value to_fixed(Value number) { return convert(number * 0x1p24F, int32); }

Value nearest_ratio(Value a, Value b) {
  return convert(round(convert(a, float32) / convert(b, float32)), int32);
}

/// The f32 nearest to (`digits` + a part of 1 with the sign of `rest`) 2^(`exponent` - `point`), which is at
/// least 2^`exponent` and below twice that.
Value nearest_float(Value digits, Value rest, Value exponent) {
  const math::Format format(float32);
  const Value field = min(exponent + format.bias, 2 * format.bias + 1);
  // Twice the number, rounded to odd.
  const Value odd = select(rest == 0, digits * 2, select(rest < 0, digits * 2 - 1, digits * 2 + 1));
  const Value dropped = min(max(1 - field, 0), point + 1) + 2;
  const Value rounded = (odd + ((1 << (dropped - 1)) - 1) + ((odd >> dropped) & 1)) >> dropped;
  // The leading bit adds one to the field.
  const Value bits = bitcast((max(field - 1, 0) << format.fraction_bits) + rounded, uint32);
  return math::from_bits(min(bits, format.exponent_mask));
}

/// What stands for `x` where another operand is zero, infinite or NaN. It is never subnormal.
Value tamed(Value x, const Normalized& parts) { return select(is_ordinary(x), parts.fraction, x); }

Value exact_quotient(Value a, Value b) {
  const Normalized top = math::normalize(a);
  const Normalized bottom = math::normalize(b);
  const Value is_less = abs(top.fraction) < abs(bottom.fraction);
  const Value estimate = tamed(a, top) / tamed(b, bottom);
  const Value dividend = to_fixed(abs(top.fraction)) << convert(is_less, int32);
  const Value divisor = to_fixed(abs(bottom.fraction));
  const auto rest_of = [&](Value digits) { return (dividend << point) - digits * divisor; };
  const Value rough = to_fixed(abs(select(is_less, estimate * 2, estimate)));
  const Value digits = rough + nearest_ratio(rest_of(rough), divisor);
  const Value magnitude =
      nearest_float(digits, rest_of(digits), top.exponent - bottom.exponent - convert(is_less, int32));
  return select(is_ordinary(a) & is_ordinary(b), math::flip_sign(magnitude, math::sign_bit(estimate)),
                estimate);
}

Value exact_root(Value x) {
  const Normalized parts = math::normalize(x);
  const Value square = select((parts.exponent & 1) == 0, tamed(x, parts), tamed(x, parts) * 2);
  const Value estimate = sqrt(square);
  const Value wide = to_fixed(square) << point;
  const Value rough = to_fixed(estimate);
  const Value digits = rough + nearest_ratio(wide - rough * rough, rough * 2);
  return select(is_ordinary(x) & (square > 0),
                nearest_float(digits, wide - digits * digits, parts.exponent >> 1), estimate);
}

class DivisionRounder final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(Id id) override {
    const Instruction& it = old(id);
    if (it.type.element == float32 && it.opcode == Opcode::divide && it.immediate != relaxed_precision) {
      bind(id, exact_quotient(operand(id, 0), operand(id, 1)));
    } else if (it.type.element == float32 && it.opcode == Opcode::sqrt) {
      bind(id, exact_root(operand(id, 0)));
    } else {
      copy(id);
    }
  }
};

}  // namespace

Kernel round_divisions(const Kernel& kernel) { return DivisionRounder(kernel).run(); }

}  // namespace frit::kernel
