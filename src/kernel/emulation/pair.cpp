#include "kernel/emulation/pair.hpp"

#include <bit>

#include "kernel/fold.hpp"

namespace frit::kernel::emulation {
namespace {

Value zero_like(Value word) { return word.builder().constant_bits({uint32, word.lanes()}, 0); }
Value signed_word(Value word) { return bitcast(word, int32); }
Value is_negative(Pair a) { return signed_word(a.high) < 0; }

Value shift_word_right(Value word, const Operand& count, bool is_signed) {
  if (!is_signed) return word >> count;
  return bitcast(signed_word(word) >> (count.value() ? signed_word(count.value()) : count), uint32);
}

Pair choose(Value condition, Pair a, Pair b) {
  return {select(condition, a.low, b.low), select(condition, a.high, b.high)};
}

Pair negate_if(Value condition, Pair a) {
  return choose(condition, subtract({zero_like(a.low), zero_like(a.low)}, a), a);
}

/// The upper word of a * b, from products of 16 bits by 16.
Value multiply_high(Value a, Value b) {
  const Value first = (a >> 16) * (b & 0xFFFF) + (((a & 0xFFFF) * (b & 0xFFFF)) >> 16);
  const Value second = (a & 0xFFFF) * (b >> 16) + (first & 0xFFFF);
  return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
}

/// Rounds once for f64, and twice for f32.
Value sum_words(Pair a, DType real) { return convert(a.high, real) * 0x1p32 + convert(a.low, real); }

Pair from_magnitude(Value a) {
  const Value high = trunc(a * 0x1p-32);
  return {convert(a - high * 0x1p32, uint32), convert(high, uint32)};
}

Value magnitude_to_f32(Pair a) {
  // Cut down to 48 bits, of which the last says if any was lost, it is the sum of two exact floats.
  const Value is_large = a.high > 0xFFFF;
  Pair cut = shift_right(a, a.low.builder().constant(uint32, 16), false);
  cut.low = cut.low | convert((a.low & 0xFFFF) != 0, uint32);
  cut = choose(is_large, cut, a);
  const Value upper = convert(signed_word((cut.high << 8) | (cut.low >> 24)), float32);
  const Value sum = upper * 0x1p24 + convert(signed_word(cut.low & 0xFF'FFFF), float32);
  return select(is_large, sum * 0x1p16, sum);
}

Pair divide_magnitudes(Pair a, Pair b) {
  if (known_integer(b.high) == 0) {
    if (known_integer(a.high) == 0) return {a.low / b.low, a.high};
    const auto divisor = static_cast<std::uint32_t>(known_integer(b.low).value_or(0));
    if (std::has_single_bit(divisor)) {
      return shift_right(a, a.low.builder().constant(uint32, std::countr_zero(divisor)), false);
    }
  }
  // The margin outweighs all rounding errors, a GPU's division included, so no estimate is too large. Each
  // gives 18 bits of the quotient, and four leave less than twice the divisor.
  const Value reciprocal = (1 - 0x1p-19) / sum_words(b, float32);
  Pair quotient = {zero_like(a.low), zero_like(a.low)};
  for (int round = 0; round < 4; ++round) {
    const Pair estimate = from_magnitude(sum_words(a, float32) * reciprocal);
    quotient = add(quotient, estimate);
    a = subtract(a, multiply(estimate, b));
  }
  return add(quotient, extend(~less(a, b, false)));
}

}  // namespace

Pair extend(Value a) {
  const Value low = convert(a, uint32);
  return {low, a.dtype().is_signed_int() ? shift_word_right(low, 31, true) : zero_like(low)};
}

Pair from_float(Value a) { return negate_if(a < 0, from_magnitude(abs(a))); }

Value to_float(Pair a, bool is_signed, DType real) {
  if (known_integer(a.high) == 0) return convert(a.low, real);
  if (!is_signed) return real == float32 ? magnitude_to_f32(a) : sum_words(a, real);
  const Value magnitude = to_float(negate_if(is_negative(a), a), false, real);
  return select(is_negative(a), -magnitude, magnitude);
}

Pair add(Pair a, Pair b) {
  const Value low = a.low + b.low;
  const bool may_carry = known_integer(a.low) != 0 && known_integer(b.low) != 0;
  return {low, may_carry ? a.high + b.high + convert(low < a.low, uint32) : a.high + b.high};
}

Pair subtract(Pair a, Pair b) {
  if (known_integer(b.low) == 0) return {a.low, a.high - b.high};
  return {a.low - b.low, a.high - b.high - convert(a.low < b.low, uint32)};
}

Pair multiply(Pair a, Pair b) {
  return {a.low * b.low, multiply_high(a.low, b.low) + a.low * b.high + a.high * b.low};
}

Pair divide(Pair a, Pair b, bool is_signed) {
  if (!is_signed) return divide_magnitudes(a, b);
  const Pair quotient = divide_magnitudes(negate_if(is_negative(a), a), negate_if(is_negative(b), b));
  return negate_if(is_negative(a) ^ is_negative(b), quotient);
}

// The bits that cross between the words move in two shifts, since one by 32 is unspecified.

Pair shift_left(Pair a, Value count) {
  const Value bits = count & 31;
  const Value low = a.low << bits;
  const Value high = (a.high << bits) | (a.low >> 1 >> (31 - bits));
  return choose((count & 32) == 0, {low, high}, {zero_like(low), low});
}

Pair shift_right(Pair a, Value count, bool is_signed) {
  const Value bits = count & 31;
  const Value low = (a.low >> bits) | (a.high << 1 << (31 - bits));
  const Value high = shift_word_right(a.high, bits, is_signed);
  const Value fill = is_signed ? shift_word_right(a.high, 31, true) : zero_like(low);
  return choose((count & 32) == 0, {low, high}, {high, fill});
}

Value equal(Pair a, Pair b) { return (a.low == b.low) & (a.high == b.high); }

Value less(Pair a, Pair b, bool is_signed) {
  const Value below = is_signed ? signed_word(a.high) < signed_word(b.high) : a.high < b.high;
  return below | ((a.high == b.high) & (a.low < b.low));
}

}  // namespace frit::kernel::emulation
