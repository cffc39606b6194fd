#include "kernel/math/exponential.hpp"
#include "kernel/math/logarithm.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {

Value pow(Value x, Value y, Fma kind) {
  const Value base = abs(x);
  const Pair logarithm = precise_log(base, kind);
  const Pair product = exact_product(logarithm.high, y, kind);
  const Value power = precise_exp({product.high, fma(logarithm.low, y, product.low)});
  const Value magnitude = select((y == 0) | (base == 1), 1, power);

  const Value is_integer = floor(y) == y;
  const Value is_odd = is_integer & (floor(y * 0.5) * 2 != y);
  const Value is_undefined = ~is_integer & (x < 0) & (x > -infinity);
  return select(is_undefined, not_a_number, select(is_odd, flip_sign(magnitude, sign_bit(x)), magnitude));
}

Value hypot(Value x, Value y) {
  const Format format(x);
  // Past `limit` either way, a square could overflow or lose bits.
  const double limit = format.pick(0x1p50, 0x1p500);
  const double factor = format.pick(0x1p100, 0x1p700);
  const Value larger = max(abs(x), abs(y));
  const Value smaller = select(abs(x) > abs(y), y, x);
  const auto scale_by = [&](double if_large) {
    return select(larger > limit, if_large, select(larger < 1 / limit, 1 / if_large, constant_like(x, 1)));
  };
  const Value a = larger * scale_by(1 / factor);
  const Value b = smaller * scale_by(1 / factor);
  return select((abs(x) == infinity) | (abs(y) == infinity), infinity,
                sqrt(fma(a, a, b * b)) * scale_by(factor));
}

}  // namespace frit::kernel::math
