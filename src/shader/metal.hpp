#pragma once

#include "shader/c_like.hpp"

namespace frit::shader {

/// The Metal Shading Language 2.4, which has no f64. A kernel's tasks are the threadgroups along x. Its
/// buffers are bound in order from 0, and after them a struct with a 64-bit word for each scalar and size.
/// It gives the right results only if it is compiled with -fno-fast-math.
const Dialect& metal_dialect();

/// The most buffers of a kernel. With the struct they fill Metal's table.
inline constexpr int metal_buffers = 30;

}  // namespace frit::shader
