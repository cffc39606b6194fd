#include "kernel/math/exponential.hpp"

#include <cmath>

#include "kernel/math/coefficients.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {
namespace {

/// x = n log(2) + rest, so that exp(x) = 2^n exp(rest).
struct Reduced {
  Value n;
  Value biased;  ///< An integer whose low bits are n plus the bias that was asked for.
  Value rest;    ///< Exact, but for the low part of log(2), which is still to be taken off.
};

/// log(2), with a high part so short that its product with any n is exact even without an fma.
Constant split_ln2(const Format& format) {
  const double high = format.pick(0x1.62e4p-1, 0x1.62e42fefa38p-1);
  return {high, ln2.high - high + ln2.low};
}

Reduced reduce(Value x, int bias, double high_ln2) {
  const Format format(x);
  const Value sum = fma(x, log2_e.high, format.rounder + bias);
  const Value n = sum - (format.rounder + bias);
  return {n, to_bits(sum), fma(n, -high_ln2, x)};
}

Reduced reduce(Value x, int bias) { return reduce(x, bias, split_ln2(Format(x)).high); }

Value whole_rest(const Reduced& x) { return fma(x.n, -split_ln2(Format(x.n)).low, x.rest); }

/// exp has long been 0 or infinite at this magnitude, and half of n is still a normal exponent.
double exp_limit(const Format& format) { return format.pick(128.0, 1024.0); }

/// 2^n as two factors, since one cannot reach the subnormals or overflow. `biased` has twice the format's
/// bias.
std::pair<Value, Value> split_power(Value biased, const Format& format) {
  const Value first = (biased << (format.fraction_bits - 1)) & format.exponent_mask;
  return {from_bits(first), from_bits((biased << format.fraction_bits) - first)};
}

}  // namespace

Value scaled_exp(Value x, int shift) {
  const Format format(x);
  const Reduced reduced = reduce(clamp(x, -exp_limit(format), exp_limit(format)), 2 * format.bias + shift);
  const Value rest = whole_rest(reduced);
  const auto [first, second] = split_power(reduced.biased, format);
  return fma(rest * first, polynomial(rest, coefficients::exp), first) * second;
}

Value exp(Value x) { return scaled_exp(x, 0); }

Value exp_at_most_one(Value x) {
  const Format format(x);
  // Nothing overflows, so the second factor of 2^n can be a constant.
  const int raised = (format.bias + 1) / 2;
  const Reduced reduced = reduce(max(-exp_limit(format), x), format.bias + raised);
  const Value rest = whole_rest(reduced);
  const Value power = from_bits(reduced.biased << format.fraction_bits);
  return fma(rest * power, polynomial(rest, coefficients::exp), power) * std::ldexp(1.0, -raised);
}

Value precise_exp(Pair x) {
  const Format format(x.high);
  const Value high = clamp(x.high, -exp_limit(format), exp_limit(format));
  const Reduced reduced = reduce(high, 2 * format.bias);
  const Value low = fma(reduced.n, -split_ln2(format).low, select(high == x.high, x.low, 0));
  const Value rest = reduced.rest + low;
  const Pair head = exact_ordered_sum(constant_like(rest, 1), reduced.rest);
  const Value tail = head.low + fma(rest * rest, polynomial(rest, coefficients::expm1), low);
  const auto [first, second] = split_power(reduced.biased, format);
  return (head.high + tail) * first * second;
}

Value exp_nonpositive(Value x) {
  const Format format(x);
  // At the bound the biased exponent is 0, which makes the power 0.
  const Reduced reduced =
      reduce(max(-format.bias * ln2.high, x), format.bias, format.pick(ln2.high, split_ln2(format).high));
  const Value power = from_bits(reduced.biased << format.fraction_bits);
  const Value rest = format.real == float32 ? reduced.rest : whole_rest(reduced);
  return fma(rest, polynomial(rest, coefficients::exp), 1) * power;
}

Value expm1(Value x) {
  const Format format(x);
  // Half the result is computed, since 2^n may overflow where the result does not.
  const Reduced reduced = reduce(clamp(x, -64, format.pick(89.0, 710.0)), format.bias - 1);
  const Value half_power = from_bits(reduced.biased << format.fraction_bits);
  const Value rest = whole_rest(reduced);
  const Value small = fma(rest * rest, polynomial(rest, coefficients::expm1), rest);
  const Value half = fma(half_power, small, half_power - 0.5);
  return select(abs(x) < 0x1p-60, x, half + half);
}

}  // namespace frit::kernel::math
