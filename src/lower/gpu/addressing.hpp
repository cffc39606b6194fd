#pragma once

#include <string>

#include "lower/body.hpp"

namespace frit::lower::gpu {

/// Whether every run of `lanes` elements of an access along `axis` that starts at a multiple of `lanes` is
/// consecutive in memory, and aligned as `load_aligned` needs. A heavy operand's axes are its own.
bool is_aligned(const Fusion& fusion, int access, int axis, int lanes);

/// What holds of `fusion`'s body where vectors of `lanes` along `axis` start at multiples of `lanes`.
Addressing find_addressing(const Fusion& fusion, int axis, int lanes);

/// Its part of a launch's variant.
std::string to_string(const Addressing& addressing);

}  // namespace frit::lower::gpu
