#include "kernel/elements/narrow_floats.hpp"

#include <cmath>

#include "kernel/math/support.hpp"

namespace frit::kernel {
namespace {

using math::from_bits;
using math::is_nan;
using math::to_bits;

constexpr std::uint32_t f32_exponent_mask = 0x7F80'0000;
constexpr std::uint32_t f32_quiet_bit = 0x0040'0000;
constexpr std::uint32_t bf16_mask = 0xFFFF'0000;

/// A format with a smaller range than f32: f16 or an 8-bit float.
struct Layout {
  explicit Layout(DType dtype)
      : fraction_bits(dtype.facts().digits - 1),
        dropped_bits(23 - fraction_bits),
        sign_shift(32 - dtype.size_in_bits()),
        fraction_mask((1U << fraction_bits) - 1),
        magnitude_mask((1U << (dtype.size_in_bits() - 1)) - 1),
        has_infinity(dtype != float8_e4m3fn),
        overflow_code(has_infinity ? magnitude_mask - fraction_mask : magnitude_mask),
        exponent_offset((126U + dtype.facts().min_exponent) << 23),
        min_normal(std::ldexp(1.0, dtype.facts().min_exponent)),
        max_finite(dtype.facts().max_float) {}

  int fraction_bits;
  int dropped_bits;  ///< Of the fraction of an f32.
  int sign_shift;
  std::uint32_t fraction_mask;
  std::uint32_t magnitude_mask;
  bool has_infinity;
  std::uint32_t overflow_code;    ///< The least code that is not finite.
  std::uint32_t exponent_offset;  ///< The difference of the biases, in an f32's exponent field.
  double min_normal;
  double max_finite;
};

/// Adding `offset` to a magnitude leaves just the bits that the format has, so the addition does the
/// rounding.
struct Rounding {
  Value binade;  ///< The power of two at or below the magnitude, and at least the least normal number.
  Value offset;
  Value sum;
};

Rounding round_magnitude(Value value, const Layout& layout) {
  const Value magnitude = min(2 * layout.max_finite, abs(value));
  const Value binade = max(from_bits(to_bits(magnitude) & f32_exponent_mask), layout.min_normal);
  const Value offset = binade * std::ldexp(1.0, layout.dropped_bits);
  return {binade, offset, magnitude + offset};
}

Value decode_small(Value code, const Layout& layout) {
  const Value magnitude = code & layout.magnitude_mask;
  const Value aligned = magnitude << layout.dropped_bits;
  // No step has an f32 subnormal, which some devices flush and others are slow on.
  const Value subnormal =
      convert(bitcast(magnitude, int32), float32) * std::ldexp(layout.min_normal, -layout.fraction_bits);
  const Value finite =
      select(magnitude <= layout.fraction_mask, to_bits(subnormal), aligned + layout.exponent_offset);
  const Value bits = select(magnitude < layout.overflow_code, finite, aligned | f32_exponent_mask);
  return from_bits(bits | (code ^ magnitude) << layout.sign_shift);
}

Value encode_small(Value value, const Layout& layout) {
  const auto [binade, offset, sum] = round_magnitude(value, layout);
  // The significand's leading bit adds the last 1 to the exponent.
  const Value exponent = (to_bits(binade) - (layout.exponent_offset + (1U << 23))) >> layout.dropped_bits;
  const Value number = min(exponent + (to_bits(sum) - to_bits(offset)), layout.overflow_code);
  const Value payload = to_bits(value) >> layout.dropped_bits & layout.fraction_mask;
  const Value magnitude = select(is_nan(value), max(payload, 1) | layout.overflow_code, number);
  return magnitude | math::sign_bit(value) >> layout.sign_shift;
}

Value round_small(Value value, const Layout& layout) {
  const auto [binade, offset, sum] = round_magnitude(value, layout);
  const Value magnitude = sum - offset;
  const double overflow = layout.has_infinity ? math::infinity : math::not_a_number;
  return math::flip_sign(select(magnitude > layout.max_finite, overflow, magnitude), math::sign_bit(value));
}

/// The first operand of `value` if an `opcode` made it, else none.
Value source_of(Value value, Opcode opcode) {
  if (!value) return {};
  const Instruction& instruction = value.builder().instruction(value);
  return instruction.opcode == opcode ? Value(value.builder(), instruction.operands[0]) : Value();
}

/// Whether `value` was just decoded from bf16 or rounded to it. The builder shares equal instructions, so
/// repeating the last step tells.
bool is_known_bf16(Value value) {
  const Value bits = source_of(value, Opcode::bitcast);
  if (!bits || bits.dtype() != uint32) return false;
  if (const Value code = source_of(bits, Opcode::shift_left)) return (code << 16).id() == bits.id();
  if (const Value rounded = source_of(bits, Opcode::bit_and)) return (rounded & bf16_mask).id() == bits.id();
  return false;
}

/// Bits whose upper half is the nearest bf16.
Value nearest_bf16(Value value, const Features& features) {
  const Value bits = to_bits(value);
  if (is_known_bf16(value)) return bits;
  if (features.bf16_conversion) return convert(bitcast(convert(value, bfloat16), uint16), uint32) << 16;
  return select(is_nan(value), bits | f32_quiet_bit, bits + 0x7FFF + (bits >> 16 & 1));
}

/// Converting back what was just widened would cost an instruction, and would quiet a signalling NaN.
Value nearest_f16(Value value) {
  const Value source = source_of(value, Opcode::convert);
  return source && source.dtype() == float16 ? source : convert(value, float16);
}

bool is_native(DType dtype, const Features& features) { return dtype == float16 && features.f16_conversion; }

}  // namespace

Value narrow_value(Value code, DType dtype, const Features& features) {
  if (is_native(dtype, features)) return convert(bitcast(code, float16), float32);
  const Value wide = convert(code, uint32);
  return dtype == bfloat16 ? from_bits(wide << 16) : decode_small(wide, Layout(dtype));
}

Value narrow_code(Value value, DType dtype, const Features& features) {
  if (is_native(dtype, features)) return bitcast(nearest_f16(value), uint16);
  const Value wide =
      dtype == bfloat16 ? nearest_bf16(value, features) >> 16 : encode_small(value, Layout(dtype));
  return convert(wide, memory_type(dtype));
}

Value round_to_narrow(Value value, DType dtype, const Features& features) {
  if (is_native(dtype, features)) return convert(nearest_f16(value), float32);
  return dtype == bfloat16 ? from_bits(nearest_bf16(value, features) & bf16_mask)
                           : round_small(value, Layout(dtype));
}

Value round_to_odd(Value nearest, Value error) {
  const Value bits = to_bits(nearest);
  const Value outward = math::flip_sign(error, math::sign_bit(nearest));
  return from_bits(select(outward < 0, (bits - 1) | 1, select(outward > 0, bits | 1, bits)));
}

}  // namespace frit::kernel
