#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

#include "frit/dtype.hpp"

/// Elements as plain numbers, worked out from the formats' definitions and apart from the library's
/// conversions.
namespace frit::testing {

/// It holds every element of every real dtype exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

/// An element's stored bits.
using Code = std::uint64_t;
using Codes = std::vector<Code>;

inline constexpr Number infinity = std::numeric_limits<Number>::infinity();
inline constexpr Number not_a_number = std::numeric_limits<Number>::quiet_NaN();

inline Code code_mask(DType dtype) { return dtype.is_bool() ? 1 : ~Code{0} >> (64 - dtype.size_in_bits()); }
inline Code sign_code(DType dtype) { return Code{1} << (dtype.size_in_bits() - 1); }

inline Number value_of(Code code, DType dtype) {
  if (dtype == float32 || dtype == DType::flex32)
    return std::bit_cast<float>(static_cast<std::uint32_t>(code));
  if (dtype == float64) return std::bit_cast<double>(code);
  const Code sign = sign_code(dtype);
  if (dtype.is_signed_int()) return static_cast<Number>(code & (sign - 1)) - static_cast<Number>(code & sign);
  if (!dtype.is_float()) return static_cast<Number>(code);

  const int fraction_bits = dtype.facts().digits - 1;
  const Code leading = Code{1} << fraction_bits;
  const Code fraction = code & (leading - 1);
  const auto exponent = static_cast<int>((code & (sign - 1)) >> fraction_bits);
  Number magnitude = std::ldexp(static_cast<Number>(exponent == 0 ? fraction : leading + fraction),
                                std::max(exponent - 1, 0) + dtype.facts().min_exponent - fraction_bits);
  if (magnitude > dtype.facts().max_float) magnitude = fraction == 0 ? infinity : not_a_number;
  return (code & sign) != 0 ? -magnitude : magnitude;
}

/// The exponent of the last bit of a float of `dtype` that is near the finite `number`.
inline int last_bit_exponent(Number number, DType dtype) {
  return std::max<int>(std::ilogb(number), dtype.facts().min_exponent) - (dtype.facts().digits - 1);
}

/// The float of `dtype` nearest to `number`, ties to even.
inline Number nearest_float(Number number, DType dtype) {
  if (std::isfinite(number)) {
    const int exponent = last_bit_exponent(number, dtype);
    number = std::scalbn(std::rint(std::scalbn(number, -exponent)), exponent);
  }
  if (!(std::abs(number) > dtype.facts().max_float)) return number;
  return dtype == float8_e4m3fn ? not_a_number : std::copysign(infinity, number);
}

/// The code of the nearest float, or of an integer wrapped into range.
inline Code code_of(Number number, DType dtype) {
  if (!dtype.is_float()) {
    const auto magnitude = static_cast<Code>(std::fmod(std::abs(number), 0x1p64L));
    return (number < 0 ? 0 - magnitude : magnitude) & code_mask(dtype);
  }
  number = nearest_float(number, dtype);
  if (std::isnan(number)) return sign_code(dtype) - 1;
  const DType::Facts& facts = dtype.facts();
  const Number magnitude = std::min<Number>(std::abs(number), facts.max_float);
  const int exponent = last_bit_exponent(magnitude, dtype);
  const auto binade = static_cast<Code>(exponent + facts.digits - 1 - facts.min_exponent);
  const Code code = (binade << (facts.digits - 1)) + static_cast<Code>(std::scalbn(magnitude, -exponent));
  return (std::isinf(number) ? code + 1 : code) | (std::signbit(number) ? sign_code(dtype) : 0);
}

/// Equal with the same sign, or both NaN.
inline bool is_same(Number a, Number b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

/// How far `result` is from `exact` in units of the last place, or infinity for a wrong sign or special
/// value.
inline double ulp_error(Number result, Number exact, DType dtype) {
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (!std::isfinite(exact) || exact == 0) return is_same(result, exact) ? 0 : wrong;
  if (std::isnan(result) || std::signbit(result) != std::signbit(exact)) return wrong;
  if (std::abs(result) > dtype.facts().max_float) {
    // Infinity stands for the number after the largest, and for all beyond.
    const Number beyond = std::copysign(std::scalbn(1.0L, std::ilogb(dtype.facts().max_float) + 1), exact);
    if (exact / beyond >= 1) return 0;
    result = beyond;
  }
  return static_cast<double>(std::scalbn(std::abs(result - exact), -last_bit_exponent(exact, dtype)));
}

inline Codes all_codes(DType dtype) {
  Codes codes(code_mask(dtype) + 1);
  for (Code code = 0; code < codes.size(); ++code) codes[code] = code;
  return codes;
}

/// Zeros, ends of ranges, small integers, halves, and the neighbours of each.
inline Codes edge_codes(DType dtype) {
  if (dtype.is_bool()) return {0, 1};
  std::vector<Number> numbers = {0, 1, 2, 3, 7, static_cast<Number>(dtype.size_in_bits())};
  if (dtype.is_float()) {
    numbers.insert(numbers.end(),
                   {0.5, 1.5, 2.5, std::scalbn(1.0L, dtype.facts().min_exponent),
                    std::scalbn(1.0L, dtype.facts().digits), dtype.facts().max_float, infinity});
  } else {
    numbers.push_back(static_cast<Number>(sign_code(dtype)));
  }
  Codes codes;
  for (const Number number : numbers) {
    for (const Code code : {code_of(number, dtype), code_of(-number, dtype)}) {
      for (const Code near : {code - 1, code, code + 1}) codes.push_back(near & code_mask(dtype));
    }
  }
  return codes;
}

/// A uniform number in [-1, 1).
inline Number random_unit(std::mt19937_64& random) {
  return static_cast<Number>(static_cast<std::int64_t>(random())) * 0x1p-63L;
}

/// Any bits; or for an integer any length, and for a float a moderate size or a number near 1 or -1.
inline Code random_code(DType dtype, std::mt19937_64& random) {
  const Code bits = random() & code_mask(dtype);
  const auto kind = random() % 4;
  if (kind == 0 || dtype.is_bool()) return bits;
  const Number unit = random_unit(random);
  const auto scaled = [&](int low, int count) {
    return std::scalbn(unit, low + static_cast<int>(random() % count));
  };
  if (dtype.is_int()) return code_of(scaled(1, dtype.size_in_bits()), dtype);
  if (kind == 1) return code_of(scaled(-1, 4), dtype);
  if (kind == 2) return code_of(scaled(-12, 60), dtype);
  return code_of((bits % 2 == 0 ? 1 : -1) + scaled(-dtype.facts().digits, dtype.facts().digits), dtype);
}

}  // namespace frit::testing
