#pragma once

#include "lower/cpu/routines.hpp"

namespace frit::lower::cpu {

/// `multiply_panels` for floats, where b has so few panels that fetching a takes much of the time. It leaves
/// out the vectors of a panel that are empty, and writes whole strips of rows. (a, a row stride, rows,
/// depth, b, b panel stride, columns, c, c row stride, accumulate)
Routine multiply_few_columns(DType wide, const Target& target);

}  // namespace frit::lower::cpu
