#pragma once

#include "shader/c_like.hpp"

namespace frit::shader {

/// HIP C++, whose kernels are launched as CUDA's are. A subgroup is 32 threads, so a wavefront of 64 holds
/// two.
const Dialect& hip_dialect();

}  // namespace frit::shader
