#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "kernel/builder.hpp"

/// What the math functions share: a float's fields, polynomials, and arithmetic in twice the precision.
namespace frit::kernel::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The layout of f32 or f64.
struct Format {
  explicit Format(DType dtype);
  explicit Format(Value x) : Format(x.dtype()) {}

  /// The first for f32, the second for f64.
  template <class T>
  T pick(T for_f32, T for_f64) const {
    return real == float32 ? for_f32 : for_f64;
  }
  /// `number` rounded to this format.
  double rounded(double number) const { return pick<double>(static_cast<float>(number), number); }
  std::uint64_t bits_of(double number) const;

  DType real;
  DType word;  ///< The unsigned integer of the same size.
  int fraction_bits;
  int bias;
  std::uint64_t sign_mask;
  std::uint64_t fraction_mask;
  std::uint64_t exponent_mask;
  double min_normal;
  /// Adding this rounds a small number to an integer, which the sum's low bits then hold.
  double rounder;
};

/// `number` in the type of `like`.
Value constant_like(Value like, const Operand& number);

/// A float's bits as an unsigned integer, and back.
Value to_bits(Value x);
Value from_bits(Value bits);
/// The sign bit of a float, in its place.
Value sign_bit(Value x);
/// `x` negated where `sign` has the sign bit.
Value flip_sign(Value x, Value sign);
Value is_nan(Value x);
/// NaN stays NaN.
Value clamp(Value x, double low, double high);

/// A list of numbers for each format.
struct Numbers {
  std::span<const double> f32;
  std::span<const double> f64;
};

/// By Horner's rule.
Value polynomial(Value x, const Numbers& coefficients);

/// A constant to twice the precision of f64.
struct Constant {
  double high;
  double low;

  /// The same constant as a sum of two numbers of `format`.
  Constant in(const Format& format) const {
    return {format.rounded(high), high - format.rounded(high) + low};
  }
};

inline constexpr Constant ln2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
inline constexpr Constant log2_e = {0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};

/// A number to twice the precision, as a sum.
struct Pair {
  Value high;
  Value low;
};

/// The rounded result and its exact error.
Pair exact_sum(Value a, Value b);
/// The same in half the instructions, if `a` is 0 or its exponent is at least that of `b`.
Pair exact_ordered_sum(Value a, Value b);

}  // namespace frit::kernel::math
