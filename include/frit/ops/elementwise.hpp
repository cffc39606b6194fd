#pragma once

#include <optional>
#include <span>

#include "frit/tensor.hpp"

/// Operations on each element. Operands are promoted to one dtype and broadcast to one shape. At least one of
/// them is a tensor.
namespace frit {

/// `x` converted by value. Floats truncate and saturate into integers. A complex `x` converts only to a
/// complex type or bool.
Tensor astype(const Tensor& x, DType dtype);
/// The bits of `x` read as a real `dtype`. Between sizes, the last axis grows or shrinks, low bytes first.
Tensor bitcast(const Tensor& x, DType dtype);
/// The dtype of arithmetic between a tensor of `dtype` and a host number.
DType result_type(DType dtype, const Scalar& number);
/// The dtype of arithmetic between `a` and `b`.
DType result_type(const Operand& a, const Operand& b);

/// Arithmetic in the promoted type. Integers wrap.
Tensor add(const Operand& a, const Operand& b);
Tensor subtract(const Operand& a, const Operand& b);
Tensor multiply(const Operand& a, const Operand& b);
Tensor negative(const Tensor& x);
Tensor positive(const Tensor& x);
Tensor square(const Tensor& x);
/// True division. Integers give floats.
Tensor divide(const Operand& a, const Operand& b);
Tensor reciprocal(const Tensor& x);
/// Division that rounds down, and its remainder, which has the sign of `b`. Integers give 0 if `b` is 0.
Tensor floor_divide(const Operand& a, const Operand& b);
Tensor remainder(const Operand& a, const Operand& b);
/// `a` to the power `b`.
Tensor pow(const Operand& a, const Operand& b);
/// `a * b + c`, rounded once.
Tensor fma(const Operand& a, const Operand& b, const Operand& c);
/// The magnitude, which is real for a complex `x`.
Tensor abs(const Tensor& x);
/// -1, 0, 1 or NaN; for a complex `x`, `x / abs(x)`.
Tensor sign(const Tensor& x);
/// The larger and the smaller operand, or NaN if either is.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
/// `x` held between the bounds that are given, in its own dtype.
Tensor clip(const Tensor& x, const std::optional<Operand>& min = {}, const std::optional<Operand>& max = {});

/// Rounding to whole numbers, in the dtype of `x`. `round` takes ties to even.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor round(const Tensor& x);
Tensor trunc(const Tensor& x);

/// Roots, exponentials and logarithms. Here and in the next two groups, integers give floats.
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
/// `log(exp(a) + exp(b))` without overflow.
Tensor logaddexp(const Operand& a, const Operand& b);
/// `1 / (1 + exp(-x))`.
Tensor sigmoid(const Tensor& x);
/// The error function.
Tensor erf(const Tensor& x);

/// Circular and hyperbolic functions, in radians.
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
/// The angle of the point (`b`, `a`).
Tensor atan2(const Operand& a, const Operand& b);
/// `sqrt(a * a + b * b)` without overflow.
Tensor hypot(const Operand& a, const Operand& b);

/// The magnitude of `a` with the sign of `b`.
Tensor copysign(const Operand& a, const Operand& b);
/// The float next to `a` in the direction of `b`.
Tensor nextafter(const Operand& a, const Operand& b);
/// Tests of a float's class and sign bit.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);
Tensor signbit(const Tensor& x);

/// The parts of a complex value, and its conjugate. A real value is its own real part.
Tensor real(const Tensor& x);
Tensor imag(const Tensor& x);
Tensor conj(const Tensor& x);
/// A complex value from its parts.
Tensor complex(const Operand& real, const Operand& imag);

/// Comparisons. Integers compare by value, whatever their types.
Tensor equal(const Operand& a, const Operand& b);
Tensor not_equal(const Operand& a, const Operand& b);
Tensor less(const Operand& a, const Operand& b);
Tensor less_equal(const Operand& a, const Operand& b);
Tensor greater(const Operand& a, const Operand& b);
Tensor greater_equal(const Operand& a, const Operand& b);
/// `a` where `condition` is true, else `b`.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);

/// Logic, in which anything but zero is true.
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);
Tensor logical_not(const Tensor& x);

/// Operations on the bits of integers and bools.
Tensor bitwise_and(const Operand& a, const Operand& b);
Tensor bitwise_or(const Operand& a, const Operand& b);
Tensor bitwise_xor(const Operand& a, const Operand& b);
Tensor bitwise_invert(const Tensor& x);
/// Shifts. A count that is negative, or the width or more, shifts every bit out.
Tensor bitwise_left_shift(const Operand& a, const Operand& b);
Tensor bitwise_right_shift(const Operand& a, const Operand& b);

/// The operators, which are the functions above.
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }
inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator+(const Tensor& x) { return positive(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }
inline Tensor operator!(const Tensor& x) { return logical_not(x); }

/// `x += y` is `x = x + y`: it rebinds that one handle.
inline Tensor& operator+=(Tensor& x, const Operand& y) { return x = x + y; }
inline Tensor& operator-=(Tensor& x, const Operand& y) { return x = x - y; }
inline Tensor& operator*=(Tensor& x, const Operand& y) { return x = x * y; }
inline Tensor& operator/=(Tensor& x, const Operand& y) { return x = x / y; }
inline Tensor& operator%=(Tensor& x, const Operand& y) { return x = x % y; }
inline Tensor& operator&=(Tensor& x, const Operand& y) { return x = x & y; }
inline Tensor& operator|=(Tensor& x, const Operand& y) { return x = x | y; }
inline Tensor& operator^=(Tensor& x, const Operand& y) { return x = x ^ y; }
inline Tensor& operator<<=(Tensor& x, const Operand& y) { return x = x << y; }
inline Tensor& operator>>=(Tensor& x, const Operand& y) { return x = x >> y; }

}  // namespace frit
