#include "kernel/math/support.hpp"

#include <bit>
#include <cmath>

#include "kernel/math/math.hpp"

namespace frit::kernel::math {

Format::Format(DType dtype)
    : real(dtype),
      word(pick(uint32, uint64)),
      fraction_bits(dtype.facts().digits - 1),
      bias(1 - dtype.facts().min_exponent),
      sign_mask(std::uint64_t{1} << (dtype.size_in_bits() - 1)),
      fraction_mask((std::uint64_t{1} << fraction_bits) - 1),
      exponent_mask(sign_mask - 1 - fraction_mask),
      min_normal(std::ldexp(1.0, 1 - bias)),
      rounder(std::ldexp(1.5, fraction_bits)) {}

std::uint64_t Format::bits_of(double number) const {
  return pick<std::uint64_t>(std::bit_cast<std::uint32_t>(static_cast<float>(number)),
                             std::bit_cast<std::uint64_t>(number));
}

Value constant_like(Value like, const Operand& number) {
  return like.builder().constant(like.dtype(), number);
}

Value to_bits(Value x) { return bitcast(x, Format(x).word); }

Value from_bits(Value bits) { return bitcast(bits, bits.dtype() == uint32 ? float32 : float64); }

Value sign_bit(Value x) { return to_bits(x) & Format(x).sign_mask; }

Value flip_sign(Value x, Value sign) { return from_bits(to_bits(x) ^ sign); }

Value copysign(Value magnitude, Value sign) { return flip_sign(abs(magnitude), sign_bit(sign)); }

Value is_nan(Value x) { return x != x; }  // NOLINT(misc-redundant-expression)

Value clamp(Value x, double low, double high) { return min(high, max(low, x)); }

Value polynomial(Value x, const Numbers& coefficients) {
  const std::span<const double> terms = Format(x).pick(coefficients.f32, coefficients.f64);
  Value sum = constant_like(x, terms.back());
  for (auto term = terms.rbegin() + 1; term != terms.rend(); ++term) sum = fma(sum, x, *term);
  return sum;
}

Pair exact_sum(Value a, Value b) {
  const Value sum = a + b;
  const Value from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

Pair exact_ordered_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, b - (sum - a)};
}

}  // namespace frit::kernel::math
