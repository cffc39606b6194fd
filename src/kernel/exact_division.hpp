#pragma once

#include "kernel/ir.hpp"

namespace frit::kernel {

/// `kernel` with each division and square root of f32 correctly rounded, for a device whose own are only
/// within a few units of the last place. It asks no more of the device than 7 ulp on numbers near 1, and
/// IEEE 754's results for zeros, infinities and NaN. Each costs about 60 instructions.
Kernel round_divisions(const Kernel& kernel);

}  // namespace frit::kernel
