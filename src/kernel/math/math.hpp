#pragma once

#include "kernel/builder.hpp"

/// Math functions on f32 and f64, at any number of lanes. Each is within 4 ulp over the whole range and has
/// C's special values, and no lane's result depends on another's. Those on f32 compute with 32-bit types
/// alone.
namespace frit::kernel::math {

Value exp(Value x);
/// A shorter `exp` for x <= 0 and NaN. Results below the least normal number may be 0, and the error may grow
/// with |x|, but by far less than rounding x itself causes.
Value exp_nonpositive(Value x);
Value expm1(Value x);

Value log(Value x);
Value log1p(Value x);
Value log2(Value x);
Value log10(Value x);

Value pow(Value x, Value y);
Value hypot(Value x, Value y);

Value sin(Value x);
Value cos(Value x);
Value tan(Value x);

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
Value remainder(Value x, Value y);
/// The quotient that goes with `remainder`, or floor(x / y) if either is infinite.
Value floor_divide(Value x, Value y);

Value copysign(Value magnitude, Value sign);

}  // namespace frit::kernel::math
