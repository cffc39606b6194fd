#include <cmath>

#include "kernel/math/products.hpp"

namespace frit::kernel::math {
namespace {

/// a - quotient b, which must be a float.
Value take_off(Value a, Value quotient, Value b, Fma kind) {
  if (kind == Fma::rounds_once) return fma(-quotient, b, a);
  // The parts of the product must neither overflow nor be flushed to zero.
  const auto scale = [&](double if_large, double if_small) {
    return select(b > 1, constant_like(b, if_large), if_small);
  };
  return cancel(-quotient, b * scale(0.5, 0x1p64), a * scale(0.5, 0x1p64), kind) * scale(2, 0x1p-64);
}

/// a modulo b for positive numbers, which is exact while the quotient's integer part fits a float.
Value short_modulo(Value a, Value b, Fma kind) {
  const Value rest = take_off(a, trunc(a / b), b, kind);
  // The quotient may have rounded up to an integer.
  return select(rest < 0, rest + b, rest);
}

/// Long division: takes multiples of b off a, nearly a float's worth of bits at a time.
Value long_modulo(Value a, Value b, Fma kind) {
  const Format format(a);
  const int step = format.fraction_bits - 1;
  const Value normal = select(b < format.min_normal, b * std::ldexp(1.0, format.fraction_bits), b);
  const Value fraction = to_bits(normal) & format.fraction_mask;
  const Variable rest(a);
  a.builder().loop((2 * format.bias + format.fraction_bits) / step + 1, [&](Value) {
    const Value current = rest.get();
    const Value aligned = from_bits((to_bits(current) & format.exponent_mask) | fraction);
    rest.set(short_modulo(current, max(aligned * std::ldexp(1.0, -step), b), kind));
  });
  return rest.get();
}

/// C's fmod: exact, with the sign of x.
Value truncated_remainder(Value x, Value y, Fma kind) {
  const Value b = abs(y);
  const Value is_long = abs(x) / b > std::ldexp(1.0, Format(x).fraction_bits);
  const Value a = splat(abs(x), is_long.lanes());
  const Variable shortened(a);
  x.builder().branch(any(is_long), [&] { shortened.set(select(is_long, long_modulo(a, b, kind), a)); });
  return flip_sign(select(a < b, a, short_modulo(shortened.get(), b, kind)), sign_bit(x));
}

/// Whether a truncated remainder lies on the other side of zero from the divisor.
Value has_wrong_sign(Value rest, Value y) { return flip_sign(rest, sign_bit(y)) < 0; }

}  // namespace

Value remainder(Value x, Value y, Fma kind) {
  const Value rest = truncated_remainder(x, y, kind);
  return copysign(select(has_wrong_sign(rest, y), rest + y, rest), y);
}

Value floor_divide(Value x, Value y, Fma kind) {
  const Value rest = truncated_remainder(x, y, kind);
  const Value truncated = (x - rest) / y;
  const Value quotient = select(has_wrong_sign(rest, y), truncated - 1, truncated);
  // The quotient is an integer but for rounding. Like NumPy, take halves down.
  const Value below = floor(quotient);
  const Value nearest = select(quotient - below > 0.5, below + 1, below);
  const Value is_special = (y == 0) | (abs(x) == infinity) | (abs(y) == infinity);
  return select(is_special, x / y, copysign(nearest, x / y));
}

}  // namespace frit::kernel::math
