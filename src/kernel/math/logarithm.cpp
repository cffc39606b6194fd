#include "kernel/math/logarithm.hpp"

#include <cmath>
#include <numbers>

#include "kernel/math/coefficients.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {
namespace {

constexpr Constant log10_2 = {0x1.34413509f79ffp-2, -0x1.9dc1da994fd21p-59};
constexpr Constant log10_e = {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
constexpr Constant two_thirds = {0x1.5555555555555p-1, 0x1.5555555555555p-55};

/// x = 2^exponent (1 + fraction), where 1 + fraction is between sqrt(1/2) and sqrt(2).
struct Reduced {
  Value exponent;
  Value fraction;
};

Reduced reduce_normal(Value x) {
  const Format format(x);
  const std::uint64_t least = format.bits_of(std::numbers::sqrt2 / 2);
  const Value shifted = to_bits(x) + (format.bits_of(1) - least);
  // Through the bits, since few machines convert vectors of 64-bit integers.
  const Value exponent = from_bits((shifted >> format.fraction_bits) | format.bits_of(format.rounder));
  return {exponent - (format.rounder + format.bias), from_bits((shifted & format.fraction_mask) + least) - 1};
}

Reduced reduce(Value x) {
  const Format format(x);
  const Value subnormal = x < format.min_normal;
  const Reduced scaled = reduce_normal(select(subnormal, x * std::ldexp(1.0, format.fraction_bits), x));
  return {scaled.exponent - select(subnormal, constant_like(x, format.fraction_bits), 0), scaled.fraction};
}

/// log(1 + f) - f. With s = f / (2 + f) the logarithm is odd in s, and its first term 2 s is f - s f.
Value log_tail(Value f) {
  const Value s = f / (f + 2);
  const Value square = s * s;
  return s * fma(square, polynomial(square, coefficients::log), -f);
}

/// `result` where x is positive and finite, and elsewhere what every logarithm of x is.
Value with_special_values(Value x, Value result) {
  return select(x > 0, select(x < infinity, result, x),
                select(x == 0, constant_like(x, -infinity), not_a_number));
}

}  // namespace

Value log(Value x) {
  const auto [exponent, fraction] = reduce(x);
  return with_special_values(x, fma(exponent, ln2.high, fraction + log_tail(fraction)));
}

Value log1p(Value x) {
  const Value sum = x + 1;
  const auto [exponent, fraction] = reduce_normal(sum);
  const Value lost = (x - (sum - 1)) / sum;
  const Value result = fma(exponent, ln2.high, fraction + (log_tail(fraction) + lost));
  return select(x == 0, x, with_special_values(sum, result));
}

Value log2(Value x) {
  const auto [exponent, fraction] = reduce(x);
  return with_special_values(x, exponent + fma(fraction, log2_e.high, log_tail(fraction) * log2_e.high));
}

Value log10(Value x) {
  const auto [exponent, fraction] = reduce(x);
  // The constants' low parts make powers of ten come out exact.
  const Constant per_exponent = log10_2.in(Format(x));
  const Constant scale = log10_e.in(Format(x));
  const Value low =
      fma(exponent, per_exponent.low, fma(fraction, scale.low, log_tail(fraction) * scale.high));
  return with_special_values(x, fma(exponent, per_exponent.high, fma(fraction, scale.high, low)));
}

Pair precise_log(Value x, Fma kind) {
  const Format format(x);
  const auto [exponent, f] = reduce(x);

  const Pair divisor = exact_ordered_sum(constant_like(x, 2), f);
  const Value reciprocal = 1 / divisor.high;
  const Value s = f * reciprocal;
  const Value s_low = fma(-s, divisor.low, cancel(-s, divisor.high, f, kind)) * reciprocal;

  // The series is 2 s + 2 s^3 / 3 + ..., of which the first two terms need the extra precision.
  const Pair square = exact_product(s, s, kind);
  const Pair cube = exact_product(square.high, s, kind);
  const Constant factor = two_thirds.in(format);
  const Pair cubic = exact_product(cube.high, factor.high, kind);
  const Value higher = fma(square.high, polynomial(square.high, coefficients::precise_log), factor.low);
  Value low = fma(fma(square.low, s, cube.low), factor.high, cubic.low);
  low = fma(s_low + s_low, fma(square.high, square.high, square.high) + 1, low);
  low = fma(cube.high, higher, low);

  const Pair series = exact_ordered_sum(s + s, cubic.high);
  const Pair whole = exact_product(exponent, ln2.in(format).high, kind);
  const Pair sum = exact_ordered_sum(whole.high, series.high);
  low = low + (series.low + (sum.low + fma(exponent, ln2.in(format).low, whole.low)));
  const Pair result = exact_ordered_sum(sum.high, low);
  return {select(x == 0, -infinity, select(x < infinity, result.high, x)), result.low};
}

}  // namespace frit::kernel::math
