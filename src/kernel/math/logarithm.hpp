#pragma once

#include "kernel/math/products.hpp"

namespace frit::kernel::math {

/// log(x) for x >= 0 or NaN, with about ten more bits than a float has. `low` means nothing unless `high` is
/// finite.
Pair precise_log(Value x, Fma kind);

}  // namespace frit::kernel::math
