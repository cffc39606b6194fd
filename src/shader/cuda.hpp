#pragma once

#include "shader/c_like.hpp"

namespace frit::shader {

/// CUDA C++ that includes no header. A kernel's tasks are the blocks along x, and its `shared` arrays lie in
/// dynamic shared memory as `kernel::SharedLayout` says. All inline assembly is in blocks of `namespace ptx`.
/// Symbols start with `frit_`. It gives the right results only if it is compiled with --fmad=false.
const Dialect& cuda_dialect();

}  // namespace frit::shader
