#include "kernel/math/coefficients.hpp"
#include "kernel/math/exponential.hpp"
#include "kernel/math/math.hpp"

namespace frit::kernel::math {
namespace {

/// log1p(`moderate`), or log(2 x) where x is so large that asinh and acosh have become that.
Value inverse_by_log(Value x, Value moderate) {
  const Value is_large = x > 0x1p30;
  return log1p(select(is_large, x - 1, moderate)) + select(is_large, constant_like(x, ln2.high), 0);
}

}  // namespace

Value sinh(Value x) {
  const Value a = abs(x);
  const Value small = fma(a * (a * a), polynomial(a * a, coefficients::sinh), a);
  const Value half = scaled_exp(a, -1);
  return flip_sign(select(a < 1, small, half - 0.25 / half), sign_bit(x));
}

Value cosh(Value x) {
  const Value half = scaled_exp(abs(x), -1);
  return half + 0.25 / half;
}

// With x = n log(2) / 2 + r, the addition theorem joins tanh(r) and tanh(n log(2) / 2) = (2^n - 1) / (2^n +
// 1). Unlike a single rational function, this is exactly odd without handling the sign, and never passes 1.
Value tanh(Value x) {
  const Format format(x);
  const Value bounded = clamp(x, -20, 20);
  const Value biased = fma(bounded, 2 * log2_e.high, format.rounder + format.bias);
  const Value r = fma(biased - (format.rounder + format.bias), -ln2.high / 2, bounded);
  const Value small = r * fma(r * r, polynomial(r * r, coefficients::tanh), 1);
  const Value power = from_bits(to_bits(biased) << format.fraction_bits);
  // Negated, so that for n = 0 it is -0, which keeps the sign of a zero.
  const Value below = -(1 - power);
  const Value above = power + 1;
  return fma(small, above, below) / fma(small, below, above);
}

Value asinh(Value x) {
  const Value a = abs(x);
  return flip_sign(inverse_by_log(a, fma(a, a / (1 + sqrt(fma(a, a, 1))), a)), sign_bit(x));
}

Value acosh(Value x) {
  const Value excess = x - 1;
  return select(x < 1, not_a_number, inverse_by_log(x, excess + sqrt(fma(excess, excess, excess + excess))));
}

Value atanh(Value x) {
  const Value a = abs(x);
  const Value twice = a + a;
  // Both are 2 a / (1 - a); the first rounds less where 1 - a is inexact.
  const Value is_small = a < 0.5;
  const Value ratio = select(is_small, twice * a, twice) / (1 - a) + select(is_small, twice, 0);
  return flip_sign(0.5 * log1p(ratio), sign_bit(x));
}

}  // namespace frit::kernel::math
