#pragma once

#include <vector>

#include "kernel/builder.hpp"

/// Transpositions within registers. The vectors have one type, and a power of two of lanes.
namespace frit::lower::cpu {

/// Transposes a square of vectors.
void transpose(std::vector<kernel::Value>& rows);

/// `packed` holds a row for each lane, one after another, each as long as there are vectors. Gives the
/// columns.
std::vector<kernel::Value> deinterleave(const std::vector<kernel::Value>& packed);

/// The inverse of `deinterleave`.
std::vector<kernel::Value> interleave(const std::vector<kernel::Value>& columns);

}  // namespace frit::lower::cpu
