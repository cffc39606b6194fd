#pragma once

#include "kernel/elements.hpp"

/// The floats narrower than f32. Their values are f32, and their codes (the stored bits) have the memory
/// type.
namespace frit::kernel {

inline bool is_narrow_float(DType dtype) { return dtype.is_float() && dtype.size_in_bits() < 32; }

Value narrow_value(Value code, DType dtype, const Features& features);
/// The code of the nearest value. It undoes `narrow_value` exactly.
Value narrow_code(Value value, DType dtype, const Features& features);
/// The nearest value of `dtype`, ties to even.
Value round_to_narrow(Value value, DType dtype, const Features& features);

/// Rounds to odd: `nearest` if it is exact, else the odd one of the two f32 around the true value, which is
/// on the side that `error` gives. Rounding that again to a narrow float is as good as rounding once.
Value round_to_odd(Value nearest, Value error);

}  // namespace frit::kernel
