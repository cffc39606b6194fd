#include <array>
#include <numbers>
#include <vector>

#include "kernel/math/coefficients.hpp"
#include "kernel/math/products.hpp"

namespace frit::kernel::math {
namespace {

/// Numbers that sum to pi / 2.
constexpr std::array half_pi_f32 = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr std::array half_pi_f64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};

/// x = quadrant pi / 2 + rest, where only the two low bits of the integer `quadrant` mean anything.
struct Reduced {
  Value quadrant;
  Value rest;
};

Value modulo_four(Value x) { return fma(round(x * 0.25), -4, x); }

/// x = integer 2^k, and the parts of 2^k 2 / pi modulo 4: the bits left out only add whole turns.
struct Factors {
  Value integer;
  std::array<Value, 4> parts;
};

Factors look_up_factors(Value x) {
  const Format format(x);
  const int stride = format.pick(8, 32);
  std::vector<std::int64_t> bits;
  for (const double part : format.pick(coefficients::two_over_pi.f32, coefficients::two_over_pi.f64)) {
    bits.push_back(static_cast<std::int64_t>(format.bits_of(part)));
  }
  const Value table = x.builder().table(format.real, std::move(bits));

  // Row j serves numbers whose last bit is worth 2^(stride (j - 1)) or more.
  const int first_exponent = format.bias + format.fraction_bits - stride;
  const Value row = (max(to_bits(x) >> format.fraction_bits, first_exponent) - first_exponent) / stride;
  Factors factors{x * from_bits((format.bias + stride - row * stride) << format.fraction_bits)};
  const Value start = convert(row * factors.parts.size(), int64);
  for (std::size_t i = 0; i < factors.parts.size(); ++i) factors.parts[i] = gather(advance(table, i), start);
  return factors;
}

/// Payne and Hanek's reduction, in floats: exact products, from which whole turns are dropped as they are
/// summed.
Reduced reduce_huge(Value x, Fma kind) {
  const Format format(x);
  const auto [integer, parts] = look_up_factors(x);
  const Pair first = exact_product(integer, parts[0], kind);
  const Pair second = exact_product(integer, parts[1], kind);
  const Pair third = exact_product(integer, parts[2], kind);

  const Pair middle = exact_sum(first.low, second.high);
  const Pair top = exact_sum(modulo_four(first.high), modulo_four(middle.high));
  const Value rounded = top.high + format.rounder;

  Pair turns = {top.high - (rounded - format.rounder), fma(integer, parts[3], third.low)};
  for (const Value term : {top.low, middle.low, second.low, third.high}) {
    const Pair sum = exact_sum(turns.high, term);
    turns = {sum.high, turns.low + sum.low};
  }
  const auto half_pi = format.pick(half_pi_f32, half_pi_f64);
  const Value tail = fma(turns.high, half_pi[1], turns.low * half_pi[0]);
  return {to_bits(rounded), add_small(turns.high, half_pi[0], tail, kind)};
}

/// x - n pi / 2.
Value subtract_multiple(Value x, Value n, const std::array<double, 3>& half_pi, Fma kind) {
  const Value first = cancel(n, -half_pi[0], x, kind);
  if (kind == Fma::rounds_once) return fma(n, -half_pi[2], fma(n, -half_pi[1], first));
  // The small terms are summed apart, so that the rest is rounded only once.
  const Pair second = exact_product(n, -half_pi[1], kind);
  const Pair sum = exact_ordered_sum(first, second.high);
  return sum.high + (sum.low + fma(n, -half_pi[2], second.low));
}

/// For x >= 0.
Reduced reduce(Value x, Fma kind) {
  const Format format(x);
  const Value rounded = fma(x, 2 / std::numbers::pi, format.rounder);
  const Value n = rounded - format.rounder;
  const auto half_pi = format.pick(half_pi_f32, half_pi_f64);
  const Value near_rest = subtract_multiple(x, n, half_pi, kind);

  const Variable quadrant(to_bits(rounded));
  const Variable rest(near_rest);
  const Value is_huge = x > format.pick(0x1p17, 0x1p44);
  x.builder().branch(any(is_huge), [&] {
    const Reduced huge = reduce_huge(x, kind);
    quadrant.set(select(is_huge, huge.quadrant, to_bits(rounded)));
    rest.set(select(is_huge, huge.rest, near_rest));
  });
  return {quadrant.get(), rest.get()};
}

Value small_sin(Value x) { return fma(x * (x * x), polynomial(x * x, coefficients::sin), x); }

Value small_cos(Value x) { return fma(x * x, polynomial(x * x, coefficients::cos), 1); }

/// Bit `position` of `bits`, moved to the sign's place.
Value bit_as_sign(Value bits, int position) { return bits >> position << (bits.dtype().size_in_bits() - 1); }

Value sin_of(const Reduced& x) {
  return flip_sign(select((x.quadrant & 1) == 0, small_sin(x.rest), small_cos(x.rest)),
                   bit_as_sign(x.quadrant, 1));
}

}  // namespace

Value sin(Value x, Fma kind) { return flip_sign(sin_of(reduce(abs(x), kind)), sign_bit(x)); }

Value cos(Value x, Fma kind) {
  const auto [quadrant, rest] = reduce(abs(x), kind);
  return sin_of({quadrant + 1, rest});
}

Value tan(Value x, Fma kind) {
  const auto [quadrant, rest] = reduce(abs(x), kind);
  const Value is_even = (quadrant & 1) == 0;
  const Value sine = small_sin(rest);
  const Value cosine = small_cos(rest);
  const Value ratio = select(is_even, sine, cosine) / select(is_even, cosine, sine);
  return flip_sign(ratio, sign_bit(x) ^ bit_as_sign(quadrant, 0));
}

}  // namespace frit::kernel::math
