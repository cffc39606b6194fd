#pragma once

#include "frit/device.hpp"

namespace frit::detail {

/// The widest float that `device` computes on, in which it holds the host's numbers.
inline DType precise_float(Device device) { return device.supports(float64) ? float64 : float32; }

}  // namespace frit::detail
