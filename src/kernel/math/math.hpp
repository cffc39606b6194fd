#pragma once

#include "kernel/builder.hpp"

/// Math functions on f32 and f64, at any number of lanes. Each is within 4 ulp over the whole range and has
/// C's special values, and no lane's result depends on another's. Those on f32 compute with 32-bit types
/// alone.
namespace frit::kernel::math {

/// What a target's `fma` does. The functions that take none keep their bound either way.
enum class Fma : std::uint8_t { rounds_once, may_round_twice };

/// a b + c, rounded once. Where the target's `fma` may round twice, so may a subnormal result.
Value exact_fma(Value a, Value b, Value c, Fma kind);

Value exp(Value x);
/// A shorter `exp` for x <= 0 and NaN. Results below the least normal number may be 0, and the error may grow
/// with |x|, but by no more than rounding x itself causes.
Value exp_nonpositive(Value x);
Value expm1(Value x);

Value log(Value x);
Value log1p(Value x);
Value log2(Value x);
Value log10(Value x);

Value pow(Value x, Value y, Fma kind);
Value hypot(Value x, Value y);

Value sin(Value x, Fma kind);
Value cos(Value x, Fma kind);
Value tan(Value x, Fma kind);

Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);

Value erf(Value x);

/// The exact remainder of x / y with the sign of y, but for one rounding where the signs differ.
Value remainder(Value x, Value y, Fma kind);
/// The quotient that goes with `remainder`, or floor(x / y) if either is infinite.
Value floor_divide(Value x, Value y, Fma kind);

Value copysign(Value magnitude, Value sign);

}  // namespace frit::kernel::math
