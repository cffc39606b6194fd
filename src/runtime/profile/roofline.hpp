#pragma once

#include <span>

#include "runtime/profile/work.hpp"

namespace frit::runtime {

/// Measures the peaks that bound the kernels of `profile`, each call of which does `work`, and fills in their
/// least times.
void add_rooflines(Profile& profile, std::span<const Work> work);

}  // namespace frit::runtime
