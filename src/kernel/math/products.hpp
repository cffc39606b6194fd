#pragma once

#include "kernel/math/math.hpp"
#include "kernel/math/support.hpp"

/// Products that lose nothing, with an `fma` that rounds once or without.
namespace frit::kernel::math {

/// The rounded product and its exact error. Without an exact `fma`, neither the product nor `a` may be within
/// a thousandth of overflowing.
Pair exact_product(Value a, const Operand& b, Fma kind);

/// a b + c, rounded once where `c` cancels the product's leading bits, and elsewhere at most twice.
Value cancel(Value a, const Operand& b, Value c, Fma kind);

/// a b + c where `c` is far smaller than the product, as good as rounded once.
Value add_small(Value a, const Operand& b, Value c, Fma kind);

/// A finite number other than 0, as `fraction` 2^`exponent`.
struct Normalized {
  Value fraction;  ///< With the number's sign. Its magnitude is at least 1, and below 2.
  Value exponent;  ///< An i32.
};

/// It reads subnormal numbers even on a device that flushes them.
Normalized normalize(Value x);

/// Whether `x` is neither zero, infinite nor NaN.
Value is_ordinary(Value x);

}  // namespace frit::kernel::math
