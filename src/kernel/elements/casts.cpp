#include <algorithm>
#include <cmath>

#include "kernel/elements/narrow_floats.hpp"
#include "kernel/elements/operations.hpp"
#include "kernel/math/support.hpp"

namespace frit::kernel {
namespace {

Value saturate_to_integer(Value value, DType to) {
  const int digits = to.facts().digits;
  const double limit = std::ldexp(1.0, digits);
  const int spare_digits = value.dtype().facts().digits - digits;
  // The largest integer of `to` that the float holds.
  const double highest = limit - std::ldexp(1.0, std::max(0, -spare_digits));
  // `max` turns NaN into its second operand.
  const Value raised =
      to.is_signed_int() ? max(select(math::is_nan(value), 0, value), -limit) : max(value, 0);
  const Value integer = convert(convert(min(raised, highest), digits < 32 ? int32 : to), to);
  return spare_digits >= 0 ? integer : select(value >= limit, ~std::uint64_t{0} >> (64 - digits), integer);
}

/// A 32-bit or 64-bit integer as an f32, rounded to odd at 10 to 24 bits if it has more.
Value integer_to_odd_float(Value value) {
  constexpr int digits = 24;
  constexpr int step = 14;
  const Value magnitude = abs(convert(value, float32));
  Value low_mask = value.builder().constant(value.dtype(), 0);
  for (int bits = digits; bits < value.dtype().size_in_bits(); bits += step) {
    const std::int64_t mask = (std::int64_t{1} << (bits + step - digits)) - 1;
    low_mask = select(magnitude < std::ldexp(1.0, bits), low_mask, mask);
  }
  // The sum carries into the lowest bit that is kept if any bit below it is set.
  return convert((value | ((value & low_mask) + low_mask)) & ~low_mask, float32);
}

/// An f32 that rounds to the same value of `to` as `value` does.
Value prepare_narrowing(Value value, DType to) {
  // Integers that f32 would round overflow every narrow float but bf16.
  if (value.dtype().is_int() && value.dtype().size_in_bits() >= 32 && to == bfloat16)
    value = integer_to_odd_float(value);
  if (value.dtype() != float64) return convert(value, float32);
  const Value nearest = convert(value, float32);
  const Value error = value - convert(nearest, float64);
  // Scaled, since the error beside a small number would underflow. Only its sign counts.
  return round_to_odd(nearest, convert(error * 0x1p100, float32));
}

/// Whether the narrow float `to` has every value of `from`.
bool holds_exactly(DType to, DType from) {
  const DType::Facts& source = from.facts();
  const DType::Facts& target = to.facts();
  return source.digits <= target.digits && source.min_exponent >= target.min_exponent &&
         source.max_float <= target.max_float;
}

}  // namespace

Value cast_element(Value value, DType from, DType to, const Features& features) {
  if (from.is_float() && to.is_int()) return saturate_to_integer(value, to);
  if (!is_narrow_float(to) || holds_exactly(to, from)) return convert(value, register_type(to));
  return round_to_narrow(prepare_narrowing(value, to), to, features);
}

}  // namespace frit::kernel
