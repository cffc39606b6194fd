#pragma once

#include "kernel/math/support.hpp"

namespace frit::kernel::math {

/// exp(x) 2^`shift` for a small shift, which overflows only if that product does.
Value scaled_exp(Value x, int shift);

/// exp(x) to well under an ulp before its last rounding, so that a result which a float can hold is exact.
/// `x.low` is ignored where `x.high` is out of range.
Value precise_exp(Pair x);

/// The same bits as `exp`, in fewer instructions, for x <= 0 and NaN.
Value exp_at_most_one(Value x);

}  // namespace frit::kernel::math
