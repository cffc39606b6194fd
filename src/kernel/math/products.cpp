#include "kernel/math/products.hpp"

#include "kernel/elements/narrow_floats.hpp"

namespace frit::kernel::math {
namespace {

/// `x` as two numbers of half its bits. Masks make them, since a shader compiler may simplify Veltkamp's
/// arithmetic away. Rounding lets the low part's sign stand for a bit, which f64's odd number of them needs.
Pair halves(Value x, bool rounds) {
  const std::uint64_t unit = std::uint64_t{1} << (Format(x).fraction_bits / 2 + 1);
  const Value high = from_bits((to_bits(x) + (rounds ? unit / 2 : 0)) & ~(unit - 1));
  return {high, x - high};
}

/// 2^`exponent`, which must be a normal number.
Value power_of_two(Value exponent, const Format& format) {
  return from_bits(convert(exponent + format.bias, format.word) << format.fraction_bits);
}

/// Boldo and Melquiond's fma: the low parts are summed to odd, so that the last sum is the only true
/// rounding. The operands are scaled to near 1 first, where no part overflows or underflows.
Value emulated_fma(Value a, Value b, Value c) {
  const Format format(a);
  const int digits = format.fraction_bits + 1;
  const Normalized first = normalize(a);
  const Normalized second = normalize(b);
  const Normalized third = normalize(c);
  const Value exponent = first.exponent + second.exponent;
  const Value lead = third.exponent - exponent;
  // Beyond these bounds only the sign of the smaller term counts, or nothing of it.
  const int least_lead = -2 * digits - 2;
  const int most_lead = digits + 2;
  const Value addend = third.fraction * power_of_two(min(max(lead, least_lead), most_lead), format);

  const Pair product = exact_product(first.fraction, second.fraction, Fma::may_round_twice);
  const Pair top = exact_sum(addend, product.high);
  const Pair rest = exact_sum(top.low, product.low);
  const Value sum = top.high + round_to_odd(rest.high, rest.low);
  const Value scale = min(max(exponent, 2 - 2 * format.bias), 2 * format.bias - 2);
  const Value result = sum * power_of_two(scale >> 1, format) * power_of_two(scale - (scale >> 1), format);

  const Value with_product =
      select(is_ordinary(c), select(lead > most_lead, c, result), select(c == 0, a * b, c));
  return select(is_ordinary(a) & is_ordinary(b), with_product, a * b + c);
}

}  // namespace

// Dekker's product.
Pair exact_product(Value a, const Operand& b, Fma kind) {
  const Value product = a * b;
  if (kind == Fma::rounds_once) return {product, fma(a, b, -product)};
  const Pair x = halves(a, true);
  const Pair y = halves(b.as(a.builder(), a.dtype()), false);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

Value cancel(Value a, const Operand& b, Value c, Fma kind) {
  if (kind == Fma::rounds_once) return fma(a, b, c);
  const Pair product = exact_product(a, b, kind);
  return c + product.high + product.low;
}

Value add_small(Value a, const Operand& b, Value c, Fma kind) {
  if (kind == Fma::rounds_once) return fma(a, b, c);
  const Pair product = exact_product(a, b, kind);
  return product.high + (product.low + c);
}

Normalized normalize(Value x) {
  const Format format(x);
  const Value is_subnormal = (to_bits(x) & format.exponent_mask) == 0;
  const Value bits =
      select(is_subnormal, to_bits(convert(to_bits(x) & format.fraction_mask, format.real)), to_bits(x));
  const Value field = convert((bits & format.exponent_mask) >> format.fraction_bits, int32);
  return {from_bits((bits & format.fraction_mask) | format.bits_of(1) | sign_bit(x)),
          select(is_subnormal, field - (format.bias + format.fraction_bits - 1), field) - format.bias};
}

Value is_ordinary(Value x) {
  const Format format(x);
  return (to_bits(x) & (format.sign_mask - 1)) - 1 < format.exponent_mask - 1;
}

Value exact_fma(Value a, Value b, Value c, Fma kind) {
  return kind == Fma::rounds_once ? fma(a, b, c) : emulated_fma(a, b, c);
}

}  // namespace frit::kernel::math
